/* Processes, as groups and endpoints name them.
 *
 * A process has a name, which is its job and its rank there, and means the same to everybody. Inside one
 * process it goes by a small index instead. The own job's ranks come first, each at its rank, so an evenly
 * spaced group of them stays a range. An index never goes on the wire unless it is known to be of the own
 * job. */
#pragma once

#include "opal/base/compiler.h"

struct opal_process_name {
    uint64_t job;
    int64_t rank;
};

/* Gives a name that is new the next index. The caller holds every lock. */
int opal_process_intern(struct opal_process_name name);
struct opal_process_name opal_process_name(int process);
/* An order on which all processes agree, as strcmp gives it. */
int opal_process_compare(int a, int b);
void opal_processes_finalize(void);
