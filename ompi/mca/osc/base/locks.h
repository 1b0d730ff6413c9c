/* The steps of locking that single locks, MPI_Win_lock_all and the serving of far origins share. */
#pragma once

#include "ompi/mca/osc/base/module.h"

/* Asks to be woken when near `owner`'s block changes: with the doorbell armed, and before the last look. */
void osc_join_sleepers(const struct osc_peer *owner);
/* After such a change, and a memory fence. */
void osc_wake_sleepers(const struct osc_peer *owner);

#define OSC_WAIT_ON(owner, condition, explainer, about)                                                      \
    OPAL_WAIT_EXPLAINED((osc_join_sleepers_if_armed(owner), (condition)), explainer, about)

OPAL_INLINE void osc_join_sleepers_if_armed(const struct osc_peer *owner)
{
    if (OPAL_UNLIKELY(OPAL_OBSERVE(opal_job.proc->doorbell.armed)))
        osc_join_sleepers(owner);
}

/* Wakes those, and the far origins that wait for the owner's lock. */
void osc_wake_lock_waiters(const struct osc_peer *owner);

/* After a message that we do not wait on: we may leave MPI before a ring would notice that nobody reads it.
 */
OPAL_INLINE void osc_wake_helper_of(const struct osc_peer *peer)
{
    opal_full_fence();
    if (osc_proc_of(peer))
        opal_bell_ring(&osc_proc_of(peer)->helper_bell);
}

OPAL_INLINE void osc_release_near_lock(const struct osc_peer *owner, int type)
{
    if (OPAL_UNLIKELY(osc_lock_release(&owner->control->lock, type == MPI_LOCK_EXCLUSIVE)))
        osc_wake_lock_waiters(owner);
}

/* One attempt; `since` is as in osc_lock_try. */
OPAL_INLINE bool osc_try_near_lock(const struct osc_peer *owner, int type, uint64_t since)
{
    enum osc_lock_outcome outcome = osc_lock_try(&owner->control->lock, type == MPI_LOCK_EXCLUSIVE, since);
    if (OPAL_UNLIKELY(outcome == OSC_LOCK_TAKEN_WAKE_OTHERS))
        osc_wake_lock_waiters(owner);
    return outcome != OSC_LOCK_BUSY;
}

/* Our own lock, on behalf of a far origin. It is asked again until it says yes. */
bool osc_grant_lock(struct osc_peer *origin, int type, uint64_t since);
void osc_take_lock_back(struct osc_peer *origin);

/* Waits for a lock. Once `hold_ns` (0: for ever) has passed, calls osc_lock_all_give_way. */
void osc_acquire(struct osc_peer *peer, int type, uint64_t hold_ns);
/* Nothing happens unless the lock is held. A far one is released after the messages before it. */
void osc_release(struct osc_peer *peer);

/* lock_all.c */
void osc_lock_all(struct osc_module *module);
int osc_unlock_all(struct osc_module *module);
/* Gives up all that an unfinished MPI_Win_lock_all holds or has reserved. */
void osc_lock_all_give_way(struct osc_module *module);
/* For the holder of an exclusive lock whose word is FLAGGED: waits until nobody holds it by a flag. */
void osc_wait_out_flags(struct osc_peer *peer);

/* reservations.c: makes or ends our reservation on every rank's lock, unless that is so already. */
void osc_reserve_all(struct osc_module *module, bool reserve);
/* The same for one near lock, exactly once. */
void osc_reserve_near_lock(const struct osc_peer *owner, bool reserve);

/* Whether the lock that is being asked for must wait for reservations. */
OPAL_INLINE bool osc_is_first_lock(const struct ompi_osc_window *window)
{
    return OPAL_OBSERVE(window->locks) == 1;
}

/* A newcomer notes the period, and waits for as long as the lock is reserved in it. */
OPAL_INLINE uint32_t osc_reservation_period(const struct osc_control *control)
{
    return atomic_load(&control->reservations.periods_ended);
}

OPAL_INLINE bool osc_is_reserved(const struct osc_control *control, uint32_t period)
{
    return (atomic_load(&control->lock) & OSC_LOCK_RESERVED) && osc_reservation_period(control) == period;
}

/* flag_tree.c: asks for OSC_FLAGS_MARKED or OSC_FLAGS_FORBIDDEN, unless that is under way or over. */
void osc_flag_tree_wish(struct osc_module *module, enum osc_flag_state state);
/* Waits until no wave has still to pass this rank. */
void osc_flag_tree_settle(struct osc_module *module);
opal_am_handler osc_flag_tree_take_message;
