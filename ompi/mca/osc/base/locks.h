/* The steps of locking that single locks, MPI_Win_lock_all and the serving of far origins share. */
#pragma once

#include "ompi/mca/osc/base/module.h"

/* For a condition that depends on a near rank's control block: asks to be woken when that changes. */
void osc_join_sleepers(const struct osc_module *module, struct osc_control *control);
/* Called after such a change, and a memory fence. Needs no lock. */
void osc_wake_sleepers(const struct osc_module *module, struct osc_control *control);

/* The condition calls this before it looks at the block. */
OPAL_INLINE void osc_join_sleepers_if_armed(const struct osc_module *module, struct osc_control *control)
{
    if (osc_doorbell_is_armed(module))
        osc_join_sleepers(module, control);
}

/* Wakes the sleepers, and the owner itself if far origins wait for its lock. */
void osc_wake_lock_waiters(const struct osc_peer *owner);

/* Follows a message whose effect we do not wait for. We may leave MPI before the transport would notice that
 * the peer is not reading its messages. */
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

/* Whether a lock of this type, once its word is won, must also wait for the flags of MPI_Win_lock_all. */
OPAL_INLINE bool osc_flags_may_hold(const struct osc_peer *owner, int type)
{
    return type == MPI_LOCK_EXCLUSIVE && (atomic_load(&owner->control->lock) & OSC_LOCK_FLAGGED);
}

/* Takes our own lock on behalf of a far origin. The caller repeats it until it returns true. */
bool osc_grant_lock(struct osc_peer *origin, int type, uint64_t since);
void osc_release_granted_lock(struct osc_peer *origin);

/* Waits for `is_granted`, whose subject begins with a pointer to the peer. `hold_ns` is as in sync.h. */
void osc_wait_for_lock(opal_condition *is_granted, struct osc_peer *const *subject, uint64_t hold_ns);
/* An explainer for such a subject. */
opal_explainer osc_explain_lock_wait;
/* Nothing happens unless we hold the lock. A far one is released after the messages before it. */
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

/* Whether the lock that is being asked for is our only one on the window, and so must respect reservations.
 */
OPAL_INLINE bool osc_is_first_lock(const struct ompi_osc_window *window)
{
    return OPAL_OBSERVE(window->locks) == 1;
}

/* A rank that asks for its first lock notes the period, and waits while the lock is reserved in that one. */
OPAL_INLINE uint32_t osc_reservation_period(const struct osc_control *control)
{
    return atomic_load(&control->reservations.periods_ended);
}

OPAL_INLINE bool osc_is_reserved(const struct osc_control *control, uint32_t period)
{
    return (atomic_load(&control->lock) & OSC_LOCK_RESERVED) && osc_reservation_period(control) == period;
}

/* Whether this epoch should try flags again, after they have failed that many times. It counts the epoch. */
bool osc_flags_are_due(struct osc_module *module, uint32_t failures);

/* flag_tree.c: asks for flags if that is due, and waits for the outcome of any attempt that is under way. */
void osc_flag_tree_try_flags(struct osc_module *module);
/* For the winner of a near word that is FLAGGED: starts the waves that will clear it. Never waits. */
void osc_flag_tree_forbid(const struct osc_peer *owner);
/* Waits until no wave has still to pass this rank. */
void osc_flag_tree_await_idle(struct osc_module *module);
opal_am_handler osc_flag_tree_take_message;
