/* The UCX network: active messages and remote memory access over UCP, which is loaded on demand. */
#pragma once

#include "opal/transport/network.h"

extern OPAL_HIDDEN const struct opal_network opal_ucx_network;
