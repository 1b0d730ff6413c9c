/* Locks on single targets. A near lock is held when the call returns. A far one travels with the first
 * operations, but is acquired before any other lock is taken, so locks are held in program order. */
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/messages.h"

/* A waiter claims its turn after this long, or before it sleeps. */
#define PATIENCE_NS 800000

struct ompi_osc_peer *ompi_osc_deferred_lock;

void osc_join_sleepers(const struct osc_peer *owner)
{
    int bit = owner->module->own_slot % OSC_SLEEPER_BITS;
    atomic_fetch_or(&owner->control->sleepers[bit / 64], UINT64_C(1) << bit % 64);
    opal_fence_after_atomic();
}

void osc_wake_sleepers(const struct osc_peer *owner)
{
    const struct osc_module *module = owner->module;
    for (int first = 0; first < OPAL_MIN(module->near_count, OSC_SLEEPER_BITS); first += 64) {
        _Atomic uint64_t *word = &owner->control->sleepers[first / 64];
        for (uint64_t bits = atomic_load(word) ? atomic_exchange(word, 0) : 0; bits; bits &= bits - 1)
            for (int slot = first + __builtin_ctzll(bits); slot < module->near_count;
                 slot += OSC_SLEEPER_BITS)
                opal_bell_ring(&osc_proc_of(&module->control->near[slot])->doorbell);
    }
}

void osc_wake_lock_waiters(const struct osc_peer *owner)
{
    if (atomic_load(&owner->control->far_lock_waits)) {
        opal_bell_ring(&osc_proc_of(owner)->doorbell);
        opal_bell_ring(&osc_proc_of(owner)->helper_bell);
    }
    osc_wake_sleepers(owner);
}

static bool flags_may_hold(const struct osc_peer *owner, int type)
{
    return type == MPI_LOCK_EXCLUSIVE && (atomic_load(&owner->control->lock) & OSC_LOCK_FLAGGED);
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
    if (OPAL_LIKELY(!flags_may_hold(osc_self(module), type)))
        return true;
    osc_flag_tree_wish(module, OSC_FLAGS_FORBIDDEN);
    return !flags_may_hold(osc_self(module), type);
}

void osc_take_lock_back(struct osc_peer *origin)
{
    replace_far_holder(origin->module->control, origin->core.rank + 1, 0);
    osc_release_near_lock(osc_self(origin->module), origin->lock_granted);
    origin->lock_granted = 0;
}

void osc_release(struct osc_peer *peer)
{
    int type = peer->core.lock_held;
    peer->core.lock_held = 0;
    if (type && peer->control)
        osc_release_near_lock(peer, type);
    else if (type)
        osc_messages_unlock(peer);
}

void osc_acquire(struct osc_peer *peer, int type, uint64_t hold_ns)
{
    if (!peer->control)
        osc_messages_ask_for_lock(peer, type, false);
    uint64_t began = opal_now_ns();
    struct opal_waiter waiter = {
        .explain = osc_explain_lock, .subject = peer, .deadline_ns = hold_ns ? began + hold_ns : 0};
    for (uint64_t since = 0;;) {
        opal_wait_step(&waiter);
        if (peer->control)
            osc_join_sleepers_if_armed(peer);
        uint64_t now = opal_now_ns();
        if (waiter.armed || now - began >= PATIENCE_NS)
            since = osc_lock_claim_at(began);
        if (peer->control ? osc_try_near_lock(peer, type, since) : !peer->lock_pending)
            break;
        if (waiter.deadline_ns && now >= waiter.deadline_ns) {
            osc_lock_all_give_way(peer->module);
            waiter.deadline_ns = 0;
        }
    }
    opal_wait_end(&waiter);
}

static void lock_one(struct osc_peer *peer, int type)
{
    if (peer->control) {
        uint32_t period = osc_reservation_period(peer->control);
        if (osc_is_first_lock(peer->module->window))
            OSC_WAIT_ON(peer, !osc_is_reserved(peer->control, period), osc_explain_lock, peer);
        if (!osc_try_near_lock(peer, type, 0))
            osc_acquire(peer, type, 0);
        if (flags_may_hold(peer, type))
            osc_wait_out_flags(peer);
    } else if (peer->module->window->threaded) {
        /* One thread's deferred lock would hold up another thread's next. */
        osc_acquire(peer, type, 0);
    } else {
        ompi_osc_deferred_lock = &peer->core;
        osc_messages_defer_lock(peer, type);
    }
    peer->core.lock_held = type;
}

int osc_base_lock(struct ompi_osc_window *window, int rank, int type, int assertions)
{
    if (OPAL_UNLIKELY(ompi_osc_deferred_lock)) {
        struct osc_peer *earlier = (struct osc_peer *)ompi_osc_deferred_lock;
        ompi_osc_deferred_lock = NULL;
        osc_messages_await_lock(earlier);
    }
    int rc = osc_fence_settle_if_opening(window->module);
    if (assertions & MPI_MODE_NOCHECK)
        opal_full_fence();
    else if (rank == OMPI_OSC_ALL_RANKS)
        osc_lock_all(window->module);
    else
        lock_one(osc_peer_of(window, rank), type);
    return rc;
}

int osc_base_unlock(struct ompi_osc_window *window, int rank)
{
    if (rank == OMPI_OSC_ALL_RANKS)
        return osc_unlock_all(window->module);
    struct osc_peer *peer = osc_peer_of(window, rank);
    if (ompi_osc_deferred_lock == &peer->core)
        ompi_osc_deferred_lock = NULL;
    /* A far target unlocks after the messages before it; all else must be complete first. */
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
