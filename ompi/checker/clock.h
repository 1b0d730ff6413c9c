/* Vector clocks over strands. A strand is a rank, or under mpicc --check one of its OpenMP threads,
 * tasks or sections.
 *
 * A clock has two halves. The first says how far each strand's work is known to have gone. The second
 * says how far its atomics and its post-start-complete-wait operations are known to have arrived,
 * which their origin does not know by itself. Callers hold the lock of VCI 0. */
#pragma once

#include "opal/base/compiler.h"

#define CHECK_NEVER UINT64_MAX

/* Immutable while shared. */
struct check_clock {
    size_t references;
    uint64_t ticks[];
};

/* A point in a strand. `tick` stands in for the clock's own entry, so most points share a clock. */
struct check_moment {
    struct check_clock *clock;
    uint64_t tick;
    uint32_t strand;
};

struct check_strand {
    struct check_moment now;
    _Atomic uint64_t version; /* changes whenever `now` does */
    bool in_use;
};

/* The job's strands, and twice that. */
extern OPAL_HIDDEN size_t check_strand_count, check_clock_width;

void check_clocks_init(int strands_per_rank);
struct check_strand *check_current_strand(void);
/* NULL unless it is one of ours. */
struct check_strand *check_own_strand(uint32_t number);
int check_rank_of_strand(uint32_t number);

struct check_clock *check_clock_new(void);
void check_clock_drop(struct check_clock *clock);

/* The strand's present moment, with a reference to its clock. */
struct check_moment check_now(const struct check_strand *strand);
/* Returns the new tick. */
uint64_t check_tick(struct check_strand *strand);
/* Writes out what the strand has done, which then stays apart from what it does next. With `arrived`,
 * whoever joins this clock also learns that the strand's operations so far have arrived. */
void check_release(struct check_strand *strand, uint64_t *ticks, bool arrived);
void check_join(struct check_strand *strand, const uint64_t *ticks);
/* Whether the strand knows of all the work in `ticks`. */
bool check_knows(const struct check_strand *strand, const uint64_t *ticks);

static inline uint64_t check_seen_at(const struct check_moment *moment, uint32_t strand)
{
    return strand == moment->strand ? moment->tick : moment->clock->ticks[strand];
}

/* Within a rank. A strand that begins starts from `from`; all other order passes through one clock. */
struct check_strand *check_strand_begin(const struct check_clock *from);
void check_strand_end(struct check_strand *previous);
void check_release_within_rank(void);
void check_join_within_rank(void);
/* A synchronization may find that another strand has completed its operations, so each follows the last. */
void check_release_completions(void);
void check_join_completions(void);
/* From now on the rank is one strand, because its threads synchronize in a way that we do not follow. */
void check_merge_strands(void);
bool check_strands_are_parallel(void);
