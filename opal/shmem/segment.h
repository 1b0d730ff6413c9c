/* Views of the node's segment. Shared memory is named by its offset in the segment, so a mapping never goes
 * stale. Any lock will do for callers. */
#pragma once

#include "opal/shmem/segment_files.h"

/* The unit of mapping. */
#define OPAL_PIECE_BYTES OPAL_HUGE_PAGE_BYTES

/* NULL on failure (opal_segment_failure). Each success is undone with the same arguments. */
void *opal_segment_map(uint64_t offset, size_t bytes);
void opal_segment_unmap(uint64_t offset, size_t bytes);
/* The same for memory that is not likely to be wanted again, whose mapping is therefore not kept. */
void opal_segment_unmap_for_good(uint64_t offset, size_t bytes);
