/* The shared-memory transport: on each VCI a rank receives through one inbox in the node's segment (inbox.h),
 * which all of the node's ranks, itself included, write to. */
#pragma once

#include "opal/transport/transport.h"

void opal_shm_open_vci(int vci);
/* For every open VCI. */
void opal_shm_finalize(void);
struct opal_endpoint *opal_shm_open(int vci, int process);
