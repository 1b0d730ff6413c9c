/* The profiler's vtable: it counts each call, times those that can wait, and passes them on. */
#include "ompi/info/info.h"
#include "ompi/mca/osc/monitoring/monitoring.h"
#include "ompi/mca/osc/monitoring/profile.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

#include <stdlib.h>
#include <sys/queue.h>

struct monitor {
    const struct ompi_osc *inner;
    struct ompi_osc_window *window;
    struct profile_record record;
    bool on_its_own;
    TAILQ_ENTRY(monitor) link;
    struct profile_traffic by_target[];
};

static TAILQ_HEAD(, monitor) open_windows = TAILQ_HEAD_INITIALIZER(open_windows);

static const struct ompi_osc *inner(const struct ompi_osc_window *window)
{
    return ((const struct monitor *)window->monitoring)->inner;
}

static enum profile_operation operation_of(const struct ompi_rma *rma)
{
    if (rma->action == OMPI_RMA_ACCUMULATE)
        return rma->result.type ? PROFILE_FETCH_AND_ACCUMULATE : PROFILE_ACCUMULATE;
    return rma->action == OMPI_RMA_PUT   ? PROFILE_PUT
           : rma->action == OMPI_RMA_GET ? PROFILE_GET
                                         : PROFILE_COMPARE_AND_SWAP;
}

static int size_class(uint64_t bytes)
{
    int bits = 64 - __builtin_clzll((bytes - 1) | 7);
    return OPAL_MIN((bits - 2) / 2, PROFILE_SIZE_CLASSES - 1);
}

static int transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct monitor *monitor = window->monitoring;
    int rc = monitor->inner->transfer(window, rma);
    if (rc != MPI_SUCCESS)
        return rc;
    /* The second part of a fetch that came in two is no operation of its own. */
    bool first_part = !rma->skip;
    struct profile_traffic *of_kind = &monitor->record.counts.by_operation[operation_of(rma)];
    of_kind->operations += first_part;
    of_kind->bytes += rma->bytes;
    monitor->by_target[rma->rank].operations += first_part;
    monitor->by_target[rma->rank].bytes += rma->bytes;
    monitor->record.counts.by_size[size_class(rma->bytes)] += first_part;
    return MPI_SUCCESS;
}

/* Passes `result` through. `began_ns` is 0 for a call that cannot wait. */
static int count(struct ompi_osc_window *window, enum profile_call call, uint64_t began_ns, int result)
{
    struct profile_counts *counts = &((struct monitor *)window->monitoring)->record.counts;
    counts->by_call[call].calls++;
    if (began_ns)
        counts->by_call[call].ns += opal_now_ns() - began_ns;
    return result;
}

/* Reading the clock would cost more than completing loads and stores does. */
static uint64_t now_if_queued(const struct ompi_osc_window *window, int rank)
{
    bool queued = rank == OMPI_OSC_ALL_RANKS ? OPAL_OBSERVE(window->busy_peers)
                                             : OPAL_OBSERVE(ompi_osc_peek(window, rank)->busy);
    return queued ? opal_now_ns() : 0;
}

static int fence(struct ompi_osc_window *window, int assertions)
{
    uint64_t began = opal_now_ns();
    return count(window, PROFILE_FENCE, began, inner(window)->fence(window, assertions));
}

static int post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions)
{
    return count(window, PROFILE_POST, 0, inner(window)->post(window, origins, assertions));
}

static int start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions)
{
    uint64_t began = opal_now_ns();
    return count(window, PROFILE_START, began, inner(window)->start(window, targets, assertions));
}

static int complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets)
{
    uint64_t began = now_if_queued(window, OMPI_OSC_ALL_RANKS);
    return count(window, PROFILE_COMPLETE, began, inner(window)->complete(window, targets));
}

static bool wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block)
{
    uint64_t began = block ? opal_now_ns() : 0;
    return count(window, block ? PROFILE_WAIT : PROFILE_TEST, began,
                 inner(window)->wait(window, origins, block));
}

static int lock(struct ompi_osc_window *window, int rank, int type, int assertions)
{
    uint64_t began = opal_now_ns();
    return count(window, rank == OMPI_OSC_ALL_RANKS ? PROFILE_LOCK_ALL : PROFILE_LOCK, began,
                 inner(window)->lock(window, rank, type, assertions));
}

static int unlock(struct ompi_osc_window *window, int rank)
{
    bool near = rank != OMPI_OSC_ALL_RANKS && ompi_osc_peek(window, rank)->lock_word;
    uint64_t began = near ? now_if_queued(window, rank) : opal_now_ns();
    return count(window, rank == OMPI_OSC_ALL_RANKS ? PROFILE_UNLOCK_ALL : PROFILE_UNLOCK, began,
                 inner(window)->unlock(window, rank));
}

static int flush(struct ompi_osc_window *window, int rank, bool only_locally)
{
    static const enum profile_call calls[2][2] = {{PROFILE_FLUSH, PROFILE_FLUSH_ALL},
                                                  {PROFILE_FLUSH_LOCAL, PROFILE_FLUSH_LOCAL_ALL}};
    uint64_t began = now_if_queued(window, rank);
    return count(window, calls[only_locally][rank == OMPI_OSC_ALL_RANKS], began,
                 inner(window)->flush(window, rank, only_locally));
}

static void sync_memory(struct ompi_osc_window *window)
{
    /* A counted poll is slower, and the rank that it waits for may need this core. */
    if (opal_job.oversubscribed)
        opal_progress_politely();
    if (inner(window)->sync)
        inner(window)->sync(window);
    count(window, PROFILE_SYNC, 0, MPI_SUCCESS);
}

static void refused(struct ompi_osc_window *window)
{
    if (inner(window)->refused)
        inner(window)->refused(window);
}

static int attach(struct ompi_osc_window *window, void *base, size_t bytes)
{
    return inner(window)->attach(window, base, bytes);
}

static int detach(struct ompi_osc_window *window, const void *base)
{
    return inner(window)->detach(window, base);
}

static void describe(struct ompi_osc_window *window, MPI_Info info)
{
    inner(window)->describe(window, info);
}

/* What no other route carried went by loads and stores. */
static void note_routes(struct monitor *monitor)
{
    struct profile_counts *counts = &monitor->record.counts;
    uint64_t left = profile_traffic_of(counts).bytes;
    MPI_Info info = ompi_info_new();
    describe(monitor->window, info);
    for (int route = PROFILE_MAPPED + 1; route < PROFILE_ROUTES; route++) {
        char key[MPI_MAX_INFO_KEY];
        snprintf(key, sizeof key, "oriel_bytes_%s", profile_route_names[route]);
        counts->bytes_by_route[route] = strtoull(ompi_info_get(info, key) ?: "0", NULL, 10);
        left -= OPAL_MIN(left, counts->bytes_by_route[route]);
    }
    counts->bytes_by_route[PROFILE_MAPPED] = left;
    ompi_info_free(info);
}

/* Takes down what the component knows, while it is still there. */
static void finish_record(struct monitor *monitor)
{
    const struct ompi_osc_window *window = monitor->window;
    struct profile_record *record = &monitor->record;
    snprintf(record->name, sizeof record->name, "%s", window->name);
    snprintf(record->component, sizeof record->component, "%s", window->component);
    note_routes(monitor);
    record->cells = opal_malloc(window->size * sizeof *record->cells);
    for (int rank = 0; rank < window->size; rank++) {
        struct profile_traffic traffic = monitor->by_target[rank];
        if (traffic.operations)
            record->cells[record->cell_count++] =
                (struct profile_cell){ompi_group_world_rank(window->comm->group, rank), traffic};
        if (ompi_osc_peek(window, rank)->lock_word && !ompi_osc_peek(window, rank)->view.mapped_bytes &&
            rank != window->rank) {
            record->counts.unmapped.operations += traffic.operations;
            record->counts.unmapped.bytes += traffic.bytes;
        }
    }
}

static void file_and_forget(struct monitor *monitor)
{
    profile_file(&monitor->record, monitor->on_its_own);
    TAILQ_REMOVE(&open_windows, monitor, link);
    monitor->window->osc = monitor->inner;
    monitor->window->monitoring = NULL;
    free(monitor);
}

static void free_window(struct ompi_osc_window *window)
{
    finish_record(window->monitoring);
    uint64_t began = opal_now_ns();
    inner(window)->free(window);
    count(window, PROFILE_FREE, began, MPI_SUCCESS);
    file_and_forget(window->monitoring);
}

void profile_file_open_windows(void)
{
    for (struct monitor *monitor = TAILQ_FIRST(&open_windows), *next; monitor; monitor = next) {
        next = TAILQ_NEXT(monitor, link);
        finish_record(monitor);
        file_and_forget(monitor);
    }
}

static const struct ompi_osc vtable = {
    .transfer = transfer,
    .fence = fence,
    .post = post,
    .start = start,
    .complete = complete,
    .wait = wait,
    .lock = lock,
    .unlock = unlock,
    .flush = flush,
    .sync = sync_memory,
    .refused = refused,
    .attach = attach,
    .detach = detach,
    .describe = describe,
    .free = free_window,
};

void osc_monitoring_wrap(struct ompi_osc_window *window)
{
    struct monitor *monitor = opal_calloc(1, sizeof *monitor + window->size * sizeof *monitor->by_target);
    monitor->inner = window->osc;
    monitor->window = window;
    monitor->record.key = profile_key_for(window, &monitor->on_its_own);
    monitor->record.flavor = window->flavor;
    monitor->record.counts.windows = 1;
    TAILQ_INSERT_TAIL(&open_windows, monitor, link);
    window->monitoring = monitor;
    window->osc = &vtable;
    window->direct_size = 0;
}
