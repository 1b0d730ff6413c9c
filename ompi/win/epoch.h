/* The epoch state machine: which synchronization and operations are allowed now. Each call checks the
 * order, changes the state and dispatches; one that is out of order changes nothing.
 *
 * A target's direct view is open only while an epoch allows operations on it. MPI_Win_lock and
 * MPI_Win_start open it at once. Other epochs leave that to the first operation, so their cost does not grow
 * with the ranks; but MPI_Win_lock_all opens the views that were used last, if they are few. */
#pragma once

#include "ompi/win/thread.h"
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

/* MPI_ERR_RMA_SYNC if any epoch is open. */
int ompi_epoch_check_none(MPI_Win win);
/* For MPI_Win_free. */
int ompi_epoch_close(MPI_Win win);
void ompi_epoch_destroy(struct ompi_epoch *epoch);

OPAL_INLINE bool ompi_epoch_holds_lock(MPI_Win win, const struct ompi_osc_peer *peer)
{
    return OPAL_OBSERVE(win->epoch.locked_all) || OPAL_OBSERVE(peer->access.lock);
}

OPAL_INLINE bool ompi_epoch_is_passive(MPI_Win win)
{
    return OPAL_OBSERVE(win->epoch.locked_all) || OPAL_OBSERVE(win->core.locks);
}

OPAL_INLINE bool ompi_epoch_bars_locks(MPI_Win win, bool nocheck)
{
    bool fence_used = OPAL_OBSERVE(win->epoch.fence_used);
    return OPAL_OBSERVE(win->epoch.locked_all) | win->epoch.started | fence_used |
           (win->core.hints.no_locks & !nocheck);
}

OPAL_INLINE bool ompi_epoch_may_lock(MPI_Win win, const struct ompi_osc_peer *peer, bool nocheck)
{
    return !(ompi_epoch_bars_locks(win, nocheck) | OPAL_OBSERVE(peer->access.lock));
}

OPAL_INLINE bool ompi_epoch_may_lock_all(MPI_Win win, bool nocheck)
{
    return !(ompi_epoch_bars_locks(win, nocheck) | OPAL_OBSERVE(win->core.locks));
}

/* `type` is 0 on unlocking. Threads may lock different targets at once, on the direct path. */
OPAL_INLINE void ompi_epoch_set_lock(MPI_Win win, struct ompi_osc_peer *peer, int type)
{
    OPAL_PUBLISH(peer->access.lock, type);
    if (OPAL_UNLIKELY(win->core.threaded))
        atomic_fetch_add(&win->core.locks, type ? 1 : -1);
    else
        OPAL_PUBLISH(win->core.locks, OPAL_OBSERVE(win->core.locks) + (type ? 1 : -1));
}

/* Whether an operation on `peer` may start now. */
OPAL_INLINE bool ompi_epoch_allows_access(MPI_Win win, const struct ompi_osc_peer *peer)
{
    return OPAL_LIKELY(ompi_epoch_holds_lock(win, peer)) || win->epoch.fenced || peer->access.started;
}

/* The error for an operation that may not, or MPI_SUCCESS if the osc_lenient parameter lets it pass. */
OPAL_COLD int ompi_epoch_refuse_operation(MPI_Win win, int rank);

void ompi_epoch_list_view(MPI_Win win, struct ompi_osc_peer *peer);

/* After an operation or a flush on `peer`. Another thread may have ended the epoch while that waited. */
OPAL_INLINE void ompi_epoch_open_view(MPI_Win win, struct ompi_osc_peer *peer)
{
    if (!OPAL_OBSERVE(peer->access.lock) && !peer->access.started) {
        if (!OPAL_OBSERVE(win->epoch.locked_all)) {
            if (!win->epoch.fenced)
                return;
            OPAL_PUBLISH(win->epoch.fence_used, true);
        }
        if (OPAL_UNLIKELY(!OPAL_OBSERVE(peer->access.listed)))
            ompi_epoch_list_view(win, peer);
    }
    ompi_osc_open_view(peer, ompi_epoch_holds_lock(win, peer));
}

/* Whether the first operation on a peer after a fence may open its view without the lock. A peer whose memory
 * is all mapped never becomes busy under MPI_THREAD_MULTIPLE, so no other thread can be closing its view. */
OPAL_INLINE bool ompi_epoch_may_resume(MPI_Win win, const struct ompi_osc_peer *peer)
{
    return ompi_osc_is_all_mapped(peer) && win->epoch.fenced && win->epoch.fence_met &&
           OPAL_OBSERVE(peer->access.listed) && !OPAL_OBSERVE(peer->busy);
}

OPAL_INLINE void ompi_epoch_reopen_views(MPI_Win win)
{
    for (struct ompi_osc_peer *peer = win->epoch.listed; peer; peer = peer->access.next_listed)
        ompi_osc_open_view(peer, true);
}

OPAL_INLINE void ompi_epoch_close_views(MPI_Win win)
{
    /* Reopening more views than this would cost MPI_Win_lock_all more than it saves the first operations. */
    enum { MOST_KEPT = 16 };
    bool kept = win->epoch.listed_count <= MOST_KEPT;
    for (struct ompi_osc_peer *peer = win->epoch.listed; peer; peer = peer->access.next_listed) {
        ompi_osc_close_view(peer);
        OPAL_PUBLISH(peer->access.listed, kept);
    }
    if (!kept) {
        win->epoch.listed = NULL;
        win->epoch.listed_count = 0;
    }
}

OPAL_INLINE bool ompi_epoch_bars_fences(MPI_Win win)
{
    return ompi_epoch_is_passive(win) | win->epoch.started | win->epoch.posted;
}

OPAL_INLINE void ompi_epoch_set_fenced(MPI_Win win, int assertions)
{
    ompi_epoch_close_views(win);
    win->epoch.fenced = !(assertions & MPI_MODE_NOSUCCEED);
    win->epoch.fence_met = !(assertions & MPI_MODE_NOPRECEDE) || win->core.size == 1;
    OPAL_PUBLISH(win->epoch.fence_used, false);
}

/* The error for a flush without a lock, or MPI_SUCCESS if the osc_lenient parameter lets it pass. */
OPAL_COLD int ompi_epoch_refuse_flush(MPI_Win win, int rank);

/* `rank` may be OMPI_OSC_ALL_RANKS. */
OPAL_INLINE int ompi_epoch_flush(MPI_Win win, int rank, bool only_locally)
{
    struct ompi_osc_peer *peer = rank == OMPI_OSC_ALL_RANKS ? NULL : ompi_win_peek(win, rank);
    bool locked = peer ? ompi_epoch_holds_lock(win, peer) : ompi_epoch_is_passive(win);
    int rc = OPAL_LIKELY(locked) ? MPI_SUCCESS : ompi_epoch_refuse_flush(win, rank);
    if (rc != MPI_SUCCESS)
        return rc;
    rc = win->core.osc->flush(&win->core, rank, only_locally);
    if (!only_locally)
        ompi_win_thread.did = OMPI_DID_NOTHING;
    if (locked && peer && peer->lock_word)
        ompi_epoch_open_view(win, peer);
    ompi_progress_if_due(win, ompi_win_polls(win, rank));
    return rc;
}
