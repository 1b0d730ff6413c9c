/* The program's own loads and stores. Each thread gathers those of one instruction into a strided run,
 * without a lock, for as long as its clock stands still. */
#include "ompi/checker/hooks.h"
#include "ompi/checker/window.h"
#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/wait/vci.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#define RUNS 64

struct run {
    const void *instruction;
    struct check_shape shape;
    struct check_moment began;
    uint64_t version;
    bool writes;
};

struct thread_runs {
    uint64_t in_use;
    struct check_strand *strand;
    struct run runs[RUNS];
};

struct region {
    uint64_t low, high;
    size_t references;
};

bool check_instrumented;
static _Atomic bool watching;
static void *exposed; /* a tree of the struct regions of our windows */
static pthread_key_t thread_end;
static OPAL_THREAD_LOCAL struct thread_runs *own;

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

/* A region that overlaps another adds nothing, so some of its accesses are not kept. */
void check_watch_region(const void *base, size_t bytes)
{
    if (!bytes)
        return;
    struct region *region = opal_malloc(sizeof *region);
    *region = (struct region){(uintptr_t)base, (uintptr_t)base + bytes, 0};
    struct region **found = tsearch(region, &exposed, compare_regions);
    if (found)
        (*found)->references++;
    if (!found || *found != region)
        free(region);
}

void check_unwatch_region(const void *base)
{
    struct region **found =
        tfind(&(struct region){(uintptr_t)base, (uintptr_t)base + 1, 0}, &exposed, compare_regions);
    struct region *region = found ? *found : NULL;
    if (region && --region->references == 0) {
        tdelete(region, &exposed, compare_regions);
        free(region);
    }
}

bool check_is_exposed(const struct check_shape *shape)
{
    return tfind(&(struct region){shape->low, check_shape_high(shape), 0}, &exposed, compare_regions);
}

/* Tells the other ranks whose mapped windows the access touches. */
static void tell_owners(const struct check_access *access)
{
    uint64_t low = access->shape.low, high = check_shape_high(&access->shape);

    for (int id = 0; id < opal_handles_end(&check_windows); id++) {
        const struct check_window *checked = opal_handles_get(&check_windows, id);
        for (int rank = 0; checked && check_window_of(checked->window) && rank < checked->window->size;
             rank++) {
            const struct ompi_osc_view *target = &ompi_osc_peek(checked->window, rank)->view;
            uint64_t base = (uintptr_t)target->base;
            if (high <= base || low >= base + target->mapped_bytes)
                continue;

            /* A run may pass from one rank's part into the next, but into no other memory of theirs. */
            if (rank != checked->window->rank &&
                (checked->window->flavor == MPI_WIN_FLAVOR_SHARED || low >= base)) {
                struct check_access theirs = *access;
                theirs.shape.low += checked->peers[rank].base + target->first - base;
                check_tell(checked, rank, &theirs);
            }
        }
    }
}

static void submit(unsigned index)
{
    const struct run *run = &own->runs[index];
    own->in_use &= ~(UINT64_C(1) << index);
    struct check_access access = {.shape = run->shape,
                                  .role = run->writes ? CHECK_STORE : CHECK_LOAD,
                                  .began = run->began,
                                  .ended = {run->began.tick, CHECK_NEVER, run->began.strand},
                                  .site = check_site_at(run->instruction, run->writes ? "store" : "load")};
    tell_owners(&access);
    /* Other memory matters later only if another strand may yet make it an operation's buffer. */
    check_history_add(&access, check_is_exposed(&access.shape) || check_strands_are_parallel());
}

void check_submit_accesses(void)
{
    while (own && own->in_use)
        submit(__builtin_ctzll(own->in_use));
}

/* False, without a lock, if there is nothing to do. A user's function may be running inside MPI. */
static bool enter(opal_locks *before)
{
    if (!OPAL_OBSERVE(watching))
        return false;
    *before = opal_enter_more(OPAL_ALL_LOCKS);
    return true;
}

static void end_thread(void *runs)
{
    opal_locks before;
    if (enter(&before)) {
        check_submit_accesses();
        opal_leave_more(before);
    }
    free(runs);
    own = NULL;
}

void check_watch_accesses(bool on)
{
    if (on && check_instrumented) {
        /* Threads that make no MPI call still come here. */
        opal_make_locks_real(true);
        pthread_key_create(&thread_end, end_thread);
        opal_keep_loaded((void *)end_thread);
    }
    OPAL_PUBLISH(watching, on && check_instrumented);
}

void oriel_check_instrumented(void)
{
    check_instrumented = true;
}

static bool extend(struct check_shape *shape, uint64_t low, uint64_t bytes)
{
    uint64_t last_row = shape->low + (shape->rows - 1) * shape->stride;
    if (low >= last_row && low + bytes <= last_row + shape->length)
        return true;
    if (shape->rows == 1 && low == shape->low + shape->length) {
        shape->length += bytes;
        return true;
    }
    if (bytes != shape->length || low < last_row + bytes ||
        (shape->rows == 1 ? low - last_row > 1 << 16 : low - last_row != shape->stride))
        return false;
    shape->stride = low - last_row;
    shape->rows++;
    return true;
}

void oriel_check_access(const void *address, size_t bytes, bool writes, const void *return_address)
{
    unsigned index = ((uintptr_t)return_address * UINT64_C(0x9e3779b97f4a7c15) >> 32 ^ writes) % RUNS;
    if (own && own->in_use >> index & 1) {
        struct run *run = &own->runs[index];
        if (run->instruction == return_address && run->writes == writes &&
            run->version == OPAL_OBSERVE(own->strand->version) &&
            extend(&run->shape, (uintptr_t)address, bytes))
            return;
    }
    opal_locks before;
    if (!bytes || !enter(&before))
        return;
    if (!own) {
        own = opal_calloc(1, sizeof *own);
        pthread_setspecific(thread_end, own);
    }
    if (own->strand != check_current_strand())
        check_submit_accesses();
    if (own->in_use >> index & 1)
        submit(index);
    own->strand = check_current_strand();
    own->runs[index] = (struct run){return_address,
                                    {(uintptr_t)address, bytes, 1, 0},
                                    check_now(own->strand),
                                    OPAL_OBSERVE(own->strand->version),
                                    writes};
    own->in_use |= UINT64_C(1) << index;
    opal_leave_more(before);
}

/* Each of these runs its statement with this thread's accesses submitted. */
#define WHILE_WATCHING(statement)                                                                            \
    opal_locks before;                                                                                       \
    if (enter(&before)) {                                                                                    \
        check_submit_accesses();                                                                             \
        statement;                                                                                           \
        opal_leave_more(before);                                                                             \
    }

void oriel_check_forget(uintptr_t low, uintptr_t high)
{
    WHILE_WATCHING(if (check_strands_are_parallel()) check_history_forget(low, high))
}

void *oriel_check_fork(void)
{
    struct check_clock *fork = NULL;
    WHILE_WATCHING(check_release(check_current_strand(), (fork = check_clock_new())->ticks, false))
    return fork;
}

void oriel_check_drop_fork(void *fork)
{
    check_clock_drop(fork);
}

void *oriel_check_begin_strand(void *fork)
{
    struct check_strand *previous = NULL;
    WHILE_WATCHING(previous = fork ? check_strand_begin(fork) : NULL)
    return previous;
}

void oriel_check_end_strand(void *previous)
{
    WHILE_WATCHING(if (previous) check_strand_end(previous))
}

void oriel_check_release(void)
{
    WHILE_WATCHING(check_release_within_rank())
}

void oriel_check_acquire(void)
{
    WHILE_WATCHING(check_join_within_rank())
}

void oriel_check_merge_strands(void)
{
    WHILE_WATCHING(check_merge_strands())
}
