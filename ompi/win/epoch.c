#include "ompi/win/epoch.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

#define PROGRESS_INTERVAL 1024

OPAL_THREAD_LOCAL int ompi_progress_countdown;

void ompi_progress_now(void)
{
    ompi_progress_countdown = PROGRESS_INTERVAL;
    opal_progress_politely();
}

/* The access epoch that is open, in words, or NULL. */
static const char *open_access(MPI_Win win)
{
    if (OPAL_OBSERVE(win->epoch.locked_all))
        return "MPI_Win_lock_all is in force; call MPI_Win_unlock_all first";
    if (OPAL_OBSERVE(win->epoch.locks))
        return "a lock is held; call MPI_Win_unlock first";
    if (win->epoch.started)
        return "MPI_Win_start is in force; call MPI_Win_complete first";
    return NULL;
}

static const char *open_access_or_fence(MPI_Win win)
{
    return win->epoch.fence_used ? "operations have followed a fence; call MPI_Win_fence first"
                                 : open_access(win);
}

static const char *open_access_or_exposure(MPI_Win win)
{
    return win->epoch.posted ? "MPI_Win_post is in force; call MPI_Win_wait first" : open_access(win);
}

static OPAL_COLD int refuse(MPI_Win win, int error_class, const char *reason)
{
    return ompi_fail(error_class, "on this %s, %s", win->core.label, reason);
}

static OPAL_COLD int refuse_without_lock(MPI_Win win, int rank)
{
    if (OPAL_OBSERVE(win->epoch.locked_all))
        return refuse(win, MPI_ERR_RMA_SYNC, open_access(win));
    return ompi_fail(MPI_ERR_RMA_SYNC, "rank %d's %s is not locked; call MPI_Win_lock first", rank,
                     win->core.label);
}

int ompi_epoch_refuse_operation(MPI_Win win, int rank, bool has_request)
{
    if (win->core.osc->refused)
        win->core.osc->refused(&win->core);
    return ompi_fail(MPI_ERR_RMA_SYNC, "no %sepoch is open to rank %d's %s; call %s first",
                     has_request ? "passive-target " : "", rank, win->core.label,
                     has_request ? "MPI_Win_lock or MPI_Win_lock_all"
                                 : "MPI_Win_lock, MPI_Win_lock_all, MPI_Win_start or MPI_Win_fence");
}

int ompi_epoch_check_closed(MPI_Win win)
{
    const char *open = open_access_or_exposure(win);
    return open ? refuse(win, MPI_ERR_RMA_CONFLICT, open) : MPI_SUCCESS;
}

void ompi_epoch_destroy(struct ompi_epoch *epoch)
{
    free(epoch->targets.ranks);
    free(epoch->origins.ranks);
    free(epoch->opened.ranks);
}

static int *room_for_all(MPI_Win win, struct ompi_osc_ranks *list)
{
    if (!list->ranks)
        list->ranks = opal_malloc(win->core.size * sizeof *list->ranks);
    return list->ranks;
}

void ompi_epoch_open_view(MPI_Win win, int rank)
{
    struct ompi_osc_target *target = &win->core.targets[rank];
    if (!OPAL_OBSERVE(target->lock) && !target->opened_lazily) {
        /* Another thread may have ended the epoch while the operation waited. */
        if (!win->epoch.fenced && !target->started && !OPAL_OBSERVE(win->epoch.locked_all))
            return;
        target->opened_lazily = true;
        room_for_all(win, &win->epoch.opened)[win->epoch.opened.count++] = rank;
        win->epoch.fence_used = win->epoch.fenced;
    }
    ompi_osc_open_view(target);
}

static void close_views(MPI_Win win)
{
    struct ompi_osc_ranks *opened = &win->epoch.opened;
    while (opened->count) {
        struct ompi_osc_target *target = &win->core.targets[opened->ranks[--opened->count]];
        target->opened_lazily = false;
        ompi_osc_close_view(target);
    }
}

int ompi_epoch_fence(MPI_Win win, int assertions)
{
    const char *open = open_access_or_exposure(win);
    if (open)
        return refuse(win, MPI_ERR_RMA_SYNC, open);
    close_views(win);
    win->epoch.fenced = !(assertions & MPI_MODE_NOSUCCEED);
    win->epoch.fence_used = false;
    return win->core.osc->fence(&win->core, assertions);
}

static int translate(MPI_Win win, MPI_Group group, struct ompi_osc_ranks *list)
{
    int *ranks = room_for_all(win, list);
    for (int i = 0; i < group->size; i++) {
        int rank = ompi_group_rank_of(win->core.comm->group, ompi_group_world_rank(group, i));
        if (rank == MPI_UNDEFINED)
            return ompi_fail(MPI_ERR_GROUP, "member %d of the group is not in the group of the %s", i,
                             win->core.label);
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
    for (int i = 0; i < win->epoch.targets.count; i++)
        win->core.targets[win->epoch.targets.ranks[i]].started = started;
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
    close_views(win);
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
    if (rank != OMPI_OSC_ALL_RANKS && OPAL_OBSERVE(win->core.targets[rank].lock))
        return ompi_fail(conflict_class, "rank %d's %s is locked already; call MPI_Win_unlock first", rank,
                         win->core.label);
    const char *open = open_access_or_fence(win);
    if (open)
        return refuse(win, conflict_class, open);
    return refuse(win, MPI_ERR_RMA_SYNC, "the hint no_locks rules out passive-target epochs");
}

int ompi_epoch_lock(MPI_Win win, int type, int rank, int assertions)
{
    struct ompi_osc_target *target = &win->core.targets[rank];
    if (OPAL_UNLIKELY(!ompi_epoch_may_lock(win, target)))
        return refuse_lock(win, rank, MPI_ERR_RMA_CONFLICT);
    if (win->epoch.fenced)
        win->epoch.fenced = false;
    ompi_epoch_set_lock(win, target, type);
    int rc = win->core.osc->lock(&win->core, rank, type, assertions);
    ompi_osc_open_view(target);
    return rc;
}

int ompi_epoch_unlock(MPI_Win win, int rank)
{
    struct ompi_osc_target *target = &win->core.targets[rank];
    if (OPAL_UNLIKELY(!OPAL_OBSERVE(target->lock)))
        return refuse_without_lock(win, rank);
    int rc = win->core.osc->unlock(&win->core, rank);
    ompi_osc_close_view(target);
    ompi_epoch_set_lock(win, target, 0);
    ompi_progress_if_due(OMPI_FLUSH_WEIGHT);
    return rc;
}

int ompi_epoch_lock_all(MPI_Win win, int assertions)
{
    if (open_access_or_fence(win) || win->core.hints.no_locks)
        return refuse_lock(win, OMPI_OSC_ALL_RANKS, MPI_ERR_RMA_SYNC);
    win->epoch.fenced = false;
    OPAL_PUBLISH(win->epoch.locked_all, true);
    return win->core.osc->lock(&win->core, OMPI_OSC_ALL_RANKS, MPI_LOCK_SHARED, assertions);
}

int ompi_epoch_unlock_all(MPI_Win win)
{
    if (!OPAL_OBSERVE(win->epoch.locked_all))
        return refuse(win, MPI_ERR_RMA_SYNC, "MPI_Win_lock_all has not been called");
    int rc = win->core.osc->unlock(&win->core, OMPI_OSC_ALL_RANKS);
    close_views(win);
    OPAL_PUBLISH(win->epoch.locked_all, false);
    ompi_progress_if_due(OMPI_POLL_WEIGHT);
    return rc;
}

int ompi_epoch_refuse_flush(MPI_Win win, int rank)
{
    if (rank == OMPI_OSC_ALL_RANKS)
        return refuse(win, MPI_ERR_RMA_SYNC, "no lock is held; call MPI_Win_lock or MPI_Win_lock_all first");
    return refuse_without_lock(win, rank);
}

void ompi_epoch_sync(MPI_Win win)
{
    ompi_progress_if_due(OMPI_POLL_WEIGHT);
    if (win->core.osc->sync)
        win->core.osc->sync(&win->core);
    opal_full_fence();
}
