/* Fences. One that closes an epoch is a barrier. One that only opens one (MPI_MODE_NOPRECEDE) joins that
 * barrier without waiting for it, and the first operation on each target waits for that target alone. So
 * each rank may decide for itself whether to wait. */
#include "ompi/coll/coll.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/messages.h"
#include "ompi/request/request.h"

static bool has_entered(const struct osc_peer *peer)
{
    return atomic_load(&peer->control->fences) >= OPAL_OBSERVE(peer->module->control->fences);
}

static void await_near(const struct osc_peer *peer)
{
    OSC_WAIT_ON(peer, has_entered(peer), osc_explain_entry, peer);
}

void osc_fence_await(struct osc_peer *peer)
{
    const struct osc_module *module = peer->module;
    uint64_t fences = OPAL_OBSERVE(module->control->fences);
    if (peer->fence_awaited == fences)
        return;
    if (peer->control)
        await_near(peer);
    else if (!module->opening_barrier->complete)
        osc_messages_defer_to_fence(peer);
    peer->fence_awaited = fences;
}

int osc_fence_settle(struct osc_module *module)
{
    for (int slot = 0; module->is_opening && !module->opening_barrier && slot < module->near_count; slot++)
        await_near(&module->control->near[slot]);
    MPI_Request barrier = module->opening_barrier;
    if (barrier)
        OPAL_WAIT_EXPLAINED(module->opening_barrier != barrier || barrier->complete, ompi_request_explain,
                            barrier);
    if (module->opening_barrier != barrier)
        return MPI_SUCCESS;
    module->is_opening = false;
    module->opening_barrier = NULL;
    return barrier ? ompi_request_finish(&barrier, MPI_STATUS_IGNORE) : MPI_SUCCESS;
}

int osc_fence_enter(struct osc_module *module, int assertions)
{
    const struct ompi_osc_window *window = module->window;
    int rc = OPAL_OBSERVE(window->busy_peers) ? osc_flush_all(module, OSC_FLUSH_TOGETHER) : MPI_SUCCESS;
    int settled =
        OPAL_UNLIKELY(module->is_opening) && module->opening_barrier ? osc_fence_settle(module) : MPI_SUCCESS;
    /* Loads and stores through a peer's pointer cannot be made to wait. */
    module->is_opening = !module->is_opening && !window->gave_pointers &&
                         (assertions & (MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)) == MPI_MODE_NOPRECEDE;
    OPAL_PUBLISH(module->control->fences, OPAL_OBSERVE(module->control->fences) + 1);
    return rc ?: settled;
}

int osc_base_fence(struct ompi_osc_window *window, int assertions)
{
    struct osc_module *module = window->module;
    int late_error = osc_fence_enter(module, assertions);
    opal_full_fence();
    osc_wake_sleepers(osc_self(module));
    osc_messages_serve_after_fence(module);
    MPI_Request barrier = NULL;
    int rc = ompi_coll_ibarrier(window->comm, module->is_opening ? &barrier : NULL);
    if (barrier)
        ompi_coll_make_nonblocking(barrier);
    module->opening_barrier = barrier;
    module->is_opening = barrier != NULL;
    return late_error ?: rc;
}
