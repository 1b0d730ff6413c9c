#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/lenient.h"
#include "ompi/mca/osc/base/module.h"
#include "ompi/mca/osc/base/region_mappings.h"
#include "ompi/mca/osc/base/region_tree.h"
#include "ompi/mca/osc/framework.h"
#include "opal/base/fatal.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/mappings.h"
#include "opal/shmem/segment.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_CAPACITY 32
/* This bounds the memory for each peer, and what an insertion has to move. */
#define MOST_KNOWN_REGIONS 4096

struct empty_regions {
    uintptr_t base;
    size_t count;
};

struct osc_regions {
    struct osc_tree_node *nodes;
    uint32_t capacity, used, first_free;
    uint64_t moved_bytes;
    void *empty; /* a tree */
    struct osc_region_mappings mappings;
};

void osc_regions_create(struct osc_module *module)
{
    module->regions = opal_calloc(1, sizeof *module->regions);
    module->regions->used = 1;
}

static uint64_t mapped_start(const struct osc_tree_node *region)
{
    return OPAL_MAX(region->start, region->shared_start);
}

static uint64_t mapped_end(const struct osc_tree_node *region)
{
    return OPAL_MIN(region->end, region->shared_end);
}

static uint64_t mapped_offset(const struct osc_tree_node *region)
{
    return region->segment_offset + (mapped_start(region) - region->shared_start);
}

static void unshare_pages(struct osc_regions *regions, struct osc_tree_node *region)
{
    if (!region->moved)
        return;
    region->moved = false;
    regions->moved_bytes -= mapped_end(region) - mapped_start(region);
    opal_pages_unshare((struct opal_page_range){.start = (char *)(uintptr_t)region->shared_start,
                                                .end = (char *)(uintptr_t)region->shared_end});
}

void osc_regions_destroy(struct osc_module *module)
{
    struct osc_regions *regions = module->regions;
    for (uint32_t node = 1; regions->moved_bytes; node++)
        unshare_pages(regions, &regions->nodes[node]);
    tdestroy(regions->empty, free);
    osc_region_mappings_destroy(&regions->mappings);
    opal_heap_free(regions->nodes, OPAL_HEAP_LIBRARY);
    free(regions);
}

/* The nodes of the owner's tree. Its table is locked, and is not empty. */
static const struct osc_tree_node *nodes_of(const struct osc_peer *owner)
{
    struct osc_regions *regions = owner->module->regions;
    const struct osc_region_table *table = &owner->control->regions;
    if (owner == osc_self(owner->module))
        return regions->nodes;
    const void *nodes = osc_region_mappings_get(&regions->mappings, table->nodes_offset, table->nodes_bytes);
    if (!nodes)
        opal_fatal("cannot map rank %d's attached regions: %s", owner->core.rank, opal_segment_failure());
    return nodes;
}

static bool look_up(const struct osc_peer *owner, uint64_t address, struct osc_tree_node *region,
                    uint64_t *detaches)
{
    struct osc_region_table *table = &owner->control->regions;
    opal_spin_lock(&table->lock);
    uint32_t found = 0;
    if (table->root && address < UINT64_MAX) {
        const struct osc_tree_node *nodes = nodes_of(owner);
        found = osc_tree_overlapping(nodes, table->root, address, address + 1);
        *region = nodes[found];
    }
    *detaches = atomic_load(&table->detaches);
    opal_spin_unlock(&table->lock);
    return found;
}

static void mark_subtree(struct osc_region_mappings *mappings, const struct osc_tree_node *nodes, uint32_t at)
{
    for (; at; at = nodes[at].child[1]) {
        const struct osc_tree_node *region = &nodes[at];
        if (region->segment_offset)
            osc_region_mappings_mark(mappings, mapped_offset(region),
                                     mapped_end(region) - mapped_start(region));
        mark_subtree(mappings, nodes, region->child[0]);
    }
}

/* A region is mapped only when it becomes its owner's view, so peers that never had one can be skipped. */
static void unmap_detached(struct osc_module *module)
{
    struct osc_region_mappings *mappings = &module->regions->mappings;
    if (!mappings->bytes)
        return;
    OSC_FOR_EACH_PEER (owner, module) {
        if (!owner->control || owner == osc_self(module) || !OPAL_OBSERVE(owner->core.view.region.version))
            continue;
        struct osc_region_table *table = &owner->control->regions;
        opal_spin_lock(&table->lock);
        if (table->root)
            mark_subtree(mappings, nodes_of(owner), table->root);
        osc_region_mappings_mark(mappings, table->nodes_offset, table->nodes_bytes);
        opal_spin_unlock(&table->lock);
    }
    osc_region_mappings_sweep(mappings);
}

void ompi_osc_unmap_detached(void)
{
    opal_locks held = opal_enter_more(OPAL_ALL_LOCKS);
    for (struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link))
        if (module->regions)
            unmap_detached(module);
    opal_leave_more(held);
}

OPAL_INLINE enum osc_placement use_region(struct osc_peer *owner, const struct osc_known_region *region,
                                          uintptr_t *shift)
{
    if (!region->base)
        return OSC_IN_PRIVATE_REGION;
    struct ompi_osc_region *view = &owner->core.view.region;
    uint64_t version = OPAL_OBSERVE(view->version);
    OPAL_PUBLISH(view->version, version + 1);
    OPAL_PUBLISH(view->first, region->start);
    OPAL_PUBLISH(view->bytes, region->end - region->start);
    OPAL_PUBLISH(view->base, region->base);
    OPAL_PUBLISH(view->detaches_seen, owner->known.detaches);
    OPAL_PUBLISH(view->version, version + 2);
    *shift = (uintptr_t)region->base - region->start;
    return OSC_IN_MAPPED_REGION;
}

/* The last that starts at or before `address`, or else the first. There is at least one. */
OPAL_INLINE struct osc_known_region *nearest_known(const struct osc_known_regions *known, uint64_t address)
{
    struct osc_known_region *first = known->regions;
    for (size_t left = known->count; left > 1; left -= left / 2)
        first = first[left / 2].start <= address ? first + left / 2 : first;
    return first;
}

static const struct osc_known_region *remember(struct osc_known_regions *known,
                                               struct osc_known_region region, uint64_t detaches)
{
    if (detaches != known->detaches || known->count == MOST_KNOWN_REGIONS)
        known->count = 0;
    known->detaches = detaches;
    if (known->count == known->capacity) {
        known->capacity = OPAL_MAX(2, 2 * known->capacity);
        known->regions = opal_realloc(known->regions, known->capacity * sizeof region);
    }
    struct osc_known_region *place = known->count ? nearest_known(known, region.start) : known->regions;
    place += known->count && place->start < region.start;
    memmove(place + 1, place, (known->regions + known->count++ - place) * sizeof region);
    *place = region;
    return place;
}

static OPAL_NOINLINE enum osc_placement place_by_tree(struct osc_peer *owner, uint64_t low, uint64_t high,
                                                      uintptr_t *shift)
{
    struct osc_region_mappings *mappings = &owner->module->regions->mappings;
    if (osc_region_mappings_need_sweep(mappings))
        unmap_detached(owner->module);
    struct osc_tree_node node;
    uint64_t detaches;
    if (!look_up(owner, low, &node, &detaches) || high > node.end)
        return OSC_NOT_IN_ONE_REGION;
    struct osc_known_region region = {node.start, node.end, NULL};
    if (owner->core.rank == owner->module->window->rank) {
        region.base = (char *)(uintptr_t)node.start;
    } else if (node.segment_offset) {
        region.start = mapped_start(&node);
        region.end = mapped_end(&node);
        if (low < region.start || high > region.end ||
            !(region.base =
                  osc_region_mappings_get(mappings, mapped_offset(&node), region.end - region.start)))
            return OSC_IN_PRIVATE_REGION;
    } else if (node.xpmem_segment) {
        region.base = osc_xpmem_import(owner, node.xpmem_segment, node.start, node.end - node.start);
    }
    return use_region(owner, remember(&owner->known, region, detaches), shift);
}

enum osc_placement osc_regions_place(struct osc_peer *owner, uint64_t low, uint64_t high, uintptr_t *shift)
{
    const struct osc_known_regions *known = &owner->known;
    if (known->count && OPAL_OBSERVE(*owner->core.view.region.detaches) == known->detaches) {
        const struct osc_known_region *region = nearest_known(known, low);
        if (low >= region->start && low < region->end && high <= region->end)
            return use_region(owner, region, shift);
    }
    return place_by_tree(owner, low, high, shift);
}

bool osc_regions_bounds(struct osc_module *module, uint64_t address, uint64_t *low, uint64_t *high)
{
    struct osc_tree_node region = {0};
    uint64_t detaches;
    bool found = look_up(osc_self(module), address, &region, &detaches);
    *low = region.start;
    *high = region.end;
    return found;
}

static struct osc_tree_node *own_region_at(const struct osc_module *module, uint64_t address)
{
    struct osc_tree_node *nodes = module->regions->nodes;
    uint32_t found = osc_tree_overlapping(nodes, module->control->regions.root, address, address + 1);
    return found ? &nodes[found] : NULL;
}

bool osc_regions_find_private(struct osc_module *module, uint64_t address, uint64_t *low, uint64_t *high)
{
    return osc_regions_bounds(module, address, low, high) && !own_region_at(module, address)->segment_offset;
}

void osc_regions_note_move(struct osc_module *module, uint64_t start, struct opal_page_range pages,
                           uint64_t offset)
{
    struct osc_region_table *table = &module->control->regions;
    struct osc_tree_node *region = own_region_at(module, start);
    opal_spin_lock(&table->lock);
    region->segment_offset = offset;
    region->shared_start = (uintptr_t)pages.start;
    region->shared_end = (uintptr_t)pages.end;
    region->moved = true;
    atomic_fetch_add(&table->detaches, 1);
    opal_spin_unlock(&table->lock);
    module->regions->moved_bytes += mapped_end(region) - mapped_start(region);
}

uint64_t osc_regions_moved_bytes(const struct osc_module *module)
{
    return module->regions->moved_bytes;
}

bool osc_regions_hold_unlocked(const struct osc_module *module, uint64_t address)
{
    return own_region_at(module, address);
}

static bool look_up_mapping(uint64_t address, int protection, struct osc_tree_node *region)
{
    struct opal_mapping mapping;
    if (!opal_mapping_find((void *)(uintptr_t)address, &mapping) || (uintptr_t)mapping.start > address ||
        (mapping.protection & protection) != protection)
        return false;
    region->start = (uintptr_t)mapping.start;
    region->end = (uintptr_t)mapping.end;
    return true;
}

/* Whether the bytes all lie in attached regions; or, if `protection` is not 0, in this process's mappings
 * that allow that access. */
static bool cover(const struct osc_peer *owner, struct ompi_cursor cursor, size_t bytes, int protection)
{
    struct osc_tree_node region = {0};
    uint64_t detaches;
    struct ompi_cursor packed;
    ompi_cursor_init_bytes(&packed, NULL, bytes);
    while (bytes) {
        struct ompi_stretch stretch;
        bytes -= ompi_cursor_zip(&cursor, &packed, bytes, &stretch);
        for (size_t row = 0; row < stretch.rows; row++) {
            uint64_t at = (uintptr_t)stretch.a + row * stretch.a_stride, end = at + stretch.length;
            if (end < at)
                return false;
            for (; at < end; at = region.end)
                if ((at < region.start || at >= region.end) &&
                    !(protection ? look_up_mapping(at, protection, &region)
                                 : look_up(owner, at, &region, &detaches)))
                    return false;
        }
    }
    return true;
}

bool osc_regions_cover(const struct osc_peer *owner, struct ompi_cursor cursor, size_t bytes)
{
    return cover(owner, cursor, bytes, 0);
}

bool osc_regions_serve(const struct osc_peer *origin, struct ompi_cursor cursor, size_t bytes, bool writes)
{
    const struct osc_peer *self = osc_self(origin->module);
    if (cover(self, cursor, bytes, 0))
        return true;
    if (!opal_param.osc_lenient || !cover(self, cursor, bytes, PROT_READ | (writes ? PROT_WRITE : 0)))
        return false;
    ompi_lenient_warn_of_unattached(osc_process_of(origin), opal_job.rank);
    return true;
}

/* 0 if there is no memory. The table is locked. */
static uint32_t new_node(struct osc_regions *regions, struct osc_region_table *table)
{
    uint32_t reused = regions->first_free;
    if (reused) {
        regions->first_free = regions->nodes[reused].child[0];
        return reused;
    }
    if (regions->used >= regions->capacity) {
        size_t capacity = OPAL_MAX(FIRST_CAPACITY, 2 * (size_t)regions->capacity);
        struct osc_tree_node *nodes =
            capacity <= UINT32_MAX ? opal_heap_alloc(capacity * sizeof *nodes, 8, OPAL_HEAP_LIBRARY) : NULL;
        if (!nodes)
            return 0;
        if (regions->nodes)
            memcpy(nodes, regions->nodes, regions->capacity * sizeof *nodes);
        opal_heap_free(regions->nodes, OPAL_HEAP_LIBRARY);
        regions->nodes = nodes;
        regions->capacity = capacity;
        table->nodes_bytes = capacity * sizeof *nodes;
        table->nodes_offset = opal_heap_offset(nodes, table->nodes_bytes);
    }
    return regions->used++;
}

static int compare_empty(const void *left, const void *right)
{
    const struct empty_regions *a = left, *b = right;
    return (a->base > b->base) - (a->base < b->base);
}

static void attach_empty(struct osc_regions *regions, const void *base)
{
    struct empty_regions *fresh = opal_malloc(sizeof *fresh);
    *fresh = (struct empty_regions){(uintptr_t)base, 0};
    struct empty_regions **found = tsearch(fresh, &regions->empty, compare_empty);
    if (!found)
        opal_fatal("out of memory");
    if (*found != fresh)
        free(fresh);
    (*found)->count++;
}

static bool detach_empty(struct osc_regions *regions, const void *base)
{
    struct empty_regions **found =
        tfind(&(struct empty_regions){(uintptr_t)base, 0}, &regions->empty, compare_empty);
    if (!found)
        return false;
    struct empty_regions *empty = *found;
    if (--empty->count == 0) {
        tdelete(empty, &regions->empty, compare_empty);
        free(empty);
    }
    return true;
}

int osc_base_attach(struct ompi_osc_window *window, void *base, size_t bytes)
{
    struct osc_module *module = window->module;
    struct osc_regions *regions = module->regions;
    if (!bytes) {
        attach_empty(regions, base);
        return MPI_SUCCESS;
    }
    struct osc_region_table *table = &module->control->regions;
    struct osc_tree_node region = {.start = (uintptr_t)base,
                                   .end = (uintptr_t)base + bytes,
                                   .segment_offset = ompi_osc_segment_offset(base, bytes)};
    region.shared_start = region.start;
    region.shared_end = region.end;
    if (region.segment_offset && module->near_count > 1)
        opal_heap_prefer_huge_pages(base);
    uint32_t clash = osc_tree_overlapping(regions->nodes, table->root, region.start, region.end);
    if (clash)
        return ompi_fail(MPI_ERR_RMA_ATTACH, "%zu bytes at %p overlap the %zu bytes already attached at %p",
                         bytes, base, (size_t)(regions->nodes[clash].end - regions->nodes[clash].start),
                         (void *)(uintptr_t)regions->nodes[clash].start);
    if (module->exports && !region.segment_offset)
        region.xpmem_segment = osc_xpmem_export(module, base, bytes);
    opal_spin_lock(&table->lock);
    uint32_t fresh = new_node(regions, table);
    if (fresh) {
        regions->nodes[fresh] = region;
        osc_tree_insert(regions->nodes, &table->root, fresh);
    }
    opal_spin_unlock(&table->lock);
    return fresh ? MPI_SUCCESS : ompi_fail(MPI_ERR_RMA_ATTACH, "no memory is left to record another region");
}

int osc_base_detach(struct ompi_osc_window *window, const void *base)
{
    struct osc_module *module = window->module;
    struct osc_regions *regions = module->regions;
    struct osc_region_table *table = &module->control->regions;
    if (detach_empty(regions, base))
        return MPI_SUCCESS;
    opal_spin_lock(&table->lock);
    uint32_t gone = osc_tree_extract(regions->nodes, &table->root, (uintptr_t)base);
    if (gone) {
        regions->nodes[gone].child[0] = regions->first_free;
        regions->first_free = gone;
        atomic_fetch_add(&table->detaches, 1);
    }
    opal_spin_unlock(&table->lock);
    if (gone)
        unshare_pages(regions, &regions->nodes[gone]);
    return gone ? MPI_SUCCESS : ompi_fail(MPI_ERR_RMA_ATTACH, "no attached region starts at %p", base);
}
