#include "ompi/coll/coll.h"
#include "ompi/mca/osc/base/module.h"
#include "ompi/mca/osc/framework.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/segment.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

/* Slot 0 guesses that every part is like its own only up to this size. Beyond it, a broadcast costs little
 * beside the pages, and a wrong guess could use up the offsets that a finite `ulimit -f` leaves. */
#define LARGEST_GUESSED_PART (64 << 10)
/* CPUs fetch cache lines in pairs, so small parts are kept this far apart. */
#define LEAST_PART_ALIGNMENT 128

struct layout {
    uint64_t bytes, alignment;
};

/* A tree of the blocks that hold parts, by address. */
static void *blocks;

static size_t control_bytes(const struct osc_module *module)
{
    size_t words = (module->near_count + OSC_SLOTS_PER_ARRIVAL_WORD - 1) / OSC_SLOTS_PER_ARRIVAL_WORD;
    return sizeof(struct osc_control) + opal_align_up(words * sizeof(uint64_t), OPAL_CACHE_LINE);
}

static size_t stripe_bytes(const struct osc_module *module, uint64_t size)
{
    uint64_t spanned =
        module->regions ? OMPI_OSC_STRIPES : (size + OMPI_OSC_BLOCK_BYTES - 1) / OMPI_OSC_BLOCK_BYTES;
    return OPAL_MIN(spanned, OMPI_OSC_STRIPES) * sizeof(struct ompi_osc_stripe);
}

struct ompi_osc_stripe *osc_stripes_of(const struct osc_module *module, int slot)
{
    return (struct ompi_osc_stripe *)((char *)module->near[slot].control + control_bytes(module));
}

/* A part shares no page with another if it can fill one, so that first touch places it near its owner. */
static uint64_t alignment_for(uint64_t size, uint64_t asked)
{
    uint64_t page = getpagesize();
    uint64_t natural = size >= OPAL_HUGE_PAGE_BYTES ? OPAL_HUGE_PAGE_BYTES
                       : size >= page               ? page
                                                    : LEAST_PART_ALIGNMENT;
    return OPAL_MAX(natural, asked);
}

/* In these, slot s is described by `infos[s * step]`. Given the block's `address`, they also fill in where
 * each rank's things lie. Each part has been checked against the node's memory, so the sums cannot overflow.
 */
static struct layout lay_out_parts(struct osc_module *module, const struct osc_part_info *infos, size_t step,
                                   char *address)
{
    uint64_t total = 0, asked = 0;
    bool is_contiguous = false;
    for (int slot = 0; slot < module->near_count; slot++) {
        total += infos[slot * step].part.size;
        asked = OPAL_MAX(asked, infos[slot * step].alignment);
        is_contiguous |= infos[slot * step].is_contiguous;
    }
    module->block.is_contiguous = is_contiguous;
    module->block.has_parts = asked;
    struct layout layout = {0, LEAST_PART_ALIGNMENT};
    for (int slot = 0; slot < module->near_count; slot++) {
        const struct osc_part_info *info = &infos[slot * step];
        if (!info->alignment)
            continue;
        uint64_t alignment = !is_contiguous ? alignment_for(info->part.size, info->alignment)
                             : slot == 0    ? alignment_for(total, asked)
                                            : 1;
        layout.alignment = OPAL_MAX(layout.alignment, alignment);
        layout.bytes = opal_align_up(layout.bytes, alignment);
        if (address)
            module->near[slot].memory = address + layout.bytes;
        layout.bytes += info->part.size;
        /* Even an empty part gets an address of its own. */
        if (!is_contiguous || slot == module->near_count - 1)
            layout.bytes += OPAL_MAX(info->red_zone, !info->part.size);
    }
    return layout;
}

static struct layout lay_out(struct osc_module *module, const struct osc_part_info *infos, size_t step,
                             char *address)
{
    struct layout layout = lay_out_parts(module, infos, step, address);
    layout.bytes = opal_align_up(layout.bytes, OPAL_MIN(layout.alignment, (uint64_t)getpagesize()));
    for (int slot = 0; slot < module->near_count; slot++) {
        if (address)
            module->near[slot].control = (struct osc_control *)(address + layout.bytes);
        layout.bytes += control_bytes(module) + stripe_bytes(module, infos[slot * step].part.size);
    }
    return layout;
}

/* Overlapping ranges are equal, so that any inner address finds its block. */
static int compare(const void *left, const void *right)
{
    const struct osc_node_block *a = left, *b = right;
    if ((uintptr_t)a->address + a->bytes <= (uintptr_t)b->address)
        return -1;
    return (uintptr_t)b->address + b->bytes <= (uintptr_t)a->address;
}

uint64_t ompi_osc_segment_offset(const void *address, size_t bytes)
{
    struct osc_node_block **found =
        tfind(&(struct osc_node_block){.address = (char *)address, .bytes = 1}, &blocks, compare);
    if (!found)
        return opal_heap_offset(address, bytes);
    size_t position = (const char *)address - (*found)->address;
    return bytes <= (*found)->bytes - position ? (*found)->offset + position : 0;
}

static void allocate(struct osc_node_block *block, struct layout layout)
{
    block->address = opal_heap_alloc(layout.bytes, layout.alignment, OPAL_HEAP_LIBRARY);
    if (!block->address) {
        ompi_osc_unmap_detached();
        block->address = opal_heap_alloc(layout.bytes, layout.alignment, OPAL_HEAP_LIBRARY);
    }
    block->bytes = layout.bytes;
    block->offset = block->address ? opal_heap_offset(block->address, 0) : 0;
}

static void map(struct osc_node_block *block)
{
    if (!(block->address = opal_segment_map(block->offset, block->bytes))) {
        ompi_osc_unmap_detached();
        block->address = opal_segment_map(block->offset, block->bytes);
    }
}

void osc_node_block_prepare(struct osc_module *module, struct osc_part_info *mine)
{
    if (module->own_slot || mine->error || (mine->alignment && mine->part.size > LARGEST_GUESSED_PART))
        return;
    allocate(&module->block, lay_out(module, mine, 0, NULL));
    mine->block_offset = module->block.offset;
}

int osc_node_block_map(struct osc_module *module, MPI_Comm near_comm, const struct osc_part_info *infos)
{
    struct osc_node_block *block = &module->block;
    struct layout guessed = lay_out(module, infos, 0, NULL), needed = lay_out(module, infos, 1, NULL);
    block->offset = infos[0].block_offset;
    if (!block->offset || needed.bytes > guessed.bytes || needed.alignment > guessed.alignment) {
        if (module->own_slot == 0) {
            opal_heap_free(block->address, OPAL_HEAP_LIBRARY);
            allocate(block, needed);
        }
        int error =
            module->own_slot == 0 && !block->address ? osc_cannot_allocate(needed.bytes) : MPI_SUCCESS;
        int rc = ompi_coll_bcast_bytes(near_comm, &block->offset, sizeof block->offset, 0);
        if (rc || !block->offset)
            return error ?: rc;
    }
    block->bytes = needed.bytes;
    if (module->own_slot)
        map(block);
    if (!block->address)
        return osc_cannot_allocate(block->bytes);
    lay_out(module, infos, 1, block->address);
    struct osc_control *own = module->near[module->own_slot].control;
    module->control = memset(own, 0, control_bytes(module) + stripe_bytes(module, module->window->bytes));
    if (block->has_parts && !tsearch(block, &blocks, compare))
        opal_fatal("out of memory");
    return MPI_SUCCESS;
}

static bool all_have_departed(const void *subject)
{
    const struct osc_module *module = subject;
    return atomic_load(&module->control->departures) == (uint32_t)module->near_count - 1;
}

/* A rank may still use its control block after the barrier in MPI_Win_free, and slot 0 would hand that memory
 * to the next window. */
void osc_node_block_depart(struct osc_module *module)
{
    if (module->own_slot == 0)
        opal_wait_until(all_have_departed, NULL, module);
    else if (atomic_fetch_add(&module->near[0].control->departures, 1) + 2 == (uint32_t)module->near_count)
        osc_ring_doorbell(module, module->near[0].proc);
}

void osc_node_block_unmap(struct osc_module *module)
{
    struct osc_node_block *block = &module->block;
    if (module->control && block->has_parts)
        tdelete(block, &blocks, compare);
    if (module->own_slot == 0)
        opal_heap_free(block->address, OPAL_HEAP_LIBRARY);
    else if (block->address)
        opal_segment_unmap(block->offset, block->bytes);
}
