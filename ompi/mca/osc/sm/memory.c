/* Providing a window's memory, and mapping what the near peers expose of theirs. */
#include "ompi/coll/coll.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/framework.h"
#include "ompi/mca/osc/sm/moving.h"
#include "opal/base/fatal.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/segment.h"

#include <inttypes.h>
#include <stdlib.h>

struct osc_shared_memory {
    void *allocation;
    bool contiguous; /* the ranks' parts lie end to end in one block, which rank 0 allocates */
    uint64_t block_offset, block_bytes;
    uint64_t promised_bytes; /* until every rank has asked for its part */
    struct opal_huge_page_watch huge_pages;
    struct osc_sm_moving moving;
    struct osc_sm_route routes[]; /* to the near peers */
};

struct part_request {
    uint64_t size, alignment, noncontiguous;
};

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

/* A shared window's pages go where they are first touched, so it takes none that are placed already. */
static int allocate(struct osc_module *module, uint64_t bytes, size_t alignment)
{
    bool may_reuse_pages = module->window->flavor != MPI_WIN_FLAVOR_SHARED;
    alignment = OPAL_MAX(alignment, OPAL_CACHE_LINE);
    if (!(module->memory->allocation = opal_heap_alloc_zeroes(bytes, alignment, may_reuse_pages))) {
        ompi_osc_unmap_detached();
        module->memory->allocation = opal_heap_alloc_zeroes(bytes, alignment, may_reuse_pages);
    }
    return module->memory->allocation ? MPI_SUCCESS : osc_cannot_allocate(bytes);
}

static int plan_contiguous(struct osc_module *module, int error)
{
    struct ompi_osc_window *window = module->window;
    struct part_request mine = {error ? 0 : window->bytes, window->hints.alignment,
                                window->hints.noncontiguous};
    struct part_request *requests = opal_calloc(window->size, sizeof mine), all = {.noncontiguous = true};
    int rc = ompi_coll_allgather_bytes(window->comm, &mine, requests, sizeof mine);
    for (int rank = 0; rank < window->size; rank++) {
        if (__builtin_add_overflow(all.size, requests[rank].size, &all.size))
            all.size = UINT64_MAX;
        all.alignment = OPAL_MAX(all.alignment, requests[rank].alignment);
        all.noncontiguous &= requests[rank].noncontiguous;
    }
    free(requests);
    window->hints.noncontiguous = all.noncontiguous;
    module->memory->contiguous = !all.noncontiguous;
    module->memory->block_bytes = all.size;
    if (error || rc || all.noncontiguous || window->rank != 0)
        return error ?: rc;
    return promise_room(module->memory, all.size) ?: allocate(module, all.size, all.alignment);
}

static bool allocates(const struct ompi_osc_window *window)
{
    return window->flavor == MPI_WIN_FLAVOR_ALLOCATE || window->flavor == MPI_WIN_FLAVOR_SHARED;
}

static int expose(struct osc_module *module, struct osc_part_info *info, int error)
{
    struct ompi_osc_window *window = module->window;
    struct osc_shared_memory *memory = module->memory =
        opal_calloc(1, sizeof *memory + module->near_count * sizeof *memory->routes);
    if (window->flavor == MPI_WIN_FLAVOR_SHARED)
        error = plan_contiguous(module, error);
    if (error)
        return error;
    if (memory->contiguous) {
        info->memory_offset = opal_heap_offset(memory->allocation, 0);
        info->mapped_bytes = window->bytes;
        return MPI_SUCCESS;
    }
    if (allocates(window) && (error = promise_room(memory, window->bytes)))
        return error;
    if (!window->base && allocates(window)) {
        if ((error = allocate(module, window->bytes, window->hints.alignment)))
            return error;
        window->base = memory->allocation;
    }
    info->address = (uintptr_t)window->base;
    info->memory_offset = opal_heap_offset(window->base, window->bytes);
    if (info->memory_offset)
        info->mapped_bytes = window->bytes;
    if (allocates(window))
        return MPI_SUCCESS;
    if (info->memory_offset && module->near_count > 1)
        opal_heap_prefer_huge_pages(window->base);
    osc_sm_moving_begin(&memory->moving, module, info);
    return MPI_SUCCESS;
}

static int map_contiguous(struct osc_module *module, const struct osc_part_info *infos)
{
    char *next = opal_segment_map(infos[0].memory_offset, module->memory->block_bytes);
    if (!next)
        return osc_cannot_allocate(module->memory->block_bytes);
    module->memory->block_offset = infos[0].memory_offset;
    for (int slot = 0; slot < module->near_count; next += infos[slot++].part.size) {
        module->control->peers[slot].core.view.base = next;
        module->control->peers[slot].core.view.mapped_bytes = infos[slot].part.size;
    }
    module->window->base = osc_self(module)->core.view.base;
    return MPI_SUCCESS;
}

static int map_view(struct osc_sm_route *route, const struct osc_part_info *info)
{
    struct osc_peer *peer = route->route.peer;
    struct ompi_osc_view *view = &peer->core.view;
    if (peer == osc_self(peer->module)) {
        view->base = peer->module->window->base;
        view->mapped_bytes = peer->core.size;
    } else if (info->memory_offset) {
        if (!(view->base = opal_segment_map(info->memory_offset, info->mapped_bytes)))
            return osc_cannot_allocate(info->mapped_bytes);
        route->memory_offset = info->memory_offset;
        view->first = info->first;
        view->mapped_bytes = info->mapped_bytes;
    }
    return MPI_SUCCESS;
}

static int connect_routes(struct osc_module *module, const struct osc_part_info *infos)
{
    struct ompi_osc_window *window = module->window;
    struct osc_shared_memory *memory = module->memory;
    end_promise(memory);
    int rc = memory->contiguous ? map_contiguous(module, infos) : MPI_SUCCESS;
    for (int slot = 0; slot < module->near_count && rc == MPI_SUCCESS; slot++) {
        struct osc_peer *peer = &module->control->peers[slot];
        struct osc_sm_route *route = &memory->routes[slot];
        *route = (struct osc_sm_route){.route = {.class = &osc_sm_route_class, .peer = peer},
                                       .process = osc_process_of(peer),
                                       .address = infos[slot].address};
        peer->routes[OSC_SHARED] = &route->route;
        if (!memory->contiguous)
            rc = map_view(route, &infos[slot]);
    }
    window->gets_messages =
        module->near_count > 1 &&
        (module->regions || infos[module->own_slot].mapped_bytes < (uint64_t)window->bytes);
    if (rc == MPI_SUCCESS && (memory->allocation || memory->contiguous))
        opal_huge_pages_watch(&memory->huge_pages, window->base, window->bytes);
    return rc;
}

static void describe(const struct osc_module *module, MPI_Info info)
{
    if (!allocates(module->window))
        osc_sm_moving_describe(&module->memory->moving, info);
}

static void withdraw(struct osc_module *module)
{
    struct osc_shared_memory *memory = module->memory;
    end_promise(memory);
    opal_huge_pages_unwatch(&memory->huge_pages);
    if (memory->block_offset)
        opal_segment_unmap(memory->block_offset, memory->block_bytes);
    osc_sm_moving_end(&memory->moving);
    opal_heap_free(memory->allocation, OPAL_HEAP_LIBRARY);
    free(memory);
}

const struct osc_shared_provider osc_sm_provider = {.expose = expose,
                                                    .connect = connect_routes,
                                                    .describe = describe,
                                                    .withdraw = withdraw,
                                                    .sync = &osc_sm_sync};
