/* The UCX network in a build without it. */
#include "opal/transport/ucx/ucx.h"

const struct opal_network opal_ucx_network = {.name = "ucx"};
