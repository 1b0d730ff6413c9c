/* The component for windows on one node, where every peer is near. */
#include "ompi/mca/osc/sm/route.h"
#include "opal/param/param.h"

static const struct ompi_osc vtable = {OSC_BASE_ENTRIES, .detach = osc_base_detach,
                                       .describe = osc_base_describe, .free = osc_base_free};

static bool is_near(int process)
{
    return opal_proc_of(process) != NULL;
}

/* A job kept off shared memory by the btl parameter gets this component only by asking for it. */
static int priority(const struct ompi_osc_window *window, const char **reason)
{
    if (!opal_param_allows(opal_param.btl, "sm") && !opal_param_names(opal_param.osc, "sm")) {
        *reason = "the btl parameter leaves out shared memory";
        return -1;
    }
    bool on_one_node = osc_base_on_one_node(window);
    *reason = on_one_node ? "all ranks share a node" : "the window spans nodes";
    return on_one_node ? 100 : -1;
}

static int create(struct ompi_osc_window *window, int error)
{
    static const struct osc_plan plan = {
        .vtable = &vtable, .is_near = is_near, .far_endpoint = opal_endpoint_of};
    return osc_base_create(window, &plan, error);
}

const struct ompi_osc_component osc_sm_component = {.name = "sm", .priority = priority, .create = create};
