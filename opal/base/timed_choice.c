#include "opal/base/timed_choice.h"
#include "opal/base/timing.h"

int opal_timed_choice_next(struct opal_timed_choice *choice, float allowance, unsigned period)
{
    unsigned use = choice->uses++;
    if (use < 2 * OPAL_TRIAL_USES)
        return use < OPAL_TRIAL_USES;
    /* Way 0 starts the more slowly, so an early win of its own needs no second look. */
    bool is_unsure = use < OPAL_EARLY_TRIAL_USES && choice->cost[0] >= choice->cost[1];
    bool trial = use % (is_unsure ? OPAL_EARLY_TRIAL_PERIOD : period) < OPAL_TRIAL_USES;
    return (choice->cost[0] < allowance * choice->cost[1]) == trial;
}

void opal_timed_choice_record(struct opal_timed_choice *choice, int way, size_t bytes, uint64_t nanoseconds)
{
    float *cost = &choice->cost[way], seen = (float)nanoseconds / (float)bytes;
    /* One slow use may only have been interrupted. */
    *cost = *cost > 0 ? OPAL_MIN(seen, 1.25f * *cost) : seen;
}
