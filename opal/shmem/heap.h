/* This rank's heap in the node's segment: memory that the node's other ranks can map by offset.
 * Bookkeeping is private, so a stray store cannot corrupt it. Callers hold the guard. */
#pragma once

#include "opal/base/compiler.h"

/* Kept apart, so that the program cannot free what the library allocated. */
enum opal_heap_owner { OPAL_HEAP_LIBRARY, OPAL_HEAP_USER, OPAL_HEAP_OWNERS };

/* NULL if there is no room. `alignment` is a power of two up to OPAL_PIECE_BYTES, and holds in every
 * rank's mapping. The memory is neither zeroed nor committed (budget.h). */
void *opal_heap_alloc(size_t bytes, size_t alignment, enum opal_heap_owner owner);
/* False, and nothing happens, unless `address` is a live block of that owner. */
bool opal_heap_free(void *address, enum opal_heap_owner owner);

/* The segment offset of `address`, or 0 unless all `bytes` from it lie in the heap. */
uint64_t opal_heap_offset(const void *address, size_t bytes);
