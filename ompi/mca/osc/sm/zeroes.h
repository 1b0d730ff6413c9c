/* Making our part of a new allocated window read as zeroes. Callers hold every lock. */
#pragma once

#include "opal/base/compiler.h"

/* The part lies at `start`, which is `offset` of the node's segment. A small one is cleared. A large one is
 * left with no pages, unless `may_reuse_pages` and those of an earlier window of ours are still there. */
void osc_sm_make_zeroes(char *start, uint64_t offset, size_t bytes, bool may_reuse_pages);
