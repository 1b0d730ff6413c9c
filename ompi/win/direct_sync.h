/* The direct path (direct.h) of synchronization: uncontended locks on near targets, and flushes and fences
 * that have nothing to wait for. */
#pragma once

#include "ompi/win/epoch.h"

OPAL_INLINE struct ompi_osc_peer *ompi_direct_peer(MPI_Win win, int rank)
{
    if (OPAL_RARELY(!win) || OPAL_UNLIKELY((unsigned)rank >= (unsigned)win->core.direct_size))
        return NULL;
    return ompi_win_peek(win, rank);
}

OPAL_INLINE bool ompi_direct_complete(bool only_locally)
{
    /* What a get has loaded must not pass what the program does next. */
    if (only_locally)
        atomic_thread_fence(memory_order_acquire);
    else
        ompi_thread_complete();
    return true;
}

OPAL_INLINE bool ompi_direct_flush(MPI_Win win, int rank, bool only_locally)
{
    const struct ompi_osc_peer *peer = ompi_direct_peer(win, rank);
    if (OPAL_UNLIKELY(!peer))
        return false;
    uint8_t gate = OPAL_OBSERVE(peer->view.flush_gate);
    if (OPAL_LIKELY(gate == OMPI_OSC_FLUSH_OPEN)
            ? ompi_progress_is_due(win, false)
            : gate == OMPI_OSC_FLUSH_CLOSED || ompi_progress_is_due(win, true))
        return false;
    return ompi_direct_complete(only_locally);
}

OPAL_INLINE bool ompi_direct_flush_all(MPI_Win win, bool only_locally)
{
    return win && win->core.direct_size && ompi_epoch_is_passive(win) &&
           !OPAL_OBSERVE(win->core.busy_peers) && !ompi_progress_is_due(win, win->core.gets_messages) &&
           ompi_direct_complete(only_locally);
}

OPAL_INLINE bool ompi_direct_sync(MPI_Win win)
{
    if (!win || !win->core.direct_size || ompi_progress_is_due(win, true))
        return false;
    opal_full_fence();
    return true;
}

/* A rank that is alone in its window has nobody to meet. */
OPAL_INLINE bool ompi_direct_fence(MPI_Win win, int assertions)
{
    if (!win || win->core.direct_size != 1 || ompi_epoch_bars_fences(win) ||
        OPAL_OBSERVE(win->core.busy_peers))
        return false;
    ompi_epoch_set_fenced(win, assertions);
    ompi_thread_complete();
    return true;
}

OPAL_INLINE bool ompi_direct_lock(MPI_Win win, int type, int rank, bool nocheck)
{
    struct ompi_osc_peer *peer = ompi_direct_peer(win, rank);
    if (OPAL_UNLIKELY(!peer) || OPAL_UNLIKELY(!peer->lock_word) ||
        OPAL_UNLIKELY(!ompi_epoch_may_lock(win, peer, nocheck)) || OPAL_UNLIKELY(win->epoch.fenced) ||
        OPAL_UNLIKELY(ompi_osc_deferred_lock))
        return false;
    if (!nocheck) {
        if (OPAL_UNLIKELY(!osc_lock_try_quietly(peer->lock_word, type == MPI_LOCK_EXCLUSIVE)))
            return false;
        ompi_osc_set_lock_held(peer, type);
    }
    ompi_epoch_set_lock(win, peer, type);
    ompi_osc_open_view(peer, true);
    return true;
}

OPAL_INLINE bool ompi_direct_unlock(MPI_Win win, int rank)
{
    struct ompi_osc_peer *peer = ompi_direct_peer(win, rank);
    if (OPAL_UNLIKELY(!peer) || OPAL_UNLIKELY(!OPAL_OBSERVE(peer->access.lock)) ||
        OPAL_UNLIKELY(!peer->lock_word) || OPAL_UNLIKELY(OPAL_OBSERVE(peer->busy)) ||
        ompi_progress_is_due(win, peer->flush_gate == OMPI_OSC_FLUSH_POLLS))
        return false;
    /* Here the store drains along with the epoch's, which is quicker. The general path would release too. */
    ompi_osc_note_lock(peer, false);
    if (!peer->lock_held)
        ompi_thread_complete();
    else if (OPAL_UNLIKELY(!osc_lock_release_quietly(peer->lock_word, peer->lock_held == MPI_LOCK_EXCLUSIVE)))
        return false;
    ompi_win_thread.did = OMPI_DID_NOTHING;
    peer->lock_held = 0;
    ompi_osc_close_view(peer);
    ompi_epoch_set_lock(win, peer, 0);
    return true;
}

OPAL_INLINE bool ompi_direct_lock_all(MPI_Win win, bool nocheck)
{
    if (OPAL_UNLIKELY(!win || !win->core.direct_size) ||
        OPAL_UNLIKELY(!ompi_epoch_may_lock_all(win, nocheck) || win->epoch.fenced ||
                      ompi_osc_deferred_lock) ||
        (!nocheck && !ompi_osc_raise_flag(&win->core.lock_all)))
        return false;
    OPAL_PUBLISH(win->epoch.locked_all, true);
    ompi_epoch_reopen_views(win);
    return true;
}

OPAL_INLINE bool ompi_direct_unlock_all(MPI_Win win)
{
    if (OPAL_UNLIKELY(!win || !win->core.direct_size || !OPAL_OBSERVE(win->epoch.locked_all) ||
                      win->core.lock_all.counted || OPAL_OBSERVE(win->core.busy_peers)) ||
        ompi_progress_is_due(win, win->core.gets_messages))
        return false;
    ompi_thread_complete();
    ompi_epoch_close_views(win);
    OPAL_PUBLISH(win->epoch.locked_all, false);
    ompi_osc_lower_flag(&win->core.lock_all);
    return true;
}
