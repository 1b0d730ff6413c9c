/* Choosing between two ways of moving bytes by timing them. Which is quicker changes as processes and virtual
 * CPUs move between cores, so now and then the slower is tried again. */
#pragma once

#include "opal/base/compiler.h"

/* Starts as zeroes. */
struct opal_timed_choice {
    float cost[2]; /* nanoseconds a byte, by way; 0 until measured */
    unsigned uses;
};

/* The way to take next, 0 or 1. Way 0 is kept while it costs less than `allowance` times way 1.
 * The slower is tried once in `period` uses, a power of two of at least 128. */
int opal_timed_choice_next(struct opal_timed_choice *choice, float allowance, unsigned period);
void opal_timed_choice_record(struct opal_timed_choice *choice, int way, size_t bytes, uint64_t nanoseconds);
