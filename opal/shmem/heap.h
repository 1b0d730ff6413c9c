/* This rank's heap in the node's segment: memory that the node's other ranks can map by offset.
 * Bookkeeping is private, so a stray store cannot corrupt it. Any lock will do for callers. */
#pragma once

#include "opal/base/compiler.h"

/* Kept apart, so that the program cannot free what the library allocated. */
enum opal_heap_owner { OPAL_HEAP_LIBRARY, OPAL_HEAP_USER, OPAL_HEAP_OWNERS };

/* Whether memory could back a block of this size now (budget.h). */
bool opal_heap_has_room(size_t bytes);
/* As opal_budget_promise, but freed blocks give up their pages if need be. */
bool opal_heap_promise_room(size_t bytes);
/* NULL on failure (opal_segment_failure). `alignment` is a power of two up to OPAL_GREATEST_ALIGNMENT, and
 * holds in every rank's mapping. The memory is neither zeroed nor touched. */
void *opal_heap_alloc(size_t bytes, size_t alignment, enum opal_heap_owner owner);
/* False, and nothing happens, unless `address` is a live block of that owner. */
bool opal_heap_free(void *address, enum opal_heap_owner owner);

/* For a block that the program has touched at its own pace. */
void opal_heap_prefer_huge_pages(const void *address);

/* The segment offset of `address`, or 0 unless all `bytes` from it lie in the heap. */
uint64_t opal_heap_offset(const void *address, size_t bytes);
