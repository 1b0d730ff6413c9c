/* Locks on single targets. A near lock is held when the call returns. A far one may be deferred, to travel
 * with the first operations; it is acquired before any other lock is taken, so locks are held in program
 * order. */
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/route.h"

struct ompi_osc_peer *ompi_osc_deferred_lock;

void osc_wake_lock_waiters(const struct osc_peer *owner)
{
    const struct osc_module *module = owner->module;
    if (atomic_load(&owner->control->far_lock_waits)) {
        osc_ring_doorbell(module, module->near[owner->slot].proc);
        opal_bell_ring(&module->near[owner->slot].proc->helper_bell);
    }
    osc_wake_sleepers(module, owner->control);
}

static void replace_far_holder(struct osc_control *control, int before, int after)
{
    for (int i = 0; i < OSC_FAR_HOLDERS_NOTED; i++)
        if (OPAL_OBSERVE(control->far_holders[i]) == before) {
            OPAL_PUBLISH(control->far_holders[i], after);
            return;
        }
}

bool osc_grant_lock(struct osc_peer *origin, int type, uint64_t since)
{
    struct osc_module *module = origin->module;
    if (!origin->lock_granted) {
        if (!osc_try_near_lock(osc_self(module), type, since))
            return false;
        origin->lock_granted = type;
        replace_far_holder(module->control, 0, origin->core.rank + 1);
    }
    if (OPAL_LIKELY(!osc_flags_may_hold(osc_self(module), type)))
        return true;
    osc_flag_tree_forbid(osc_self(module));
    return !osc_flags_may_hold(osc_self(module), type);
}

void osc_release_granted_lock(struct osc_peer *origin)
{
    OPAL_ASSERT(origin->lock_granted);
    replace_far_holder(origin->module->control, origin->core.rank + 1, 0);
    osc_release_near_lock(osc_self(origin->module), origin->lock_granted);
    origin->lock_granted = 0;
}

void osc_release(struct osc_peer *peer)
{
    int type = peer->core.lock_held;
    if (!type)
        return;
    ompi_osc_set_lock_held(&peer->core, 0);
    peer->sync->unlock(peer, type);
}

void osc_explain_lock_wait(FILE *text, const void *subject)
{
    osc_explain_lock(text, *(struct osc_peer *const *)subject);
}

void osc_wait_for_lock(opal_condition *is_granted, struct osc_peer *const *subject, uint64_t hold_ns)
{
    if (hold_ns && opal_wait_before(opal_now_ns() + hold_ns, is_granted, osc_explain_lock_wait, subject))
        return;
    if (hold_ns)
        osc_lock_all_give_way((*subject)->module);
    opal_wait_until(is_granted, osc_explain_lock_wait, subject);
}

/* It may be on another window, of a VCI whose lock we do not hold. */
static OPAL_NOINLINE void acquire_deferred_lock(void)
{
    struct osc_peer *peer = (struct osc_peer *)ompi_osc_deferred_lock;
    ompi_osc_deferred_lock = NULL;
    if (osc_is_locked(peer->module)) {
        peer->sync->await_lock(peer);
        return;
    }
    opal_locks held = opal_enter_more(OPAL_ALL_LOCKS);
    peer->sync->await_lock(peer);
    opal_leave_more(held);
}

int osc_base_lock(struct ompi_osc_window *window, int rank, int type, int assertions)
{
    OPAL_ASSERT(osc_is_locked(window->module));
    if (OPAL_UNLIKELY(ompi_osc_deferred_lock))
        acquire_deferred_lock();
    ((struct osc_module *)window->module)->is_fenced = false;
    int rc = osc_fence_finish_if_opening(window->module);
    if (assertions & MPI_MODE_NOCHECK) {
        opal_full_fence();
    } else if (rank == OMPI_OSC_ALL_RANKS) {
        osc_lock_all(window->module);
    } else {
        struct osc_peer *peer = osc_peer_of(window, rank);
        OPAL_ASSERT(!peer->core.lock_held);
        peer->sync->lock(peer, type);
        ompi_osc_set_lock_held(&peer->core, type);
    }
    return rc;
}

int osc_base_unlock(struct ompi_osc_window *window, int rank)
{
    OPAL_ASSERT(osc_is_locked(window->module));
    if (rank == OMPI_OSC_ALL_RANKS)
        return osc_unlock_all(window->module);
    struct osc_peer *peer = osc_peer_of(window, rank);
    if (ompi_osc_deferred_lock == &peer->core)
        ompi_osc_deferred_lock = NULL;
    /* A far target unlocks after the messages before it, so one flush can wait for both. Operations on any
     * other route must be complete before the unlock. */
    if (!peer->control) {
        osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
        osc_release(peer);
    }
    int rc = MPI_SUCCESS;
    if (!peer->core.lock_held || OPAL_OBSERVE(peer->core.busy))
        rc = osc_base_flush(window, rank, false);
    osc_release(peer);
    return rc;
}
