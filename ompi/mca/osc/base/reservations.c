/* Reservations, by which MPI_Win_lock_all gets its turn among ranks that take several locks in any one order.
 *
 * If it held some locks while it waited for others, it would block a rank that needs one of them to finish.
 * So it reserves them all, and holds none. A reservation keeps back only a rank's first lock on the window.
 * Those who hold a lock or wait for one go on, and they are finitely many. A rank that is kept back waits for
 * one period of reservations only, so it cannot starve either.
 *
 * Exclusion never depends on this. test/models/reservations.pml checks that it does not deadlock. */
#include "ompi/mca/osc/base/locks.h"

void osc_reserve_near_lock(const struct osc_peer *owner, bool reserve)
{
    struct osc_control *control = owner->control;
    struct osc_reservations *reservations = &control->reservations;
    opal_spin_lock(&reservations->mutex);
    OPAL_ASSERT(reserve || reservations->count);
    bool ends_period = !reserve && --reservations->count == 0;
    if (reserve && reservations->count++ == 0)
        atomic_fetch_or(&control->lock, OSC_LOCK_RESERVED);
    if (ends_period) {
        atomic_fetch_and(&control->lock, ~OSC_LOCK_RESERVED);
        atomic_fetch_add(&reservations->periods_ended, 1);
    }
    opal_spin_unlock(&reservations->mutex);
    if (ends_period) {
        opal_fence_after_atomic();
        osc_wake_lock_waiters(owner);
    }
}

void osc_reserve_all(struct osc_module *module, bool reserve)
{
    if (module->has_reserved == reserve)
        return;
    module->has_reserved = reserve;
    for (int rank = 0; rank < module->window->size; rank++) {
        struct osc_peer *peer = osc_peer_of(module->window, rank);
        peer->sync->reserve(peer, reserve);
    }
}
