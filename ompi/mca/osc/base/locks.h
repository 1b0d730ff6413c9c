/* The steps of locking that passive.c, lock_all.c and the serving of far origins share. */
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

/* Waits for a lock. Once `hold_ns` (0: for ever) has passed, lets go of those on lower ranks. */
void osc_acquire(struct osc_peer *peer, int type, uint64_t hold_ns);
/* Nothing happens unless the lock is held. A far one is released after the messages before it. */
void osc_release(struct osc_peer *peer);

/* lock_all.c */
void osc_lock_all(struct osc_module *module);
int osc_unlock_all(struct osc_module *module);
void osc_release_between(struct osc_module *module, int first, int end);
/* For the holder of an exclusive lock whose word is FLAGGED: waits until nobody holds it by a flag. */
void osc_wait_out_flags(struct osc_peer *peer);

/* flag_tree.c: asks for OSC_FLAGS_MARKED or OSC_FLAGS_FORBIDDEN, unless that is under way or over. */
void osc_flag_tree_wish(struct osc_module *module, enum osc_flag_state state);
/* Waits until no wave has still to pass this rank. */
void osc_flag_tree_settle(struct osc_module *module);
opal_am_handler osc_flag_tree_take_message;
