/* The segment is sparse, so offsets cost nothing: every extent takes a naturally aligned power of two
 * of them, and freed ones are reused at the same size without coalescing. Small blocks share slabs. */
#include "opal/shmem/heap.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/shmem/segment.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#define SMALLEST_ORDER 5
#define SLAB_ORDER 16 /* also the largest page size, so that an extent is whole pages */
#define LARGEST_ORDER 46
#define SLAB_WORDS ((1 << (SLAB_ORDER - SMALLEST_ORDER)) / 64)
/* Freed extents keep their pages up to these sizes, so that making a window again costs no faults. */
#define WARM_ORDER 20
#define WARM_BYTES (4 << 20)

struct extent {
    char *address;
    uint64_t offset;
    size_t bytes;
    enum opal_heap_owner owner;
    int order;
    int block_order; /* of a slab's blocks; 0 for an extent that is one block */
    unsigned blocks_used;
    uint64_t in_use[SLAB_WORDS];
    LIST_ENTRY(extent) link; /* among the open slabs, or the warm or cold extents, of its size */
};
LIST_HEAD(extent_list, extent);

static void *live_extents;
static struct extent_list open_slabs[OPAL_HEAP_OWNERS][SLAB_ORDER], warm[WARM_ORDER + 1],
    cold[LARGEST_ORDER + 1];
static size_t warm_bytes;
static uint64_t fresh = OPAL_RING_SPACE_BYTES; /* from the ring's start */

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
    return bytes <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : 64 - __builtin_clzll(bytes - 1);
}

static struct extent *unused_extent(int order)
{
    struct extent *extent = order <= WARM_ORDER ? LIST_FIRST(&warm[order]) : NULL;
    if (extent)
        warm_bytes -= (size_t)1 << order;
    else
        extent = LIST_FIRST(&cold[order]);
    if (extent) {
        LIST_REMOVE(extent, link);
        return extent;
    }
    uint64_t start = opal_align_up(fresh, UINT64_C(1) << order);
    if (start + (UINT64_C(1) << order) > OPAL_SLICE_BYTES / 2)
        return NULL;
    fresh = start + (UINT64_C(1) << order);
    extent = opal_calloc(1, sizeof *extent);
    extent->offset = opal_segment_ring(opal_job.local_rank) + start;
    extent->order = order;
    return extent;
}

static void retire(struct extent *extent)
{
    size_t capacity = (size_t)1 << extent->order;
    if (extent->order <= WARM_ORDER && warm_bytes + capacity <= WARM_BYTES) {
        warm_bytes += capacity;
        LIST_INSERT_HEAD(&warm[extent->order], extent, link);
        return;
    }
    opal_segment_discard(extent->offset, capacity);
    LIST_INSERT_HEAD(&cold[extent->order], extent, link);
}

static struct extent *open_extent(size_t bytes, int order, int block_order, enum opal_heap_owner owner)
{
    struct extent *extent = unused_extent(order);
    if (!extent)
        return NULL;
    extent->bytes = bytes;
    extent->owner = owner;
    extent->block_order = block_order;
    extent->address = opal_segment_map(extent->offset, bytes);
    if (extent->address && tsearch(extent, &live_extents, compare))
        return extent;
    if (extent->address)
        opal_segment_unmap(extent->offset, bytes);
    retire(extent);
    return NULL;
}

static void close_extent(struct extent *extent)
{
    tdelete(extent, &live_extents, compare);
    opal_segment_unmap(extent->offset, extent->bytes);
    retire(extent);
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

void *opal_heap_alloc(size_t bytes, size_t alignment, enum opal_heap_owner owner)
{
    int order = order_of(OPAL_MAX(bytes, alignment));
    if (order < SLAB_ORDER)
        return take_block(order, owner);
    struct extent *extent = order <= LARGEST_ORDER ? open_extent(OPAL_MAX(bytes, 1), order, 0, owner) : NULL;
    return extent ? extent->address : NULL;
}

bool opal_heap_free(void *address, enum opal_heap_owner owner)
{
    struct extent *extent = extent_at(address);
    if (!extent || extent->owner != owner)
        return false;
    if (extent->block_order)
        return return_block(extent, (char *)address - extent->address);
    if (extent->address != address)
        return false;
    close_extent(extent);
    return true;
}

uint64_t opal_heap_offset(const void *address, size_t bytes)
{
    const struct extent *extent = extent_at(address);
    if (!extent)
        return 0;
    size_t position = (const char *)address - extent->address;
    return bytes <= extent->bytes - position ? extent->offset + position : 0;
}
