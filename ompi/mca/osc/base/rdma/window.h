/* The entries of a component for any network (opal/transport/network.h), which has the network's name. */
#pragma once

#include "ompi/mca/osc/osc.h"

int osc_rdma_priority(const char *network, const struct ompi_osc_window *window, const char **reason);
/* It may be repeated. */
void osc_rdma_init(void);
int osc_rdma_create(struct ompi_osc_window *window, int error);
