/* The component that works everywhere: operations are messages on the job's own transports. */
#include "ompi/mca/osc/base/module.h"

static const struct ompi_osc vtable = {.fence = osc_base_fence, OSC_BASE_ENTRIES};

static int priority(const struct ompi_osc_window *window)
{
    (void)window;
    return 10;
}

static int create(struct ompi_osc_window *window, int error)
{
    static const struct osc_plan plan = {
        .vtable = &vtable, .is_near = osc_base_near_by_default, .endpoint_of = opal_endpoint_of};
    return osc_base_create(window, &plan, error);
}

const struct ompi_osc_component osc_pt2pt_component = {
    .name = "pt2pt", .priority = priority, .create = create};
