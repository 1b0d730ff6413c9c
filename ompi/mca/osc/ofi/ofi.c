/* The component for the libfabric network. */
#include "ompi/mca/osc/base/rdma/window.h"

static int priority(const struct ompi_osc_window *window, const char **reason)
{
    return osc_rdma_priority("ofi", window, reason);
}

const struct ompi_osc_component osc_ofi_component = {
    .name = "ofi", .priority = priority, .init = osc_rdma_init, .create = osc_rdma_create};
