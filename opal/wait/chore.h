/* Chores: housekeeping that the application's threads do now and then while they drive progress.
 * A rank that sleeps or computes does none, so nothing may wait for one. A chore runs under the lock of any
 * one VCI, and takes the mutex of its own module. */
#pragma once

#include "opal/base/compiler.h"

struct opal_chore {
    uint64_t (*run)(void); /* returns the nanoseconds until it is due again, or 0 if it is over */
    uint64_t due_ns;       /* 0 unless it is scheduled */
    struct opal_chore *next;
};

/* Makes it due in that time, unless it is due sooner. */
void opal_chore_schedule(struct opal_chore *chore, uint64_t rest_ns);

void opal_chores_run_if_due(void);
