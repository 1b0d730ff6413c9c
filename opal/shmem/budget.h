/* How much memory there really is. The segment is sparse, so a block larger than the machine or the
 * cgroup allows would fail only when touched, with a signal. Any lock will do for callers. */
#pragma once

#include "opal/base/compiler.h"

/* Bytes that this process could still touch. Looking takes a few hundred microseconds. */
uint64_t opal_budget_room(void);
/* Ends a message that refuses some bytes: "4096 are available", or why that is not known. */
const char *opal_budget_describe(void);

/* Whether `bytes` more would fit now. Small amounts are checked only once they add up. */
bool opal_budget_allows(size_t bytes);

/* The same, beside what the node's other ranks are promised now. On success the bytes stay promised until
 * opal_budget_end_promise, so that the last rank to ask for its part of a window sees the sum. */
bool opal_budget_promise(size_t bytes);
void opal_budget_end_promise(size_t bytes);
