#include "ompi/mca/osc/sm/zeroes.h"

#include "opal/shmem/huge_pages.h"
#include "opal/shmem/segment.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Clearing resident pages is some forty times quicker than faulting them in again. The second limit is the
 * one up to which glibc's calloc does the same. */
#define ALWAYS_CLEARED_BYTES (UINT64_C(64) << 10)
#define MOST_CLEARED_BYTES (UINT64_C(32) << 20)

/* Resident pages at any other offset were most likely another rank's, and may lie on its NUMA node. */
static bool has_been_ours(uint64_t offset)
{
    static uint64_t latest[32];
    static unsigned count;
    for (size_t i = 0; i < OPAL_COUNT_OF(latest); i++)
        if (latest[i] == offset)
            return true;
    latest[count++ % OPAL_COUNT_OF(latest)] = offset;
    return false;
}

/* UCX and libfabric see the advice, but not a hole punched in the file, after which a card would keep the old
 * pages. The advice fails if the program has locked them. */
static bool discard(char *pages, uint64_t offset, size_t bytes)
{
    return madvise(pages, bytes, MADV_REMOVE) == 0 || opal_segment_punch(offset, bytes);
}

void osc_sm_make_zeroes(char *start, uint64_t offset, size_t bytes, bool may_reuse_pages)
{
    if (bytes <= ALWAYS_CLEARED_BYTES) {
        memset(start, 0, bytes);
        return;
    }
    /* The pages at either end may hold some of a neighbour's part. */
    size_t page = getpagesize(), head = -(uintptr_t)start % page, whole = (bytes - head) / page * page;
    bool reuses = may_reuse_pages && bytes <= MOST_CLEARED_BYTES && has_been_ours(offset) &&
                  opal_pages_are_mostly_touched(start + head, whole);
    if (reuses || !discard(start + head, offset + head, whole)) {
        memset(start, 0, bytes);
        return;
    }
    memset(start, 0, head);
    memset(start + head + whole, 0, bytes - head - whole);
}
