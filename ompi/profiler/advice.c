/* Advice. Each rule names the figures that set it off, and the most that following it could save: the time
 * that the worst rank spent in the calls concerned. It is silent when either is too small to matter. */
#include "ompi/mca/osc/move_cost.h"
#include "ompi/profiler/profile.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/shmem/xpmem.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MANY_OPERATIONS 1000
#define MANY_WINDOWS 100
#define SMALL_BYTES 512
/* A wait earns advice only if it is both this long and this share of the run; less is noise. */
#define LONG_WAIT_NS 10000000
#define LONG_WAIT_PERCENT 5
/* Calls that average less than this cost mostly for their number, so the advice is to make fewer. */
#define BRIEF_CALL_NS 20000
#define LEAST_SAVING_PERCENT 1

/* Sets of a window's calls. */
#define OPERATING (1U << PROFILE_CALLS)
#define MAKING (2U << PROFILE_CALLS | 1U << PROFILE_FREE)
#define LOCKING (1U << PROFILE_LOCK | 1U << PROFILE_LOCK_ALL)
#define FLUSHING                                                                                             \
    (1U << PROFILE_FLUSH | 1U << PROFILE_FLUSH_ALL | 1U << PROFILE_FLUSH_LOCAL |                             \
     1U << PROFILE_FLUSH_LOCAL_ALL | 1U << PROFILE_UNLOCK | 1U << PROFILE_UNLOCK_ALL)
#define MOVING (OPERATING | FLUSHING | 1U << PROFILE_COMPLETE)

struct subject {
    struct profile *profile;
    const struct profile_window *window; /* NULL for the whole job, and then so is the rest */
    const struct profile_counts *counts;
    struct profile_traffic traffic;
};

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)whole;
}

OPAL_PRINTF(4, 5)
static void give(const struct subject *subject, const char *topic, uint64_t saves_ns, const char *format, ...)
{
    struct profile *profile = subject->profile;
    if (percent(saves_ns, profile->run_ns) < LEAST_SAVING_PERCENT)
        return;
    profile->advice = opal_realloc(profile->advice, (profile->advice_count + 1) * sizeof *profile->advice);
    struct profile_advice *advice = &profile->advice[profile->advice_count++];
    *advice = (struct profile_advice){topic, subject->window, OPAL_MIN(saves_ns, profile->run_ns), ""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(advice->text, sizeof advice->text, format, arguments);
    va_end(arguments);
}

struct spread {
    uint64_t least_ns, most_ns, sum_ns;
    int least, most; /* ranks */
};

static void add_to_spread(struct spread *spread, int rank, uint64_t ns)
{
    spread->sum_ns += ns;
    if (ns < spread->least_ns) {
        spread->least_ns = ns;
        spread->least = rank;
    }
    if (ns > spread->most_ns) {
        spread->most_ns = ns;
        spread->most = rank;
    }
}

static struct spread spread_of(const struct subject *subject, unsigned calls)
{
    const struct profile_window *window = subject->window;
    struct spread spread = {.least_ns = UINT64_MAX};
    for (const struct profile_record *row = window->by_rank; row < window->by_rank + window->ranks; row++) {
        uint64_t ns = (calls & OPERATING ? row->counts.operating_ns : 0) +
                      (calls == MAKING ? row->counts.making_ns : 0);
        for (int call = 0; call < PROFILE_CALLS; call++)
            ns += calls >> call & 1 ? row->counts.by_call[call].ns : 0;
        add_to_spread(&spread, row->rank, ns);
    }
    return spread;
}

/* Waiting for the last rank to reach a fence is no cost of the operations. */
static uint64_t moving_ns(const struct subject *subject)
{
    return spread_of(subject, MOVING).most_ns + spread_of(subject, 1U << PROFILE_FENCE).least_ns;
}

static bool many_and_small(struct profile_traffic traffic)
{
    return traffic.operations >= MANY_OPERATIONS && traffic.bytes / traffic.operations <= SMALL_BYTES;
}

static bool mostly_mapped(const struct subject *subject)
{
    return subject->counts->bytes_by_route[PROFILE_MAPPED] > subject->traffic.bytes / 4 * 3;
}

static bool is_long(const struct subject *subject, uint64_t ns)
{
    return ns >= LONG_WAIT_NS && percent(ns, subject->profile->run_ns) >= LONG_WAIT_PERCENT;
}

static const struct profile_unmoved *main_obstacle(const struct profile_record *total)
{
    static const struct profile_unmoved unknown = {.because = "it is private"};
    const struct profile_unmoved *most = &unknown;
    for (const struct profile_unmoved *each = total->unmoved; each < total->unmoved + PROFILE_REASONS; each++)
        if (each->bytes > most->bytes && strcmp(each->because, OMPI_OSC_MAPPED_BY_XPMEM) != 0)
            most = each;
    return most;
}

/* What one rank would spend on moving its share of `bytes`. An origin first loses as much again. */
static uint64_t moving_pages_ns(const struct profile_window *window, uint64_t bytes)
{
    return window->windows * ompi_osc_move_cost_ns(bytes / window->ranks / window->windows);
}

/* A sentence on how to have the program's own memory mapped, or none. */
static const char *mapping_option(bool moving_pays)
{
    if (opal_xpmem_would_serve_if_asked())
        return " So does --mca osc_sm_xpmem auto, if the program uses no fork, mprotect or userfaultfd "
               "while it exposes that memory.";
    if (moving_pays)
        return " So does --mca osc_sm_share_pages auto, if the program uses no madvise, mremap or raw "
               "clone on that memory.";
    return "";
}

static void advise_on_memory(const struct subject *subject)
{
    struct profile_traffic unmapped = subject->counts->unmapped;
    int flavor = subject->window->total.flavor;
    /* A dynamic window's targets never show as mapped, so there the routes decide. */
    bool dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
    const uint64_t *routes = subject->counts->bytes_by_route;
    uint64_t lost_ns = moving_ns(subject);
    if ((flavor != MPI_WIN_FLAVOR_CREATE && !dynamic) || !unmapped.operations ||
        routes[PROFILE_SHM] + routes[PROFILE_CROSS_MEMORY] < unmapped.bytes / 2 ||
        (unmapped.operations < MANY_OPERATIONS && !is_long(subject, lost_ns)))
        return;
    const struct profile_unmoved *obstacle = main_obstacle(&subject->window->total);
    /* Mapped memory saves a long transfer only one of its two copies. */
    uint64_t saves_ns = many_and_small(unmapped) ? lost_ns : lost_ns / 2;
    bool moving_pays = strcmp(obstacle->because, OMPI_OSC_NOT_ASKED_TO_SHARE) == 0 &&
                       saves_ns > 2 * moving_pages_ns(subject->window, obstacle->bytes);
    give(subject, "memory", saves_ns,
         "%" PRIu64 " operations of %" PRIu64 " bytes on average went to memory on the same node that the "
         "origin cannot map, because %s. Take the memory from MPI_Alloc_mem%s, and they become loads and "
         "stores.%s",
         unmapped.operations, unmapped.bytes / unmapped.operations, obstacle->because,
         dynamic ? "" : " or MPI_Win_allocate", mapping_option(moving_pays));
}

static void advise_on_component(const struct subject *subject)
{
    const char *component = subject->window->total.component;
    if (!opal_job_spans_nodes() && strcmp(component, "sm") != 0 && !mostly_mapped(subject) &&
        subject->traffic.operations >= MANY_OPERATIONS)
        give(subject, "component", moving_ns(subject),
             "All ranks share a node, but %" PRIu64 " operations went through %s. Leave the osc and btl "
             "parameters unset, and sm serves the window.",
             subject->traffic.operations, component);
}

static void advise_on_batching(const struct subject *subject)
{
    const struct profile_counts *counts = subject->counts;
    if (!many_and_small(subject->traffic) || mostly_mapped(subject))
        return;
    uint64_t completions = counts->by_call[PROFILE_FLUSH].calls + counts->by_call[PROFILE_FLUSH_ALL].calls +
                           counts->by_call[PROFILE_UNLOCK].calls;
    if (completions > subject->traffic.operations / 2)
        give(subject, "flushes", spread_of(subject, FLUSHING).most_ns,
             "%" PRIu64 " flushes and unlocks completed %" PRIu64 " operations, so most waited for their "
             "target alone. Where results are not needed at once, issue several and complete them together.",
             completions, subject->traffic.operations);
    else if (counts->unmapped.operations < subject->traffic.operations / 2)
        give(subject, "sizes", moving_ns(subject),
             "%" PRIu64 " operations carried %" PRIu64 " bytes each on average, many of them as messages. "
             "Fewer, larger ones, with a derived datatype for scattered data, cost less.",
             subject->traffic.operations, subject->traffic.bytes / subject->traffic.operations);
}

static void advise_on_hot_target(const struct subject *subject)
{
    const struct profile_record *total = &subject->window->total;
    if (subject->window->ranks < 4 || subject->traffic.operations < MANY_OPERATIONS)
        return;
    for (const struct profile_cell *cell = total->cells; cell < total->cells + total->cell_count; cell++)
        if (cell->traffic.operations > subject->traffic.operations / 5 * 3)
            give(subject, "hot target", moving_ns(subject),
                 "Rank %" PRId64
                 " is the target of %.0f%% of the operations. If several origins queue for it, "
                 "spread that data over more ranks.",
                 cell->target, percent(cell->traffic.operations, subject->traffic.operations));
}

static void advise_on_waits(const struct subject *subject)
{
    uint64_t run_ns = subject->profile->run_ns;
    struct spread locks = spread_of(subject, LOCKING);
    if (is_long(subject, locks.most_ns))
        give(subject, "locks", locks.most_ns,
             "Rank %d spent %.0f%% of the run taking locks. Hold exclusive locks for less time, or use "
             "accumulates under MPI_Win_lock_all.",
             locks.most, percent(locks.most_ns, run_ns));
    struct spread fences = spread_of(subject, 1U << PROFILE_FENCE);
    if (is_long(subject, fences.most_ns - fences.least_ns))
        give(
            subject, "imbalance", fences.sum_ns / subject->window->ranks - fences.least_ns,
            "Rank %d waited in fences for %.0f%% of the run and rank %d for %.0f%%, so rank %d tends to come "
            "last. Even out the work, or synchronize only neighbours with MPI_Win_post and MPI_Win_start.",
            fences.most, percent(fences.most_ns, run_ns), fences.least, percent(fences.least_ns, run_ns),
            fences.least);
}

static void advise_on_window(struct profile *profile, const struct profile_window *window)
{
    const struct profile_counts *counts = &window->total.counts;
    struct subject subject = {profile, window, counts, profile_traffic_of(counts)};
    advise_on_memory(&subject);
    advise_on_component(&subject);
    advise_on_batching(&subject);
    advise_on_hot_target(&subject);
    advise_on_waits(&subject);
    if (window->windows >= MANY_WINDOWS)
        give(&subject, "windows", spread_of(&subject, MAKING).most_ns,
             "%" PRIu64
             " windows were made, each by a collective call. Keep one and reuse it, or attach memory "
             "to a dynamic window.",
             window->windows);
}

/* Unless a window's fences or locks have explained it. */
static void advise_on_balance(const struct subject *job)
{
    const struct profile *profile = job->profile;
    for (int i = 0; i < profile->advice_count; i++)
        if (strcmp(profile->advice[i].topic, "imbalance") == 0 ||
            strcmp(profile->advice[i].topic, "locks") == 0)
            return;
    struct spread computing = {.least_ns = UINT64_MAX};
    for (int rank = 0; rank < opal_job.size; rank++)
        add_to_spread(&computing, rank, profile_computing_ns(&profile->ranks[rank]));
    if (is_long(job, computing.most_ns - computing.least_ns))
        give(job, "imbalance", computing.most_ns - computing.sum_ns / opal_job.size,
             "Rank %d computed for %.0f%% of the run and rank %d for %.0f%%. Even out the work.",
             computing.most, percent(computing.most_ns, profile->run_ns), computing.least,
             percent(computing.least_ns, profile->run_ns));
}

static void advise_on_site(const struct subject *job, const struct profile_site *site)
{
    static const char *const remedies[PROFILE_KINDS] = {
        [PROFILE_MESSAGES] = "Send fewer, larger messages, and wait in place of polling.",
        [PROFILE_COLLECTIVES] =
            "Combine several into one, or overlap them with work in their nonblocking form.",
        [PROFILE_FILES] = "Read and write in larger pieces, through a view and a collective call.",
        [PROFILE_OTHER] = "Keep what it returns, and use that again."};
    uint64_t calls_each = site->calls / site->ranks;
    if (remedies[site->kind] && calls_each >= MANY_OPERATIONS && site->ns / site->calls <= BRIEF_CALL_NS)
        give(job, "calls", site->most_ns,
             "%s at %s was called %" PRIu64 " times by a rank, for %.2g microseconds each. %s", site->call,
             site->location, calls_each, 1e-3 * (double)site->ns / (double)site->calls, remedies[site->kind]);
}

static int most_valuable_first(const void *left, const void *right)
{
    const struct profile_advice *a = left, *b = right;
    return (a->saves_ns < b->saves_ns) - (a->saves_ns > b->saves_ns);
}

void profile_advise(struct profile *profile)
{
    for (int i = 0; i < profile->window_count; i++)
        advise_on_window(profile, &profile->windows[i]);
    const struct subject job = {.profile = profile};
    advise_on_balance(&job);
    for (int i = 0; i < profile->site_count; i++)
        advise_on_site(&job, &profile->sites[i]);
    if (profile->advice)
        qsort(profile->advice, profile->advice_count, sizeof *profile->advice, most_valuable_first);
}
