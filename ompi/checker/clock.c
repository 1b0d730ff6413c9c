#include "ompi/checker/clock.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>
#include <string.h>

size_t check_strand_count, check_clock_width;

static struct check_strand *strands;
static int per_rank, begun, last_begun;
static bool merged;
static struct check_clock *within_rank, *completions;
static OPAL_THREAD_LOCAL struct check_strand *current;

struct check_clock *check_clock_new(void)
{
    struct check_clock *clock = opal_calloc(1, sizeof *clock + check_clock_width * sizeof(uint64_t));
    clock->references = 1;
    return clock;
}

void check_clock_drop(struct check_clock *clock)
{
    if (clock && --clock->references == 0)
        free(clock);
}

void check_clocks_init(int strands_per_rank)
{
    per_rank = strands_per_rank;
    check_strand_count = (size_t)opal_job.size * per_rank;
    check_clock_width = 2 * check_strand_count;
    within_rank = check_clock_new();
    completions = check_clock_new();
    strands = opal_calloc(per_rank, sizeof *strands);
    for (int i = 0; i < per_rank; i++)
        strands[i].now = (struct check_moment){check_clock_new(), 1, opal_job.rank * per_rank + i};
    strands[0].in_use = true;
}

struct check_strand *check_current_strand(void)
{
    return current && !merged ? current : strands;
}

int check_rank_of_strand(uint32_t number)
{
    return (int)(number / per_rank);
}

struct check_strand *check_own_strand(uint32_t number)
{
    return check_rank_of_strand(number) == opal_job.rank ? &strands[merged ? 0 : number % per_rank] : NULL;
}

struct check_moment check_now(const struct check_strand *strand)
{
    strand->now.clock->references++;
    return strand->now;
}

static void changed(struct check_strand *strand)
{
    OPAL_PUBLISH(strand->version, OPAL_OBSERVE(strand->version) + 1);
}

uint64_t check_tick(struct check_strand *strand)
{
    changed(strand);
    return ++strand->now.tick;
}

void check_release(struct check_strand *strand, uint64_t *ticks, bool arrived)
{
    memcpy(ticks, strand->now.clock->ticks, check_clock_width * sizeof *ticks);
    ticks[strand->now.strand] = strand->now.tick;
    if (arrived)
        ticks[check_strand_count + strand->now.strand] = strand->now.tick;
    check_tick(strand);
}

static bool has_news(const struct check_strand *strand, const uint64_t *ticks, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (ticks[i] > strand->now.clock->ticks[i] && i != strand->now.strand)
            return true;
    return false;
}

bool check_knows(const struct check_strand *strand, const uint64_t *ticks)
{
    return !has_news(strand, ticks, check_strand_count);
}

static void raise_to(struct check_clock *clock, const uint64_t *ticks)
{
    for (size_t i = 0; i < check_clock_width; i++)
        clock->ticks[i] = OPAL_MAX(clock->ticks[i], ticks[i]);
}

void check_join(struct check_strand *strand, const uint64_t *ticks)
{
    if (!has_news(strand, ticks, check_clock_width))
        return;
    struct check_clock *old = strand->now.clock;
    if (old->references > 1) {
        strand->now.clock = check_clock_new();
        raise_to(strand->now.clock, old->ticks);
        old->references--;
    }
    raise_to(strand->now.clock, ticks);
    changed(strand);
}

static void release_to(struct check_clock *clock, struct check_strand *strand)
{
    raise_to(clock, strand->now.clock->ticks);
    clock->ticks[strand->now.strand] = strand->now.tick;
    check_tick(strand);
}

void check_release_completions(void)
{
    if (check_strands_are_parallel())
        release_to(completions, check_current_strand());
}

void check_join_completions(void)
{
    if (check_strands_are_parallel())
        check_join(check_current_strand(), completions->ticks);
}

void check_release_within_rank(void)
{
    release_to(within_rank, check_current_strand());
}

void check_join_within_rank(void)
{
    check_join(check_current_strand(), within_rank->ticks);
}

/* A strand that is used again is ordered after its earlier use, so the one unused longest goes first.
 * With none free the thread keeps the strand it has. */
struct check_strand *check_strand_begin(const struct check_clock *from)
{
    struct check_strand *previous = check_current_strand();
    for (int tries = 0; tries < per_rank; tries++) {
        last_begun = (last_begun + 1) % per_rank;
        if (!strands[last_begun].in_use) {
            current = &strands[last_begun];
            current->in_use = true;
            break;
        }
    }
    begun++;
    check_join(check_current_strand(), from->ticks);
    return previous;
}

void check_strand_end(struct check_strand *previous)
{
    check_release_within_rank();
    if (current && current != previous && current != strands)
        current->in_use = false;
    current = previous;
    begun--;
}

void check_merge_strands(void)
{
    for (int i = 0; i < per_rank; i++)
        release_to(within_rank, &strands[i]);
    merged = true;
    check_join_within_rank();
}

bool check_strands_are_parallel(void)
{
    return begun && !merged && per_rank > 1;
}
