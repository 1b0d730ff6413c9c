/* The component for windows on one node: every peer is near, and a fence is a shared counter. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/sm/route.h"
#include "opal/param/param.h"

struct fence_wait {
    const struct osc_module *module;
    const _Atomic uint64_t *arrivals;
    uint64_t everyone;
};

static bool all_have_arrived(const void *subject)
{
    const struct fence_wait *wait = subject;
    return atomic_load(wait->arrivals) >= wait->everyone;
}

static void explain_fence(FILE *text, const void *subject)
{
    osc_explain_fence(text, ((const struct fence_wait *)subject)->module);
}

static int fence(struct ompi_osc_window *window, int assertions)
{
    struct osc_module *module = window->module;
    int rc = osc_fence_enter(module, assertions);
    /* A rank that does not wait in one fence may arrive at the next, but no further. */
    uint64_t fences = OPAL_OBSERVE(module->control->fences), everyone = (fences + 1) / 2 * window->size;
    _Atomic uint64_t *arrivals = &module->near[0].control->fence_arrivals[fences % 2];
    bool is_last = atomic_fetch_add(arrivals, 1) + 1 == everyone;
    opal_fence_after_atomic();
    osc_wake_sleepers(module, module->control);
    for (int rank = 0; is_last && rank < window->size; rank++)
        osc_ring_doorbell(module, module->near[rank].proc);
    if (is_last)
        module->is_opening = false;
    else if (!module->is_opening)
        opal_wait_until(all_have_arrived, explain_fence, &(struct fence_wait){module, arrivals, everyone});
    return rc;
}

static const struct ompi_osc vtable = {OSC_BASE_ENTRIES, .fence = fence, .detach = osc_base_detach,
                                       .describe = osc_base_describe, .free = osc_base_free};

static void init(void)
{
    opal_am_register(OMPI_AM_COPY_REQUEST, osc_sm_help_to_copy, OPAL_AM_IS_REQUEST);
    opal_am_register(OMPI_AM_COPY_REPLY, osc_sm_take_help, OPAL_AM_IS_REPLY);
}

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

const struct ompi_osc_component osc_sm_component = {
    .name = "sm", .priority = priority, .init = init, .create = create};
