/* Passive-target locks. A near lock is held when the call returns. A far one travels with the first
 * operations, but is acquired before any other lock is taken, so locks are held in program order. */
#include "ompi/mca/osc/base/channel.h"

/* Less than a wait stays awake, so a waiter has claimed its turn before it sleeps. */
#define PATIENCE_NS 800000
/* How long MPI_Win_lock_all at first holds some locks while it waits for another. */
#define FIRST_HOLD_NS 4000000

struct osc_channel *ompi_osc_deferred_lock;

static uint8_t *held(const struct osc_module *module, int rank)
{
    return &module->window->targets[rank].lock_held;
}

void osc_wake_lock_waiters(struct osc_module *module, int rank)
{
    if (atomic_load(&module->peers[rank].control->far_lock_waits)) {
        opal_bell_ring(&osc_proc_of(module, rank)->doorbell);
        opal_bell_ring(&osc_proc_of(module, rank)->helper_bell);
    }
    for (int waiter = 0; waiter < module->window->size; waiter++) {
        const struct osc_control *control = module->peers[waiter].control;
        if (control && atomic_load(&control->own_lock_waits))
            opal_bell_ring(&osc_proc_of(module, waiter)->doorbell);
    }
}

static unsigned lock_flag(int type)
{
    return type == MPI_LOCK_EXCLUSIVE ? OSC_LOCK_EXCLUSIVE : OSC_LOCK_SHARED;
}

static void acquire_deferred(void)
{
    struct osc_channel *channel = ompi_osc_deferred_lock;
    ompi_osc_deferred_lock = NULL;
    osc_channel_hold_lock(channel);
}

static void release(struct osc_module *module, int rank)
{
    struct osc_peer *peer = &module->peers[rank];
    int type = *held(module, rank);
    *held(module, rank) = 0;
    if (type && peer->control)
        osc_release_near_lock(module, rank, type);
    else if (type)
        osc_channel_push(peer->channel, OSC_UNLOCK | OSC_REPLY);
}

static void release_between(struct osc_module *module, int first, int end)
{
    for (int rank = first; rank < end; rank++)
        release(module, rank);
}

/* Waits for a lock. Once `hold_ns` (0: for ever) has passed, lets go of those on lower ranks. */
static OPAL_NOINLINE void acquire(struct osc_module *module, int rank, int type, uint64_t hold_ns)
{
    struct osc_channel *far = module->peers[rank].control ? NULL : osc_channel_to(module, rank);
    uint64_t reply = far ? osc_channel_push(far, lock_flag(type)) : 0;
    uint64_t began = opal_now_ns();
    struct opal_waiter waiter = {.explain = osc_explain_lock,
                                 .subject = &(struct osc_awaited){module, rank},
                                 .deadline_ns = hold_ns ? began + hold_ns : 0};
    atomic_fetch_add(&module->control->own_lock_waits, 1);
    for (;;) {
        opal_wait_step(&waiter);
        uint64_t now = opal_now_ns();
        if (far ? far->replies_seen >= reply
                : osc_try_near_lock(module, rank, type,
                                    now - began < PATIENCE_NS ? 0 : osc_lock_claim_at(began)))
            break;
        if (waiter.deadline_ns && now >= waiter.deadline_ns) {
            release_between(module, 0, rank);
            waiter.deadline_ns = 0;
        }
    }
    atomic_fetch_sub(&module->control->own_lock_waits, 1);
    opal_wait_end(&waiter);
    *held(module, rank) = type;
}

/* Asks for every shared lock not yet held, all at once. Returns the lowest rank that refused, or the size. */
static int try_all(struct osc_module *module)
{
    int size = module->window->size, refused = size, asked;
    for (asked = 0; asked < size && refused == size; asked++) {
        struct osc_peer *peer = &module->peers[asked];
        if (*held(module, asked))
            continue;
        if (!peer->control)
            osc_channel_push(osc_channel_to(module, asked), OSC_LOCK_SHARED | OSC_LOCK_AT_ONCE);
        else if (osc_try_near_lock(module, asked, MPI_LOCK_SHARED, 0))
            *held(module, asked) = MPI_LOCK_SHARED;
        else
            refused = asked;
    }
    for (int rank = 0; rank < asked; rank++) {
        struct osc_peer *peer = &module->peers[rank];
        if (*held(module, rank) || peer->control)
            continue;
        osc_channel_await(peer->channel, peer->channel->lock_reply);
        if (peer->channel->lock_refused)
            refused = OPAL_MIN(refused, rank);
        else
            *held(module, rank) = MPI_LOCK_SHARED;
    }
    return refused;
}

/* Waits in rank order, which cannot starve. The program may take its own locks in another order, so a
 * long wait lets go of what is held, which cannot deadlock. */
static void lock_all(struct osc_module *module)
{
    int size = module->window->size;
    uint64_t hold_ns = FIRST_HOLD_NS;
    for (int refused; (refused = try_all(module)) < size;) {
        release_between(module, refused + 1, size);
        acquire(module, refused, MPI_LOCK_SHARED, hold_ns);
        if (!*held(module, 0) && hold_ns < 1000 * (uint64_t)FIRST_HOLD_NS)
            hold_ns *= 2;
    }
}

int osc_base_lock(struct ompi_osc_window *window, int rank, int type, int assertions)
{
    struct osc_module *module = window->module;
    if (OPAL_UNLIKELY(ompi_osc_deferred_lock))
        acquire_deferred();
    if (OPAL_UNLIKELY(assertions & MPI_MODE_NOCHECK)) {
        opal_full_fence();
    } else if (OPAL_UNLIKELY(rank == OMPI_OSC_ALL_RANKS)) {
        lock_all(module);
    } else if (OPAL_LIKELY(module->peers[rank].control && osc_try_near_lock(module, rank, type, 0))) {
        *held(module, rank) = type;
    } else if (module->peers[rank].control || window->threaded) {
        /* One thread's deferred lock would hold up another thread's next. */
        acquire(module, rank, type, 0);
    } else {
        ompi_osc_deferred_lock = osc_channel_to(module, rank);
        ompi_osc_deferred_lock->batch_flags |= lock_flag(type);
        osc_channel_unsettle(ompi_osc_deferred_lock);
        *held(module, rank) = type;
    }
    return MPI_SUCCESS;
}

static OPAL_NOINLINE int unlock_all(struct ompi_osc_window *window)
{
    struct osc_module *module = window->module;
    for (int rank = 0; rank < window->size; rank++)
        if (!module->peers[rank].control)
            release(module, rank);
    int rc = osc_base_flush(window, OMPI_OSC_ALL_RANKS, false);
    release_between(module, 0, window->size);
    return rc;
}

int osc_base_unlock(struct ompi_osc_window *window, int rank)
{
    struct osc_module *module = window->module;
    if (OPAL_UNLIKELY(rank == OMPI_OSC_ALL_RANKS))
        return unlock_all(window);
    struct osc_peer *peer = &module->peers[rank];
    /* A far target unlocks after the operations before it; a near one's must be complete first. */
    if (OPAL_UNLIKELY(!peer->control)) {
        if (ompi_osc_deferred_lock && ompi_osc_deferred_lock == peer->channel)
            ompi_osc_deferred_lock = NULL;
        release(module, rank);
    }
    int rc = MPI_SUCCESS;
    if (OPAL_UNLIKELY(!*held(module, rank) || OPAL_OBSERVE(window->targets[rank].queued)))
        rc = osc_base_flush(window, rank, false);
    release(module, rank);
    return rc;
}
