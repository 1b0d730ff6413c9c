/* Synchronization with a near peer, by loads and stores on its control block. */
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/sm/route.h"
#include "opal/base/timing.h"

struct lock_wait {
    struct osc_peer *peer;
    int type;
    bool is_granted;
    uint64_t began_ns, claim;
};

/* Whichever thread tests the wait takes the lock for the waiter. */
static bool try_for_waiter(const void *subject)
{
    struct lock_wait *wait = (struct lock_wait *)subject;
    const struct osc_peer *peer = wait->peer;
    if (wait->is_granted)
        return true;
    bool may_sleep = osc_doorbell_is_armed(peer->module);
    if (may_sleep)
        osc_join_sleepers(peer->module, peer->control);
    if (!wait->claim && (may_sleep || opal_now_ns() - wait->began_ns >= OPAL_LOCK_PATIENCE_NS))
        wait->claim = osc_lock_claim_at(wait->began_ns);
    return wait->is_granted = osc_try_near_lock(peer, wait->type, wait->claim);
}

static void acquire(struct osc_peer *peer, int type, uint64_t hold_ns)
{
    struct lock_wait wait = {.peer = peer, .type = type, .began_ns = opal_now_ns()};
    osc_wait_for_lock(try_for_waiter, &wait.peer, hold_ns);
}

struct reservation_wait {
    struct osc_peer *peer;
    uint32_t period;
};

static bool period_has_ended(const void *subject)
{
    const struct reservation_wait *wait = subject;
    osc_join_sleepers_if_armed(wait->peer->module, wait->peer->control);
    return !osc_is_reserved(wait->peer->control, wait->period);
}

static void lock(struct osc_peer *peer, int type)
{
    struct reservation_wait reservations = {peer, osc_reservation_period(peer->control)};
    if (osc_is_first_lock(peer->module->window) && osc_is_reserved(peer->control, reservations.period))
        opal_wait_until(period_has_ended, osc_explain_lock_wait, &reservations);
    if (!osc_try_near_lock(peer, type, 0))
        acquire(peer, type, 0);
    if (osc_flags_may_hold(peer, type))
        osc_wait_out_flags(peer);
}

static bool try_lock(struct osc_peer *peer)
{
    if (!osc_try_near_lock(peer, MPI_LOCK_SHARED, 0))
        return false;
    ompi_osc_set_lock_held(&peer->core, MPI_LOCK_SHARED);
    return true;
}

static void unlock(struct osc_peer *peer, int type)
{
    osc_release_near_lock(peer, type);
}

static void reserve(struct osc_peer *peer, bool reserves)
{
    osc_reserve_near_lock(peer, reserves);
}

static void arrive(const struct osc_peer *peer, enum osc_arrival arrival)
{
    const struct osc_module *module = peer->module;
    int slot = module->own_slot;
    osc_flip_arrival(&peer->control->arrivals[slot / OSC_SLOTS_PER_ARRIVAL_WORD], slot, arrival);
    osc_ring_doorbell(module, module->near[peer->slot].proc);
}

static void post(struct osc_peer *peer)
{
    arrive(peer, OSC_POSTED);
}

static void complete(struct osc_peer *peer)
{
    arrive(peer, OSC_COMPLETED);
}

static void follow_fence(struct osc_peer *peer)
{
    osc_fence_await_near(peer->module, peer->slot);
}

/* An operation that this route finds out of range fails at once, and no notification follows it. */
static int notify(struct osc_peer *peer, int index, bool follows_operation)
{
    (void)follows_operation;
    int rc = osc_map_counters(peer);
    if (rc == MPI_SUCCESS)
        ompi_osc_notify_mapped(&peer->core, index);
    return rc;
}

const struct osc_sync osc_sm_sync = {.lock = lock,
                                     .acquire = acquire,
                                     .try_lock = try_lock,
                                     .unlock = unlock,
                                     .reserve = reserve,
                                     .post = post,
                                     .complete = complete,
                                     .follow_fence = follow_fence,
                                     .notify = notify};
