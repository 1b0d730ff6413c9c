/* The shared-memory transport: each rank receives through one ring in the node's segment, which all of
 * the node's ranks, itself included, write to. */
#pragma once

#include "opal/transport/transport.h"

void opal_shm_init(void);
void opal_shm_finalize(void);
struct opal_endpoint *opal_shm_open(int rank);
