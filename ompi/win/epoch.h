/* The epoch state machine: which synchronization and operations are allowed now. Each call checks the
 * order, changes the state and dispatches; one that is out of order changes nothing.
 *
 * A target's direct view is open only while an epoch allows operations on it. MPI_Win_lock opens it at
 * once. Other epochs leave that to the first operation, so their cost does not grow with the ranks. */
#pragma once

#include "ompi/win/win.h"

int ompi_epoch_fence(MPI_Win win, int assertions);
int ompi_epoch_post(MPI_Win win, MPI_Group group, int assertions);
int ompi_epoch_start(MPI_Win win, MPI_Group group, int assertions);
int ompi_epoch_complete(MPI_Win win);
/* Blocks unless `ended` is given. */
int ompi_epoch_wait(MPI_Win win, int *ended);

int ompi_epoch_lock(MPI_Win win, int type, int rank, int assertions);
int ompi_epoch_unlock(MPI_Win win, int rank);
int ompi_epoch_lock_all(MPI_Win win, int assertions);
int ompi_epoch_unlock_all(MPI_Win win);

void ompi_epoch_sync(MPI_Win win);

/* For MPI_Win_free. */
int ompi_epoch_check_closed(MPI_Win win);
void ompi_epoch_destroy(struct ompi_epoch *epoch);

OPAL_INLINE bool ompi_epoch_holds_lock(MPI_Win win, int rank)
{
    return OPAL_OBSERVE(win->epoch.locked_all) || OPAL_OBSERVE(win->core.targets[rank].lock);
}

OPAL_INLINE bool ompi_epoch_is_passive(MPI_Win win)
{
    return OPAL_OBSERVE(win->epoch.locked_all) || OPAL_OBSERVE(win->epoch.locks);
}

OPAL_INLINE bool ompi_epoch_may_lock(MPI_Win win, const struct ompi_osc_target *target)
{
    return !(OPAL_OBSERVE(win->epoch.locked_all) | OPAL_OBSERVE(target->lock) | win->epoch.started |
             win->epoch.fence_used | win->core.hints.no_locks);
}

/* `type` is 0 on unlocking. Threads may lock different targets at once, outside the guard. */
OPAL_INLINE void ompi_epoch_set_lock(MPI_Win win, struct ompi_osc_target *target, int type)
{
    OPAL_PUBLISH(target->lock, type);
    if (OPAL_UNLIKELY(win->core.threaded))
        atomic_fetch_add(&win->epoch.locks, type ? 1 : -1);
    else
        OPAL_PUBLISH(win->epoch.locks, OPAL_OBSERVE(win->epoch.locks) + (type ? 1 : -1));
}

OPAL_COLD int ompi_epoch_refuse_operation(MPI_Win win, int rank, bool has_request);

/* Whether an operation on `rank` may start now. */
OPAL_INLINE bool ompi_epoch_allows_access(MPI_Win win, int rank, bool has_request)
{
    return OPAL_LIKELY(ompi_epoch_holds_lock(win, rank)) ||
           (!has_request && (win->epoch.fenced || win->core.targets[rank].started));
}

OPAL_INLINE int ompi_epoch_check_access(MPI_Win win, int rank, bool has_request)
{
    if (ompi_epoch_allows_access(win, rank, has_request))
        return MPI_SUCCESS;
    return ompi_epoch_refuse_operation(win, rank, has_request);
}

/* After an operation on `rank` that was allowed. */
void ompi_epoch_open_view(MPI_Win win, int rank);

/* A program that polls a window must serve others too, so every so often a call that would not wait
 * runs all progress. Each takes its `weight` off this thread's countdown. */
extern OPAL_HIDDEN OPAL_THREAD_LOCAL int ompi_progress_countdown;
#define OMPI_FLUSH_WEIGHT 1
#define OMPI_POLL_WEIGHT 8 /* for calls that are mostly made in polling loops */

OPAL_INLINE bool ompi_progress_is_due(int weight)
{
    return OPAL_UNLIKELY((ompi_progress_countdown -= weight) < 0);
}

void ompi_progress_now(void);

OPAL_INLINE void ompi_progress_if_due(int weight)
{
    if (ompi_progress_is_due(weight))
        ompi_progress_now();
}

OPAL_COLD int ompi_epoch_refuse_flush(MPI_Win win, int rank);

/* `rank` may be OMPI_OSC_ALL_RANKS. */
OPAL_INLINE int ompi_epoch_flush(MPI_Win win, int rank, bool only_locally)
{
    if (OPAL_UNLIKELY(rank == OMPI_OSC_ALL_RANKS ? !ompi_epoch_is_passive(win)
                                                 : !ompi_epoch_holds_lock(win, rank)))
        return ompi_epoch_refuse_flush(win, rank);
    int rc = win->core.osc->flush(&win->core, rank, only_locally);
    ompi_progress_if_due(OMPI_FLUSH_WEIGHT);
    return rc;
}
