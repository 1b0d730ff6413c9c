/* The one block of the node's segment that a window has on each node. It holds the parts of the window that
 * Oriel allocates for the near ranks, and then each one's control block and stripes. The rank in slot 0
 * allocates it and the others map it whole, so a window costs each process one mapping however many ranks
 * share the node. Callers hold every lock. */
#pragma once

#include "ompi/mca/osc/peer.h"

struct osc_module;

/* What a rank tells its near peers about its part of a new window. */
struct osc_part_info {
    int64_t error;
    struct ompi_osc_part part;
    uint32_t alignment;    /* if the part is to lie in the node block; else 0 */
    uint16_t red_zone;     /* bytes to leave free behind it */
    bool is_contiguous;    /* if any rank sets this, the parts lie end to end */
    uint64_t block_offset; /* from slot 0, if it has allocated the block in advance */
    /* For a part that lies elsewhere: its address in the owner, and the `mapped_bytes` of it from `first` on
     * that lie at `memory_offset` of the segment. */
    uint64_t address, memory_offset, first, mapped_bytes;
    int64_t xpmem_segment; /* if all of it can be mapped by that; else 0 */
};

struct osc_node_block {
    char *address; /* NULL until it is mapped */
    uint64_t offset, bytes;
    bool is_contiguous;
    bool has_parts;
};

/* Before the ranks exchange their infos. Slot 0 may allocate the block now, which saves a broadcast. */
void osc_node_block_prepare(struct osc_module *module, struct osc_part_info *mine);
/* Collective over `near_comm`, which has the near ranks. Maps the block, finds each near rank's place in it,
 * and clears our control block and stripes. If slot 0 cannot allocate it, only that rank returns an error,
 * and `address` stays NULL on all. */
int osc_node_block_map(struct osc_module *module, MPI_Comm near_comm, const struct osc_part_info *infos);
/* For a window that has been in use: our last access to the block. Slot 0 returns once all have called it. */
void osc_node_block_depart(struct osc_module *module);
void osc_node_block_unmap(struct osc_module *module);

struct ompi_osc_stripe *osc_stripes_of(const struct osc_module *module, int slot);

/* The segment offset of an address in the block. */
static inline uint64_t osc_node_block_offset(const struct osc_node_block *block, const void *address)
{
    return block->offset + ((const char *)address - block->address);
}
