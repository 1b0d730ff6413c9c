/* The component for the UCX network. */
#include "ompi/mca/osc/base/rdma/window.h"

static int priority(const struct ompi_osc_window *window, const char **reason)
{
    return osc_rdma_priority("ucx", window, reason);
}

const struct ompi_osc_component osc_ucx_component = {
    .name = "ucx", .priority = priority, .init = osc_rdma_init, .create = osc_rdma_create};
