/* Making and freeing a module. Each step that can fail ends in an exchange, so that all fail together. */
#include "ompi/coll/coll.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/channel.h"
#include "opal/base/fatal.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/moved_pages.h"
#include "opal/shmem/segment.h"
#include "opal/wait/helper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct opal_handles osc_modules;

/* What a rank tells the others. Window bytes from `first`, for `mapped_bytes`, are at `memory_offset`. */
struct exposure {
    int32_t error;
    uint32_t id;
    uint64_t size, disp_unit, address;
    uint64_t control_offset, memory_offset, first, mapped_bytes;
};

struct shared_wish {
    uint64_t size, alignment, noncontiguous;
};

static size_t control_bytes(const struct ompi_osc_window *window)
{
    return opal_align_up(sizeof(struct osc_control) + window->size * sizeof(uint32_t), OPAL_CACHE_LINE);
}

static int no_memory(uint64_t bytes)
{
    return ompi_fail(MPI_ERR_NO_MEM, "cannot allocate a window of %" PRIu64 " bytes: %s", bytes,
                     opal_budget_describe());
}

static int no_address_space(uint64_t bytes)
{
    return ompi_fail(MPI_ERR_NO_MEM,
                     "cannot map %" PRIu64 " bytes: the address space is exhausted (see ulimit -v)", bytes);
}

static int allocate(struct osc_module *module, uint64_t bytes, size_t alignment)
{
    if (!opal_budget_allows(bytes))
        return no_memory(bytes);
    module->allocation = opal_heap_alloc(bytes, OPAL_MAX(alignment, OPAL_CACHE_LINE), OPAL_HEAP_LIBRARY);
    return module->allocation ? MPI_SUCCESS : no_address_space(bytes);
}

/* Whether the ranks' parts lie end to end in one block; if so, rank 0 allocates it. */
static bool plan_contiguous(struct osc_module *module, int *error)
{
    const struct ompi_osc_window *window = module->window;
    struct shared_wish mine = {*error ? 0 : window->bytes, window->hints.alignment,
                               window->hints.noncontiguous};
    struct shared_wish *wishes = opal_malloc(window->size * sizeof mine), all = {.noncontiguous = true};
    ompi_coll_allgather_bytes(window->comm, &mine, wishes, sizeof mine);
    for (int rank = 0; rank < window->size; rank++) {
        if (__builtin_add_overflow(all.size, wishes[rank].size, &all.size))
            all.size = UINT64_MAX;
        all.alignment = OPAL_MAX(all.alignment, wishes[rank].alignment);
        all.noncontiguous &= wishes[rank].noncontiguous;
    }
    free(wishes);
    module->window->hints.noncontiguous = all.noncontiguous;
    if (all.noncontiguous)
        return false;
    module->shared_bytes = all.size;
    if (window->rank == 0 && !*error)
        *error = allocate(module, all.size, all.alignment);
    return true;
}

static void share_whole_pages(struct osc_module *module, struct exposure *exposure)
{
    size_t page = getpagesize();
    uint64_t start = opal_align_up(exposure->address, page),
             end = (exposure->address + exposure->size) / page * page;
    if (start >= end || !(exposure->memory_offset = opal_pages_share((void *)(uintptr_t)start, end - start)))
        return;
    module->moved_pages.start = (void *)(uintptr_t)start;
    module->moved_pages.bytes = exposure->mapped_bytes = end - start;
    exposure->first = start - exposure->address;
}

static bool has_near_peer(const struct ompi_osc_window *window, const struct osc_plan *plan)
{
    for (int rank = 0; rank < window->size; rank++)
        if (rank != window->rank && plan->is_near(osc_world_rank(window, rank)))
            return true;
    return false;
}

static int prepare_own_part(struct osc_module *module, const struct osc_plan *plan, bool contiguous,
                            struct exposure *exposure)
{
    struct ompi_osc_window *window = module->window;
    /* The targets follow the control block, where a rank that explains its wait can read them. */
    size_t bytes = control_bytes(window) + window->size * sizeof *window->targets;
    module->control = opal_heap_alloc(bytes, OPAL_CACHE_LINE, OPAL_HEAP_LIBRARY);
    if (!module->control)
        return no_address_space(bytes);
    memset(module->control, 0, bytes);
    window->targets = (struct ompi_osc_target *)((char *)module->control + control_bytes(window));
    exposure->control_offset = opal_heap_offset(module->control, control_bytes(window));
    if (contiguous) {
        exposure->memory_offset = opal_heap_offset(module->allocation, 0);
        return MPI_SUCCESS;
    }
    if (!window->base &&
        (window->flavor == MPI_WIN_FLAVOR_ALLOCATE || window->flavor == MPI_WIN_FLAVOR_SHARED)) {
        int rc = allocate(module, window->bytes, window->hints.alignment);
        if (rc != MPI_SUCCESS)
            return rc;
        window->base = module->allocation;
    }
    exposure->address = (uintptr_t)window->base;
    exposure->memory_offset = opal_heap_offset(window->base, window->bytes);
    if (exposure->memory_offset)
        exposure->mapped_bytes = window->bytes;
    else if (window->hints.share_pages && has_near_peer(window, plan))
        share_whole_pages(module, exposure);
    return MPI_SUCCESS;
}

static int failed_elsewhere(int rank, int error)
{
    return ompi_fail(error, "rank %d could not create its part of the window", rank);
}

static int map_peer(struct osc_module *module, int rank, const struct exposure *exposure)
{
    struct osc_peer *peer = &module->peers[rank];
    struct ompi_osc_target *target = &module->window->targets[rank];
    peer->control = opal_segment_map(exposure->control_offset, control_bytes(module->window));
    if (!peer->control)
        return no_address_space(control_bytes(module->window));
    peer->control_offset = exposure->control_offset;
    if (module->shared_offset || !exposure->memory_offset)
        return MPI_SUCCESS;
    target->base = opal_segment_map(exposure->memory_offset, exposure->mapped_bytes);
    if (!target->base)
        return no_address_space(exposure->mapped_bytes);
    peer->memory_offset = exposure->memory_offset;
    target->first = exposure->first;
    target->mapped_bytes = exposure->mapped_bytes;
    return MPI_SUCCESS;
}

static int map_contiguous(struct osc_module *module, const struct exposure *exposures)
{
    struct ompi_osc_window *window = module->window;
    char *next = opal_segment_map(exposures[0].memory_offset, module->shared_bytes);
    if (!next)
        return no_address_space(module->shared_bytes);
    module->shared_offset = exposures[0].memory_offset;
    for (int rank = 0; rank < window->size; next += exposures[rank++].size) {
        window->targets[rank].base = next;
        window->targets[rank].mapped_bytes = exposures[rank].size;
    }
    window->base = window->targets[window->rank].base;
    return MPI_SUCCESS;
}

static void publish_view(struct ompi_osc_window *window, int rank, struct osc_control *control)
{
    struct ompi_osc_target *target = &window->targets[rank];
    target->stripes = control->stripes;
    target->lock_word = &control->lock;
    if (target->first == 0 && target->mapped_bytes >= 8)
        target->mapped_words = (target->mapped_bytes - 8) / target->disp_unit + 1;
    target->has_regions = window->regions != NULL;
    if (window->regions)
        window->regions[rank].detaches = &control->regions.detaches;
}

static int meet_peers(struct osc_module *module, const struct osc_plan *plan, bool contiguous,
                      const struct exposure *exposures)
{
    struct ompi_osc_window *window = module->window;
    int rc = contiguous ? map_contiguous(module, exposures) : MPI_SUCCESS;
    bool gets_messages = false;
    for (int rank = 0; rank < window->size && rc == MPI_SUCCESS; rank++) {
        struct osc_peer *peer = &module->peers[rank];
        struct ompi_osc_target *target = &window->targets[rank];
        peer->id = exposures[rank].id;
        peer->targets_offset = exposures[rank].control_offset + control_bytes(window);
        peer->address = exposures[rank].address;
        target->size = exposures[rank].size;
        target->disp_unit = exposures[rank].disp_unit;
        if (rank == window->rank) {
            peer->control = module->control;
            target->base = window->base;
            target->mapped_bytes = window->bytes;
        } else if (plan->is_near(osc_world_rank(window, rank))) {
            rc = map_peer(module, rank, &exposures[rank]);
            gets_messages |= window->regions ||
                             (!contiguous && exposures[window->rank].mapped_bytes < (uint64_t)window->bytes);
        } else {
            gets_messages = true;
        }
        if (peer->control)
            publish_view(window, rank, peer->control);
        target->unmapped = !target->mapped_bytes && !target->has_regions;
    }
    bool allocated = window->flavor == MPI_WIN_FLAVOR_ALLOCATE || window->flavor == MPI_WIN_FLAVOR_SHARED;
    if (rc == MPI_SUCCESS && allocated && !opal_budget_commit(window->base, window->bytes))
        rc = no_memory(window->bytes);
    if (rc == MPI_SUCCESS && gets_messages)
        opal_helper_start();
    return rc;
}

static int agree(const struct ompi_osc_window *window, int error)
{
    int *errors = opal_malloc(window->size * sizeof error);
    ompi_coll_allgather_bytes(window->comm, &error, errors, sizeof error);
    for (int rank = 0; rank < window->size && !error; rank++)
        if (errors[rank])
            error = failed_elsewhere(rank, errors[rank]);
    free(errors);
    return error;
}

/* No other rank uses our part any more. */
static void destroy(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    for (int rank = 0; rank < window->size; rank++) {
        const struct osc_peer *peer = &module->peers[rank];
        if (peer->channel)
            osc_channel_close(peer->channel);
        if (peer->control_offset)
            opal_segment_unmap(peer->control_offset, control_bytes(window));
        if (peer->memory_offset)
            opal_segment_unmap(peer->memory_offset, window->targets[rank].mapped_bytes);
    }
    if (module->shared_offset)
        opal_segment_unmap(module->shared_offset, module->shared_bytes);
    if (module->moved_pages.bytes)
        opal_pages_unshare(module->moved_pages.start, module->moved_pages.bytes);
    if (module->regions)
        osc_regions_destroy(module);
    opal_heap_free(module->allocation, OPAL_HEAP_LIBRARY);
    opal_heap_free(module->control, OPAL_HEAP_LIBRARY);
    opal_handles_set(&osc_modules, module->id, NULL);
    free(module->peers);
    free(module);
}

int osc_base_create(struct ompi_osc_window *window, const struct osc_plan *plan, int error)
{
    struct osc_module *module = opal_calloc(1, sizeof *module);
    module->window = window;
    module->endpoint_of = plan->endpoint_of;
    module->component_state = plan->component_state;
    module->peers = opal_calloc(window->size, sizeof *module->peers);
    module->id = opal_handles_add(&osc_modules, module);
    window->module = module;
    window->osc = module->vtable = plan->vtable;
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        osc_regions_create(module);

    bool contiguous = window->flavor == MPI_WIN_FLAVOR_SHARED && plan_contiguous(module, &error);
    struct exposure mine = {.id = module->id, .size = window->bytes, .disp_unit = window->disp_unit};
    mine.error = error = error ? error : prepare_own_part(module, plan, contiguous, &mine);
    window->hints.share_pages = module->moved_pages.bytes > 0;
    struct exposure *exposures = opal_malloc(window->size * sizeof mine);
    ompi_coll_allgather_bytes(window->comm, &mine, exposures, sizeof mine);
    for (int rank = 0; rank < window->size && !error; rank++)
        if (exposures[rank].error)
            error = failed_elsewhere(rank, exposures[rank].error);
    if (!error)
        error = agree(window, meet_peers(module, plan, contiguous, exposures));
    free(exposures);
    if (error)
        destroy(module);
    return error;
}

void osc_base_free(struct ompi_osc_window *window)
{
    osc_base_fence(window, 0);
    destroy(window->module);
}
