/* The libfabric network: active messages and remote memory access over its reliable datagram endpoints. The
 * library is loaded on demand. */
#pragma once

#include "opal/transport/network.h"

extern OPAL_HIDDEN const struct opal_network opal_ofi_network;
