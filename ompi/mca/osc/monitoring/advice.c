/* Advice. Each rule names the figures that set it off, and is silent when they are too few to matter. */
#include "ompi/mca/osc/monitoring/profile.h"
#include "opal/pm/pm.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MANY_OPERATIONS 1000
#define MANY_WINDOWS 100
#define SMALL_BYTES 512
#define LONG_WAIT_NS 10000000
#define LONG_WAIT_PERCENT 20

struct subject {
    const struct profile *profile;
    const struct profile_window *window;
    const struct profile_counts *counts;
    struct profile_traffic traffic;
    struct profile_listener *listener;
};

OPAL_PRINTF(3, 4) static void give(const struct subject *subject, const char *topic, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    subject->listener->give(subject->listener, topic, text);
}

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)whole;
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

static void advise_on_memory(const struct subject *subject)
{
    struct profile_traffic unmapped = subject->counts->unmapped;
    int flavor = subject->window->total.flavor;
    /* A dynamic window's targets never show as mapped, so there the routes decide. */
    bool dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
    const uint64_t *routes = subject->counts->bytes_by_route;
    if (many_and_small(unmapped) && (flavor == MPI_WIN_FLAVOR_CREATE || dynamic) &&
        routes[PROFILE_SHM] + routes[PROFILE_CROSS_MEMORY] >= unmapped.bytes / 2)
        give(
            subject, "memory",
            "%" PRIu64 " operations of %" PRIu64 " bytes on average went to memory on the same node that the "
            "origin cannot map. Take the memory from MPI_Alloc_mem%s, and they become loads and stores.",
            unmapped.operations, unmapped.bytes / unmapped.operations, dynamic ? "" : " or MPI_Win_allocate");
}

static void advise_on_component(const struct subject *subject)
{
    const char *component = subject->window->total.component;
    if (opal_job.local_size == opal_job.size && strcmp(component, "sm") != 0 && !mostly_mapped(subject) &&
        subject->traffic.operations >= MANY_OPERATIONS)
        give(subject, "component",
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
        give(subject, "flushes",
             "%" PRIu64 " flushes and unlocks completed %" PRIu64 " operations, so most waited for their "
             "target alone. Where results are not needed at once, issue several and complete them together.",
             completions, subject->traffic.operations);
    else if (counts->unmapped.operations < subject->traffic.operations / 2)
        give(subject, "sizes",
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
            give(subject, "hot target",
                 "Rank %" PRId64
                 " is the target of %.0f%% of the operations. If several origins queue for it, "
                 "spread that data over more ranks.",
                 cell->target, percent(cell->traffic.operations, subject->traffic.operations));
}

struct spread {
    uint64_t least_ns, most_ns;
    int least, most; /* ranks */
};

static struct spread spread_of(const struct profile_window *window, enum profile_call one,
                               enum profile_call other)
{
    struct spread spread = {.least_ns = UINT64_MAX};
    for (const struct profile_record *row = window->by_rank; row < window->by_rank + window->ranks; row++) {
        uint64_t ns = row->counts.by_call[one].ns + row->counts.by_call[other].ns;
        if (ns < spread.least_ns) {
            spread.least_ns = ns;
            spread.least = row->rank;
        }
        if (ns > spread.most_ns) {
            spread.most_ns = ns;
            spread.most = row->rank;
        }
    }
    return spread;
}

static void advise_on_waits(const struct subject *subject)
{
    uint64_t run_ns = subject->profile->run_ns;
    struct spread locks = spread_of(subject->window, PROFILE_LOCK, PROFILE_LOCK_ALL);
    if (is_long(subject, locks.most_ns))
        give(subject, "locks",
             "Rank %d spent %.0f%% of the run taking locks. Hold exclusive locks for less time, or use "
             "accumulates under MPI_Win_lock_all.",
             locks.most, percent(locks.most_ns, run_ns));
    /* Posting takes no time, so it adds nothing to the fences. */
    struct spread fences = spread_of(subject->window, PROFILE_FENCE, PROFILE_POST);
    if (is_long(subject, fences.most_ns - fences.least_ns))
        give(
            subject, "imbalance",
            "Rank %d waited in fences for %.0f%% of the run and rank %d for %.0f%%, so rank %d tends to come "
            "last. Even out the work, or synchronize only neighbours with MPI_Win_post and MPI_Win_start.",
            fences.most, percent(fences.most_ns, run_ns), fences.least, percent(fences.least_ns, run_ns),
            fences.least);
}

void profile_advise(const struct profile *profile, const struct profile_window *window,
                    struct profile_listener *listener)
{
    const struct profile_counts *counts = &window->total.counts;
    struct subject subject = {profile, window, counts, profile_traffic_of(counts), listener};
    advise_on_memory(&subject);
    advise_on_component(&subject);
    advise_on_batching(&subject);
    advise_on_hot_target(&subject);
    advise_on_waits(&subject);
    if (window->windows >= MANY_WINDOWS)
        give(&subject, "windows",
             "%" PRIu64
             " windows were made, each by a collective call. Keep one and reuse it, or attach memory "
             "to a dynamic window.",
             window->windows);
}
