#include "ompi/mca/osc/base/region_mappings.h"

#include "opal/base/fatal.h"
#include "opal/shmem/segment.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* An owner keeps freed blocks of up to this much in all, and may well attach them again, so mappings may grow
 * by as much between two sweeps. */
#define SLACK_BYTES (UINT64_C(256) << 20)

struct osc_region_mapping {
    uint64_t offset, bytes;
    char *address;
    bool is_marked;
    LIST_ENTRY(osc_region_mapping) link;
};

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct osc_region_mapping, address));
}

static struct osc_region_mapping pieces_around(uint64_t offset, uint64_t bytes)
{
    uint64_t start = offset & ~(OPAL_PIECE_BYTES - 1);
    return (struct osc_region_mapping){.offset = start,
                                       .bytes = opal_align_up(offset + bytes, OPAL_PIECE_BYTES) - start};
}

char *osc_region_mappings_get(struct osc_region_mappings *mappings, uint64_t offset, uint64_t bytes)
{
    struct osc_region_mapping wanted = pieces_around(offset, bytes);
    struct osc_region_mapping **found = tfind(&wanted, &mappings->tree, compare);
    if (found)
        return (*found)->address + (offset - wanted.offset);
    wanted.address = opal_segment_map(wanted.offset, wanted.bytes);
    if (!wanted.address)
        return NULL;
    struct osc_region_mapping *made = memcpy(opal_malloc(sizeof wanted), &wanted, sizeof wanted);
    if (!tsearch(made, &mappings->tree, compare))
        opal_fatal("out of memory");
    LIST_INSERT_HEAD(&mappings->all, made, link);
    mappings->bytes += made->bytes;
    return made->address + (offset - made->offset);
}

bool osc_region_mappings_need_sweep(const struct osc_region_mappings *mappings)
{
    return mappings->bytes > mappings->bytes_after_sweep + mappings->bytes_after_sweep / 4 + SLACK_BYTES;
}

void osc_region_mappings_mark(struct osc_region_mappings *mappings, uint64_t offset, uint64_t bytes)
{
    struct osc_region_mapping wanted = pieces_around(offset, bytes);
    struct osc_region_mapping **found = tfind(&wanted, &mappings->tree, compare);
    if (found)
        (*found)->is_marked = true;
}

void osc_region_mappings_sweep(struct osc_region_mappings *mappings)
{
    for (struct osc_region_mapping *mapping = LIST_FIRST(&mappings->all), *next; mapping; mapping = next) {
        next = LIST_NEXT(mapping, link);
        if (mapping->is_marked) {
            mapping->is_marked = false;
            continue;
        }
        tdelete(mapping, &mappings->tree, compare);
        LIST_REMOVE(mapping, link);
        mappings->bytes -= mapping->bytes;
        opal_segment_unmap_for_good(mapping->offset, mapping->bytes);
        free(mapping);
    }
    mappings->bytes_after_sweep = mappings->bytes;
}

static void unmap(void *item)
{
    struct osc_region_mapping *mapping = item;
    opal_segment_unmap(mapping->offset, mapping->bytes);
    free(mapping);
}

void osc_region_mappings_destroy(struct osc_region_mappings *mappings)
{
    tdestroy(mappings->tree, unmap);
}
