/* What a window's waits are for, in a status query's words. Ranks are those of MPI_COMM_WORLD.
 *
 * Each rank's `targets` lie in the node's segment, so a waiter learns who holds its lock even from a rank
 * that computes or is stopped, and taking a lock records nothing more than it needs itself. */
#include "ompi/mca/osc/base/channel.h"
#include "opal/base/fatal.h"
#include "opal/wait/status_query.h"

#include <stdlib.h>
#include <unistd.h>

/* What `owner` has noted about `rank`; all zeroes if it is on another node. */
static struct ompi_osc_target view_of(const struct osc_module *module, int owner, int rank)
{
    struct ompi_osc_target view = {0};
    off_t offset = (off_t)(module->peers[owner].targets_offset + rank * sizeof view);
    if (!osc_proc_of(module, owner) || pread(opal_job.segment_fd, &view, sizeof view, offset) != sizeof view)
        return (struct ompi_osc_target){0};
    return view;
}

/* Writes the ranks of the window that pass `test`, between two phrases. Nothing if there are none. */
static void write_those(FILE *text, const char *before, const char *after, const struct osc_awaited *awaited,
                        bool (*test)(const struct osc_awaited *awaited, int rank))
{
    const struct ompi_osc_window *window = awaited->module->window;
    int *ranks = opal_malloc(window->size * sizeof *ranks), count = 0;
    for (int rank = 0; rank < window->size; rank++)
        if (test(awaited, rank))
            ranks[count++] = osc_world_rank(window, rank);
    if (count) {
        fputs(before, text);
        opal_write_ranks(text, ranks, count);
        fputs(after, text);
    }
    free(ranks);
}

/* A far origin counts a deferred lock as held, so only the target knows. */
static bool holds_lock(const struct osc_awaited *awaited, int rank)
{
    struct ompi_osc_target view = view_of(awaited->module, rank, awaited->rank);
    return view.lock_word ? view.lock_held : view_of(awaited->module, awaited->rank, rank).lock_granted;
}

void osc_explain_lock(FILE *text, const void *subject)
{
    const struct osc_awaited *awaited = subject;
    const struct ompi_osc_window *window = awaited->module->window;
    fprintf(text, " for rank %d's lock", osc_world_rank(window, awaited->rank));
    ompi_comm_explain(text, window->comm);
    write_those(text, ", held by ", "", awaited, holds_lock);
}

void osc_explain_post(FILE *text, const void *subject)
{
    const struct osc_awaited *awaited = subject;
    fprintf(text, " for rank %d to call MPI_Win_post",
            osc_world_rank(awaited->module->window, awaited->rank));
    ompi_comm_explain(text, awaited->module->window->comm);
}

static bool owes_complete(const struct osc_awaited *awaited, int rank)
{
    const struct ompi_osc_window *window = awaited->module->window;
    return osc_proc_of(awaited->module, rank) &&
           window->targets[rank].posts != view_of(awaited->module, rank, window->rank).completes;
}

void osc_explain_completes(FILE *text, const void *module)
{
    struct osc_awaited awaited = {.module = module};
    write_those(text, " for ", " to call MPI_Win_complete", &awaited, owes_complete);
    ompi_comm_explain(text, awaited.module->window->comm);
}

static bool owes_fence(const struct osc_awaited *awaited, int rank)
{
    return OPAL_OBSERVE(awaited->module->peers[rank].control->fences) <
           OPAL_OBSERVE(awaited->module->control->fences);
}

void osc_explain_fence(FILE *text, const void *module)
{
    struct osc_awaited awaited = {.module = module};
    write_those(text, " for ", "", &awaited, owes_fence);
    ompi_comm_explain(text, awaited.module->window->comm);
}

void ompi_osc_explain(FILE *text)
{
    const struct osc_channel *unanswered = NULL;
    for (int id = 0; id < osc_modules.capacity; id++) {
        const struct osc_module *module = osc_modules.objects[id];
        for (int rank = 0; module && rank < module->window->size; rank++) {
            const struct osc_channel *channel = module->peers[rank].channel;
            if (channel && osc_channel_awaits_lock(channel)) {
                osc_explain_lock(text, &(struct osc_awaited){module, rank});
                return;
            }
            if (channel && channel->replies_seen < channel->replies_asked)
                unanswered = channel;
        }
    }
    if (unanswered) {
        fprintf(text, " for rank %d to answer", unanswered->endpoint->rank);
        ompi_comm_explain(text, unanswered->module->window->comm);
    }
}
