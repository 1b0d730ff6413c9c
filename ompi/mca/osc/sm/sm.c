/* The component for windows on one node: every peer is near, and a fence is a shared counter. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/sm/route.h"
#include "opal/param/param.h"

static int fence(struct ompi_osc_window *window, int assertions)
{
    struct osc_module *module = window->module;
    int rc = osc_fence_enter(module, assertions);
    /* A rank that does not wait in one fence may arrive at the next, but no further. */
    uint64_t fences = OPAL_OBSERVE(module->control->fences), everyone = (fences + 1) / 2 * window->size;
    _Atomic uint64_t *arrivals = &module->control->near[0].control->fence_arrivals[fences % 2];
    bool is_last = atomic_fetch_add(arrivals, 1) + 1 == everyone;
    opal_fence_after_atomic();
    osc_wake_sleepers(osc_self(module));
    for (int rank = 0; is_last && rank < window->size; rank++)
        opal_bell_ring(&osc_proc_of(&module->control->near[rank])->doorbell);
    if (is_last)
        module->is_opening = false;
    else if (!module->is_opening)
        OPAL_WAIT_EXPLAINED(atomic_load(arrivals) >= everyone, osc_explain_fence, module);
    return rc;
}

static const struct ompi_osc vtable = {OSC_BASE_ENTRIES, .fence = fence, .detach = osc_base_detach,
                                       .describe = osc_base_describe, .free = osc_base_free};

static void init(void)
{
    opal_am_register(OMPI_AM_COPY_REQUEST, osc_sm_help_to_copy, OPAL_AM_IS_REQUEST);
    opal_am_register(OMPI_AM_COPY_REPLY, osc_sm_take_help, OPAL_AM_IS_REPLY);
}

static bool is_near(int world_rank)
{
    return opal_proc_of(world_rank) != NULL;
}

/* A job kept off shared memory by the btl parameter gets this component only by asking for it. */
static int priority(const struct ompi_osc_window *window)
{
    bool wanted = opal_param_allows(opal_param.btl, "sm") || opal_param_names(opal_param.osc, "sm");
    return wanted && osc_base_on_one_node(window) ? 100 : -1;
}

static int create(struct ompi_osc_window *window, int error)
{
    static const struct osc_plan plan = {
        .vtable = &vtable, .is_near = is_near, .far_endpoint = opal_endpoint_of};
    return osc_base_create(window, &plan, error);
}

const struct ompi_osc_component osc_sm_component = {
    .name = "sm", .priority = priority, .init = init, .create = create};
