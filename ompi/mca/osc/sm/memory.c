/* Providing a window's memory, and mapping what the near ranks expose of theirs. */
#include "ompi/mca/osc/framework.h"
#include "ompi/mca/osc/sm/moving.h"
#include "ompi/mca/osc/sm/zeroes.h"
#include "opal/base/sanitizer.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/segment.h"

#include <stdlib.h>

/* A near rank's part that lies outside the node block. */
struct outside_part {
    uint64_t address; /* in its owner */
    uint64_t memory_offset, first, mapped_bytes;
    int64_t xpmem_segment;
    char *mapped; /* NULL unless we have mapped it */
};

struct osc_shared_memory {
    uint64_t promised_bytes; /* until every rank has asked for its part */
    void *red_zone;
    struct opal_huge_page_watch huge_pages;
    struct osc_sm_moving moving;
    struct outside_part *outside; /* by slot; NULL while every part lies in the node block */
};

static bool allocates(const struct ompi_osc_window *window)
{
    return window->flavor == MPI_WIN_FLAVOR_ALLOCATE || window->flavor == MPI_WIN_FLAVOR_SHARED;
}

static int promise_room(struct osc_shared_memory *memory, uint64_t bytes)
{
    if (!opal_heap_promise_room(bytes))
        return ompi_fail(MPI_ERR_NO_MEM, "cannot allocate a window of %" PRIu64 " bytes: %s", bytes,
                         opal_budget_describe());
    memory->promised_bytes = bytes;
    return MPI_SUCCESS;
}

static void end_promise(struct osc_shared_memory *memory)
{
    if (memory->promised_bytes)
        opal_budget_end_promise(memory->promised_bytes);
    memory->promised_bytes = 0;
}

static int expose(struct osc_module *module, struct osc_part_info *info)
{
    struct ompi_osc_window *window = module->window;
    struct osc_shared_memory *memory = module->memory = opal_calloc(1, sizeof *memory);
    info->address = (uintptr_t)window->base;
    if (allocates(window)) {
        /* A component may have allocated the part itself. */
        info->alignment = window->base ? 0 : window->hints.alignment;
        info->red_zone = opal_red_zone_bytes();
        info->is_contiguous = window->flavor == MPI_WIN_FLAVOR_SHARED && !window->hints.noncontiguous;
        return promise_room(memory, window->bytes);
    }
    info->memory_offset = ompi_osc_segment_offset(window->base, window->bytes);
    if (info->memory_offset)
        info->mapped_bytes = window->bytes;
    if (info->memory_offset && module->near_count > 1)
        opal_heap_prefer_huge_pages(window->base);
    bool is_private = module->regions || (window->bytes && !info->memory_offset);
    if (is_private && module->near_count > 1 && osc_xpmem_begin(module) && !module->regions)
        info->xpmem_segment = osc_xpmem_export(module, window->base, window->bytes);
    osc_sm_moving_begin(&memory->moving, module, info);
    return MPI_SUCCESS;
}

static void add_red_zone(struct osc_module *module, const struct osc_part_info *infos)
{
    int slot = module->block.is_contiguous ? module->near_count - 1 : module->own_slot;
    char *end = module->near[slot].memory + infos[slot].part.size;
    /* The heap has a red zone of its own under the name of the block's first address. */
    if (!infos[slot].red_zone || end == module->block.address)
        return;
    opal_red_zone_add(end, 0);
    module->memory->red_zone = end;
}

static void take_own_part(struct osc_module *module, const struct osc_part_info *infos)
{
    struct ompi_osc_window *window = module->window;
    window->base = module->near[module->own_slot].memory;
    if (window->flavor == MPI_WIN_FLAVOR_SHARED)
        window->hints.noncontiguous = !module->block.is_contiguous;
    /* A shared window's pages go where they are first touched, so it keeps none that are placed already. */
    osc_sm_make_zeroes(window->base, osc_node_block_offset(&module->block, window->base), window->bytes,
                       window->flavor != MPI_WIN_FLAVOR_SHARED);
    add_red_zone(module, infos);
    opal_huge_pages_watch(&module->memory->huge_pages, window->base, window->bytes);
}

/* These are mapped now, and not when the peer is first used, so that a failure is one of the collective call.
 */
static int map_outside_part(struct osc_module *module, int slot, const struct osc_part_info *info)
{
    struct osc_shared_memory *memory = module->memory;
    if (!memory->outside)
        memory->outside = opal_calloc(module->near_count, sizeof *memory->outside);
    struct outside_part *part = &memory->outside[slot];
    *part = (struct outside_part){info->address,      info->memory_offset, info->first,
                                  info->mapped_bytes, info->xpmem_segment, NULL};
    if (part->xpmem_segment || module->exports)
        osc_watch_for_xpmem_faults();
    if (slot == module->own_slot || !part->memory_offset)
        return MPI_SUCCESS;
    part->mapped = opal_segment_map(part->memory_offset, part->mapped_bytes);
    return part->mapped ? MPI_SUCCESS : osc_cannot_allocate(part->mapped_bytes);
}

static int map(struct osc_module *module, const struct osc_part_info *infos)
{
    struct ompi_osc_window *window = module->window;
    const struct osc_part_info *mine = &infos[module->own_slot];
    end_promise(module->memory);
    if (mine->alignment)
        take_own_part(module, infos);
    else /* A peer may yet fail to map what we have exported by XPMEM. */
        window->gets_messages =
            module->near_count > 1 && (module->regions || mine->mapped_bytes < mine->part.size);
    osc_sm_moving_watch(&module->memory->moving);
    int rc = MPI_SUCCESS;
    for (int slot = 0; slot < module->near_count && rc == MPI_SUCCESS; slot++)
        if (!infos[slot].alignment)
            rc = map_outside_part(module, slot, &infos[slot]);
    return rc;
}

static struct osc_route *open_route(struct osc_peer *peer)
{
    const struct osc_module *module = peer->module;
    struct ompi_osc_view *view = &peer->core.view;
    char *in_block = module->near[peer->slot].memory;
    const struct outside_part *outside = in_block ? NULL : &module->memory->outside[peer->slot];
    if (in_block || peer->slot == module->own_slot) {
        view->base = in_block ?: module->window->base;
        view->mapped_bytes = peer->core.size;
    } else if (outside->mapped) {
        view->base = outside->mapped;
        view->first = outside->first;
        view->mapped_bytes = outside->mapped_bytes;
    } else if (outside->xpmem_segment) {
        view->base = osc_xpmem_import(peer, outside->xpmem_segment, outside->address, peer->core.size);
        peer->core.is_by_xpmem = view->base;
        view->mapped_bytes = view->base ? peer->core.size : 0;
    }
    struct osc_sm_route *route = opal_malloc(sizeof *route);
    *route = (struct osc_sm_route){.route = {.class = &osc_sm_route_class, .peer = peer},
                                   .process = osc_process_of(peer),
                                   .address = outside ? outside->address : 0};
    /* A move is published before its cost goes back to 0. */
    const struct osc_page_move *move = &peer->control->move;
    route->may_move = atomic_load(&move->cost_ns) || OPAL_OBSERVE(move->memory_offset);
    if (route->may_move)
        peer->counting_routes |= 1U << OSC_SHARED;
    else if (!view->mapped_bytes && !module->regions)
        route->route.ignores_below = OSC_SM_SMALLEST_BULK;
    return &route->route;
}

static void describe(const struct osc_module *module, MPI_Info info)
{
    if (!allocates(module->window))
        osc_sm_moving_describe(&module->memory->moving, info);
}

static void withdraw(struct osc_module *module)
{
    struct osc_shared_memory *memory = module->memory;
    if (!memory)
        return;
    end_promise(memory);
    opal_huge_pages_unwatch(&memory->huge_pages);
    if (memory->red_zone)
        opal_red_zone_remove(memory->red_zone);
    for (int slot = 0; memory->outside && slot < module->near_count; slot++)
        if (memory->outside[slot].mapped)
            opal_segment_unmap(memory->outside[slot].memory_offset, memory->outside[slot].mapped_bytes);
    osc_sm_moving_end(&memory->moving);
    free(memory->outside);
    free(memory);
}

const struct osc_shared_provider osc_sm_provider = {.expose = expose,
                                                    .map = map,
                                                    .open_route = open_route,
                                                    .describe = describe,
                                                    .withdraw = withdraw,
                                                    .sync = &osc_sm_sync};
