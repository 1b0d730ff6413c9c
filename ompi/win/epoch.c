#include "ompi/win/epoch.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/lenient.h"
#include "ompi/win/tool.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

/* The access epoch that is open, in words, or NULL. */
static const char *open_access(MPI_Win win)
{
    if (OPAL_OBSERVE(win->epoch.locked_all))
        return "MPI_Win_lock_all is in force; call MPI_Win_unlock_all first";
    if (OPAL_OBSERVE(win->core.locks))
        return "a lock is held; call MPI_Win_unlock first";
    if (win->epoch.started)
        return "MPI_Win_start is in force; call MPI_Win_complete first";
    return NULL;
}

static const char *open_access_or_fence(MPI_Win win)
{
    return OPAL_OBSERVE(win->epoch.fence_used) ? "operations have followed a fence; call MPI_Win_fence first"
                                               : open_access(win);
}

static const char *open_access_or_exposure(MPI_Win win)
{
    return win->epoch.posted ? "MPI_Win_post is in force; call MPI_Win_wait first" : open_access(win);
}

static OPAL_COLD int refuse(MPI_Win win, int error_class, const char *reason)
{
    return ompi_fail(error_class, "on this %s, %s", ompi_osc_label(&win->core), reason);
}

static OPAL_COLD int refuse_without_lock(MPI_Win win, int rank)
{
    if (OPAL_OBSERVE(win->epoch.locked_all))
        return refuse(win, MPI_ERR_RMA_SYNC, open_access(win));
    return ompi_fail(MPI_ERR_RMA_SYNC, "rank %d's %s is not locked; call MPI_Win_lock first", rank,
                     ompi_osc_label(&win->core));
}

int ompi_epoch_refuse_operation(MPI_Win win, int rank)
{
    ompi_win_note_operation_without_epoch(win);
    return ompi_lenient_excuse(
        OMPI_OPERATING_WITHOUT_EPOCH,
        ompi_fail(MPI_ERR_RMA_SYNC,
                  "no epoch is open to rank %d's %s; call MPI_Win_lock, MPI_Win_lock_all, "
                  "MPI_Win_start or MPI_Win_fence first",
                  rank, ompi_osc_label(&win->core)));
}

/* Refuses a call that needs every epoch closed, unless only locks are held and osc_lenient excuses `habit`.
 */
static int check_closed(MPI_Win win, int error_class, enum ompi_loose_habit habit)
{
    const char *open = open_access_or_exposure(win);
    int rc = open ? refuse(win, error_class, open) : MPI_SUCCESS;
    return ompi_epoch_is_passive(win) && !win->epoch.posted ? ompi_lenient_excuse(habit, rc) : rc;
}

int ompi_epoch_check_none(MPI_Win win)
{
    const char *open = open_access_or_exposure(win) ?: open_access_or_fence(win);
    return open ? refuse(win, MPI_ERR_RMA_SYNC, open) : MPI_SUCCESS;
}

int ompi_epoch_close(MPI_Win win)
{
    int rc = check_closed(win, MPI_ERR_RMA_CONFLICT, OMPI_FREEING_WHILE_LOCKED);
    if (rc == MPI_SUCCESS && OPAL_OBSERVE(win->epoch.locked_all))
        rc = ompi_epoch_unlock_all(win);
    for (int rank = 0; rc == MPI_SUCCESS && OPAL_OBSERVE(win->core.locks); rank++)
        if (OPAL_OBSERVE(ompi_osc_peek(&win->core, rank)->access.lock))
            rc = ompi_epoch_unlock(win, rank);
    return rc;
}

void ompi_epoch_destroy(struct ompi_epoch *epoch)
{
    free(epoch->targets.ranks);
    free(epoch->origins.ranks);
}

static int *room_for(int count, struct ompi_osc_ranks *list)
{
    if (count > list->capacity) {
        free(list->ranks);
        list->ranks =
            opal_calloc_lines(count * sizeof *list->ranks); /* which no other thread's window shares */
        list->capacity = count;
    }
    return list->ranks;
}

void ompi_epoch_list_view(MPI_Win win, struct ompi_osc_peer *peer)
{
    OPAL_PUBLISH(peer->access.listed, true);
    peer->access.next_listed = win->epoch.listed;
    win->epoch.listed = peer;
    win->epoch.listed_count++;
}

int ompi_epoch_fence(MPI_Win win, int assertions)
{
    if (OPAL_LIKELY(!ompi_epoch_bars_fences(win))) {
        ompi_epoch_set_fenced(win, assertions);
    } else {
        int rc = check_closed(win, MPI_ERR_RMA_SYNC, OMPI_FENCING_WHILE_LOCKED);
        if (rc != MPI_SUCCESS)
            return rc;
    }
    return win->core.osc->fence(&win->core, assertions);
}

static int translate(MPI_Win win, MPI_Group group, struct ompi_osc_ranks *list)
{
    int *ranks = room_for(group->size, list);
    for (int i = 0; i < group->size; i++) {
        int rank = ompi_group_rank_of(win->core.comm->group, ompi_group_process(group, i));
        if (rank == MPI_UNDEFINED)
            return ompi_fail(MPI_ERR_GROUP, "member %d of the group is not in the group of the %s", i,
                             ompi_osc_label(&win->core));
        ranks[i] = rank;
    }
    list->count = group->size;
    return MPI_SUCCESS;
}

int ompi_epoch_post(MPI_Win win, MPI_Group group, int assertions)
{
    if (win->epoch.posted)
        return refuse(win, MPI_ERR_RMA_SYNC, open_access_or_exposure(win));
    int rc = translate(win, group, &win->epoch.origins);
    if (rc != MPI_SUCCESS)
        return rc;
    win->epoch.posted = true;
    return win->core.osc->post(&win->core, win->epoch.origins, assertions);
}

static void set_started(MPI_Win win, bool started)
{
    win->epoch.started = started;
    for (int i = 0; i < win->epoch.targets.count; i++) {
        struct ompi_osc_peer *peer = ompi_osc_peer_of(&win->core, win->epoch.targets.ranks[i]);
        peer->access.started = started;
        if (started)
            ompi_osc_open_view(peer, false);
        else
            ompi_osc_close_view(peer);
    }
}

int ompi_epoch_start(MPI_Win win, MPI_Group group, int assertions)
{
    const char *open = open_access_or_fence(win);
    int rc = open ? refuse(win, MPI_ERR_RMA_SYNC, open) : translate(win, group, &win->epoch.targets);
    if (rc != MPI_SUCCESS)
        return rc;
    win->epoch.fenced = false;
    set_started(win, true);
    return win->core.osc->start(&win->core, win->epoch.targets, assertions);
}

int ompi_epoch_complete(MPI_Win win)
{
    if (!win->epoch.started)
        return refuse(win, MPI_ERR_RMA_SYNC, "MPI_Win_start has not been called");
    int rc = win->core.osc->complete(&win->core, win->epoch.targets);
    set_started(win, false);
    return rc;
}

int ompi_epoch_wait(MPI_Win win, int *ended)
{
    if (!win->epoch.posted)
        return refuse(win, MPI_ERR_RMA_SYNC, "MPI_Win_post has not been called");
    win->epoch.posted = !win->core.osc->wait(&win->core, win->epoch.origins, !ended);
    if (ended)
        *ended = !win->epoch.posted;
    if (win->epoch.posted)
        opal_progress_politely();
    return MPI_SUCCESS;
}

static OPAL_COLD int refuse_lock(MPI_Win win, int rank, int conflict_class)
{
    if (rank != OMPI_OSC_ALL_RANKS && OPAL_OBSERVE(ompi_osc_peek(&win->core, rank)->access.lock))
        return ompi_fail(conflict_class, "rank %d's %s is locked already; call MPI_Win_unlock first", rank,
                         ompi_osc_label(&win->core));
    const char *open = open_access_or_fence(win);
    if (open)
        return refuse(win, conflict_class, open);
    return refuse(win, MPI_ERR_RMA_SYNC,
                  "the hint no_locks rules out passive-target epochs without MPI_MODE_NOCHECK");
}

int ompi_epoch_lock(MPI_Win win, int type, int rank, int assertions)
{
    struct ompi_osc_peer *peer = ompi_osc_peer_of(&win->core, rank);
    if (OPAL_UNLIKELY(!ompi_epoch_may_lock(win, peer, assertions & MPI_MODE_NOCHECK)))
        return refuse_lock(win, rank, MPI_ERR_RMA_CONFLICT);
    if (win->epoch.fenced)
        win->epoch.fenced = false;
    ompi_epoch_set_lock(win, peer, type);
    int rc = win->core.osc->lock(&win->core, rank, type, assertions);
    ompi_osc_open_view(peer, true);
    return rc;
}

int ompi_epoch_unlock(MPI_Win win, int rank)
{
    struct ompi_osc_peer *peer = ompi_osc_peek(&win->core, rank);
    if (OPAL_UNLIKELY(!OPAL_OBSERVE(peer->access.lock)))
        return refuse_without_lock(win, rank);
    int rc = win->core.osc->unlock(&win->core, rank);
    ompi_osc_close_view(peer);
    ompi_epoch_set_lock(win, peer, 0);
    ompi_progress_if_due(win, ompi_win_polls(win, rank));
    return rc;
}

int ompi_epoch_lock_all(MPI_Win win, int assertions)
{
    if (!ompi_epoch_may_lock_all(win, assertions & MPI_MODE_NOCHECK))
        return refuse_lock(win, OMPI_OSC_ALL_RANKS, MPI_ERR_RMA_SYNC);
    win->epoch.fenced = false;
    OPAL_PUBLISH(win->epoch.locked_all, true);
    int rc = win->core.osc->lock(&win->core, OMPI_OSC_ALL_RANKS, MPI_LOCK_SHARED, assertions);
    ompi_epoch_reopen_views(win);
    return rc;
}

int ompi_epoch_unlock_all(MPI_Win win)
{
    if (!OPAL_OBSERVE(win->epoch.locked_all))
        return refuse(win, MPI_ERR_RMA_SYNC, "MPI_Win_lock_all has not been called");
    int rc = win->core.osc->unlock(&win->core, OMPI_OSC_ALL_RANKS);
    ompi_epoch_close_views(win);
    OPAL_PUBLISH(win->epoch.locked_all, false);
    ompi_progress_if_due(win, win->core.gets_messages);
    return rc;
}

int ompi_epoch_refuse_flush(MPI_Win win, int rank)
{
    return ompi_lenient_excuse(
        OMPI_FLUSHING_WITHOUT_LOCK,
        rank == OMPI_OSC_ALL_RANKS
            ? refuse(win, MPI_ERR_RMA_SYNC, "no lock is held; call MPI_Win_lock or MPI_Win_lock_all first")
            : refuse_without_lock(win, rank));
}

void ompi_epoch_sync(MPI_Win win)
{
    ompi_progress_if_due(win, true);
    win->core.osc->sync(&win->core);
}
