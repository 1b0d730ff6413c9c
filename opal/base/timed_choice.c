#include "opal/base/timed_choice.h"

/* The first use of a way pays for page faults and cold caches, so a trial is two. */
#define TRIAL_USES 2
/* Early figures are the least sure, so trials come oftener at first. */
#define EARLY_USES 128
#define EARLY_PERIOD 16

int opal_timed_choice_next(struct opal_timed_choice *choice, float allowance, unsigned period)
{
    unsigned use = choice->uses++;
    if (use < 2 * TRIAL_USES)
        return use < TRIAL_USES;
    bool trial = use % (use < EARLY_USES ? EARLY_PERIOD : period) < TRIAL_USES;
    return (choice->cost[0] < allowance * choice->cost[1]) == trial;
}

void opal_timed_choice_record(struct opal_timed_choice *choice, int way, size_t bytes, uint64_t nanoseconds)
{
    float *cost = &choice->cost[way], seen = (float)nanoseconds / (float)bytes;
    /* One slow use may only have been interrupted. */
    *cost = *cost > 0 ? OPAL_MIN(seen, 1.25f * *cost) : seen;
}
