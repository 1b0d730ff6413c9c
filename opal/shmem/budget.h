/* How much memory there really is. The segment is sparse, so a block larger than the machine or the
 * cgroup allows would fail only when touched, with a signal. Callers hold the guard. */
#pragma once

#include "opal/base/compiler.h"

/* Bytes that this process could still touch. Looking takes a few hundred microseconds. */
uint64_t opal_budget_room(void);
/* Ends a message that refuses some bytes: "4096 are available", or why that is not known. */
const char *opal_budget_describe(void);

/* Whether `bytes` more would fit now. Small amounts are checked only once they add up. */
bool opal_budget_allows(size_t bytes);

/* Backs the range with pages near the calling core, huge ones where it can. False if they do not fit beside
 * what the node's other ranks are committing at the same moment. */
bool opal_budget_commit(void *address, size_t bytes);
