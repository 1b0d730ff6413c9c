/* The libfabric network in a build without it. */
#include "opal/transport/ofi/ofi.h"

const struct opal_network opal_ofi_network = {.name = "ofi"};
