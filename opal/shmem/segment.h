/* Views of the node's segment (opal/pm/proc_table.h). Shared memory is named by its offset in the segment,
 * so a mapping never goes stale. Callers hold the guard.
 *
 * A rank's slice has two halves. The lower mirrors its address space, for pages moved in at the same
 * address (moved_pages.h). The upper starts with its message ring; its heap (heap.h) takes the rest. */
#pragma once

#include "opal/pm/proc_table.h"

/* The unit of mapping. An address is congruent to its offset modulo this. */
#define OPAL_PIECE_BYTES (UINT64_C(16) << 20)
#define OPAL_RING_SPACE_BYTES (UINT64_C(4) << 20)

static inline uint64_t opal_segment_mirror(int local_rank)
{
    return (local_rank + UINT64_C(1)) * OPAL_SLICE_BYTES;
}

static inline uint64_t opal_segment_ring(int local_rank)
{
    return opal_segment_mirror(local_rank) + OPAL_SLICE_BYTES / 2;
}

/* NULL if the address space is exhausted. Each success is undone with the same arguments. */
void *opal_segment_map(uint64_t offset, size_t bytes);
void opal_segment_unmap(uint64_t offset, size_t bytes);

/* Ends a message about the latest failure to allocate or map. */
const char *opal_segment_failure(void);

/* Gives whole pages back to the system; they read as zero afterwards. */
void opal_segment_discard(uint64_t offset, size_t bytes);
