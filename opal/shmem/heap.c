/* The segment is sparse, so offsets cost nothing: every extent takes a power of two of them. Small blocks
 * share slabs. A freed extent stays warm, with its pages and its mapping, until newer ones push it out. */
#include "opal/shmem/heap.h"

#include "opal/base/fatal.h"
#include "opal/base/sanitizer.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/segment.h"
#include "opal/wait/mutex.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>

#define SMALLEST_ORDER 5
#define SLAB_ORDER OPAL_LEAST_ORDER
#define SLAB_WORDS ((1 << (SLAB_ORDER - SMALLEST_ORDER)) / 64)
/* A rank's warm extents hold at most this much, and the node's at most that part of its free memory. */
#define MOST_WARM_BYTES (UINT64_C(256) << 20)
#define WARM_FRACTION 16
#define ALWAYS_WARM_BYTES (UINT64_C(1) << 20)

struct extent {
    char *address;
    uint64_t offset;
    size_t bytes;  /* of the block */
    size_t mapped; /* at least as many: the largest block that it has held */
    bool is_dirty; /* has held a block since its pages were last discarded */
    bool collapsed;
    enum opal_heap_owner owner;
    int order;
    int block_order; /* of a slab's blocks; 0 for an extent that is one block */
    unsigned blocks_used;
    uint64_t in_use[SLAB_WORDS];
    LIST_ENTRY(extent) link; /* among the open slabs, or the warm extents, of its size */
    TAILQ_ENTRY(extent) age_link;
};
LIST_HEAD(extent_list, extent);

static struct opal_mutex mutex;
static void *live_extents;
static struct extent_list open_slabs[OPAL_HEAP_OWNERS][SLAB_ORDER], warm[64 + 1];
static TAILQ_HEAD(, extent) warm_by_age = TAILQ_HEAD_INITIALIZER(warm_by_age);
static size_t warm_bytes;

/* Overlapping ranges are equal, so that any inner address finds its extent. */
static int compare(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    if ((uintptr_t)a->address + a->bytes <= (uintptr_t)b->address)
        return -1;
    return (uintptr_t)b->address + b->bytes <= (uintptr_t)a->address;
}

static struct extent *extent_at(const void *address)
{
    struct extent key;
    key.address = (char *)address;
    key.bytes = 1;
    struct extent **found = tfind(&key, &live_extents, compare);
    return found ? *found : NULL;
}

static int order_of(size_t bytes)
{
    return bytes <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : opal_order_of(bytes);
}

static void leave_warm_lists(struct extent *extent)
{
    LIST_REMOVE(extent, link);
    TAILQ_REMOVE(&warm_by_age, extent, age_link);
    warm_bytes -= extent->mapped;
}

static void discard_pages(struct extent *extent)
{
    /* UCX and libfabric see this advice, and not a hole punched in the file: a card would keep the old pages.
     * The advice fails if the program has locked them. */
    if (extent->is_dirty)
        extent->is_dirty = madvise(extent->address, extent->mapped, MADV_REMOVE) &&
                           !opal_segment_punch(extent->offset, extent->mapped);
    extent->collapsed = false;
}

static void destroy(struct extent *extent)
{
    discard_pages(extent);
    if (extent->mapped > OPAL_PIECE_BYTES)
        opal_segment_unmap_for_good(extent->offset, extent->mapped);
    else if (extent->mapped)
        opal_segment_unmap(extent->offset, extent->mapped);
    if (!extent->is_dirty)
        opal_segment_release(extent->offset, extent->order);
    free(extent);
}

/* Whether there was more. */
static bool cool_down_to(size_t bytes)
{
    bool more = warm_bytes > bytes;
    for (struct extent *oldest = TAILQ_FIRST(&warm_by_age), *next; warm_bytes > bytes; oldest = next) {
        next = TAILQ_NEXT(oldest, age_link);
        leave_warm_lists(oldest);
        destroy(oldest);
    }
    return more;
}

static size_t warm_limit(size_t wanted)
{
    static size_t limit;
    if (!limit && wanted > ALWAYS_WARM_BYTES)
        limit = OPAL_MIN(MOST_WARM_BYTES, opal_budget_room() / WARM_FRACTION / opal_job.local_size) + 1;
    return OPAL_MAX(limit, ALWAYS_WARM_BYTES);
}

static bool map_more(struct extent *extent, size_t bytes)
{
    bytes = opal_align_up(bytes, 1 << SLAB_ORDER);
    char *address = opal_segment_map(extent->offset, bytes);
    if (!address)
        return false;
    if (extent->mapped)
        opal_segment_unmap_for_good(extent->offset, extent->mapped);
    extent->address = address;
    extent->mapped = bytes;
    extent->collapsed = false;
    return true;
}

static struct extent *unused_extent(size_t bytes, int order)
{
    struct extent *extent = LIST_FIRST(&warm[order]);
    if (extent) {
        leave_warm_lists(extent);
    } else {
        uint64_t offset = opal_segment_reserve(order);
        if (!offset)
            return NULL;
        extent = opal_calloc(1, sizeof *extent);
        extent->offset = offset;
        extent->order = order;
    }
    if (bytes <= extent->mapped || map_more(extent, bytes))
        return extent;
    destroy(extent);
    return NULL;
}

static struct extent *open_extent(size_t bytes, int order, int block_order, enum opal_heap_owner owner)
{
    struct extent *extent = unused_extent(bytes, order);
    if (!extent && cool_down_to(0))
        extent = unused_extent(bytes, order);
    if (!extent)
        return NULL;
    extent->bytes = bytes;
    extent->owner = owner;
    extent->block_order = block_order;
    if (!tsearch(extent, &live_extents, compare))
        opal_fatal("out of memory");
    return extent;
}

static void close_extent(struct extent *extent)
{
    tdelete(extent, &live_extents, compare);
    extent->is_dirty = true;
    size_t limit = warm_limit(warm_bytes + extent->mapped);
    if (extent->mapped > limit) {
        destroy(extent);
        return;
    }
    cool_down_to(limit - extent->mapped);
    LIST_INSERT_HEAD(&warm[extent->order], extent, link);
    TAILQ_INSERT_TAIL(&warm_by_age, extent, age_link);
    warm_bytes += extent->mapped;
}

static bool slab_is_full(const struct extent *slab)
{
    return slab->blocks_used == 1U << (SLAB_ORDER - slab->block_order);
}

static void *take_block(int order, enum opal_heap_owner owner)
{
    struct extent *slab = LIST_FIRST(&open_slabs[owner][order]);
    if (!slab) {
        slab = open_extent(1 << SLAB_ORDER, SLAB_ORDER, order, owner);
        if (!slab)
            return NULL;
        LIST_INSERT_HEAD(&open_slabs[owner][order], slab, link);
    }
    size_t word = 0;
    while (slab->in_use[word] == UINT64_MAX)
        word++;
    int bit = __builtin_ctzll(~slab->in_use[word]);
    slab->in_use[word] |= UINT64_C(1) << bit;
    slab->blocks_used++;
    if (slab_is_full(slab))
        LIST_REMOVE(slab, link);
    return slab->address + ((word * 64 + bit) << order);
}

static bool return_block(struct extent *slab, size_t position)
{
    size_t index = position >> slab->block_order;
    uint64_t mask = UINT64_C(1) << index % 64;
    if (index << slab->block_order != position || !(slab->in_use[index / 64] & mask))
        return false;
    if (slab_is_full(slab))
        LIST_INSERT_HEAD(&open_slabs[slab->owner][slab->block_order], slab, link);
    slab->in_use[index / 64] &= ~mask;
    if (--slab->blocks_used == 0) {
        LIST_REMOVE(slab, link);
        close_extent(slab);
    }
    return true;
}

static void *allocate(size_t bytes, size_t alignment, enum opal_heap_owner owner)
{
    int order = order_of(OPAL_MAX(bytes, alignment));
    if (order < SLAB_ORDER)
        return take_block(order, owner);
    struct extent *extent = open_extent(OPAL_MAX(bytes, 1), order, 0, owner);
    return extent ? extent->address : NULL;
}

void *opal_heap_alloc(size_t bytes, size_t alignment, enum opal_heap_owner owner)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    void *block = allocate(OPAL_MAX(bytes, bytes + opal_red_zone_bytes()), alignment, owner);
    opal_red_zone_add(block, bytes);
    return block;
}

bool opal_heap_free(void *address, enum opal_heap_owner owner)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct extent *extent = extent_at(address);
    if (!extent || extent->owner != owner)
        return false;
    opal_red_zone_remove(address);
    if (extent->block_order)
        return return_block(extent, (char *)address - extent->address);
    if (extent->address != address)
        return false;
    close_extent(extent);
    return true;
}

uint64_t opal_heap_offset(const void *address, size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    const struct extent *extent = extent_at(address);
    if (!extent)
        return 0;
    size_t position = (const char *)address - extent->address;
    return bytes <= extent->bytes - position ? extent->offset + position : 0;
}

bool opal_heap_has_room(size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    const struct extent *extent = LIST_FIRST(&warm[order_of(bytes)]);
    return (extent && bytes <= extent->mapped) || opal_budget_allows(bytes) ||
           (cool_down_to(0) && opal_budget_allows(bytes));
}

bool opal_heap_promise_room(size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    return opal_budget_promise(bytes) || (cool_down_to(0) && opal_budget_promise(bytes));
}

void opal_heap_prefer_huge_pages(const void *address)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct extent *extent = extent_at(address);
    if (extent && !extent->collapsed)
        extent->collapsed = opal_huge_pages_collapse_used(extent->address, extent->bytes);
}
