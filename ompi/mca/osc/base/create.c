/* Making and freeing a module. Each step that can fail ends in an exchange, so that all fail together.
 * Only near ranks hear of each other one by one, unless the sizes or units differ. */
#include "ompi/coll/coll.h"
#include "ompi/communicator/construct.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/fatal.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/segment.h"
#include "opal/wait/helper.h"

#include <stdlib.h>
#include <string.h>

/* What the ranks find out together, each by a maximum. */
enum fact { FAILURE, SIZE, LEAST_SIZE, UNIT, LEAST_UNIT, NEAR_CONTEXT, FACTS };

#define CREATING "create its part of the window"

int osc_cannot_allocate(uint64_t bytes)
{
    return ompi_fail(MPI_ERR_NO_MEM, "cannot map %" PRIu64 " bytes: %s", bytes, opal_segment_failure());
}

static size_t control_bytes(const struct osc_module *module)
{
    return sizeof(struct osc_control) + module->near_count * sizeof(struct osc_peer);
}

static int find_maxima(const struct ompi_osc_window *window, uint64_t *facts, size_t count)
{
    struct ompi_reduction reduction = {MPI_IN_PLACE, ompi_buffer_of(facts, count, MPI_UINT64_T), MPI_MAX};
    return ompi_coll_allreduce(window->comm, &reduction, NULL);
}

/* The lowest rank's is the greatest. */
static uint64_t as_failure(const struct ompi_osc_window *window, int error)
{
    return error ? (uint64_t)(window->size - window->rank) << 32 | (uint32_t)error : 0;
}

static int failed_elsewhere(int rank, int error, const char *deed)
{
    return ompi_fail(error, "rank %d could not %s", rank, deed);
}

static int first_failure(const struct ompi_osc_window *window, int own_error, int exchange_error,
                         uint64_t failure, const char *deed)
{
    if (own_error || exchange_error || !failure)
        return own_error ?: exchange_error;
    return failed_elsewhere(window->size - (int)(failure >> 32), (int)(uint32_t)failure, deed);
}

int osc_base_agree(const struct ompi_osc_window *window, int error, const char *deed)
{
    uint64_t failure = as_failure(window, error);
    int rc = find_maxima(window, &failure, 1);
    return first_failure(window, error, rc, failure, deed);
}

/* Returns their processes. */
static int *find_near_ranks(struct osc_module *module)
{
    const struct ompi_osc_window *window = module->window;
    int *near = opal_malloc(OPAL_MIN(window->size, opal_job.local_size) * sizeof *near);
    for (int rank = 0; rank < window->size; rank++) {
        if (rank == window->rank)
            module->own_slot = module->near_count;
        if (rank == window->rank || module->plan.is_near(osc_process(window, rank)))
            near[module->near_count++] = osc_process(window, rank);
    }
    return near;
}

static int make_control(struct osc_module *module, struct osc_part_info *info)
{
    size_t bytes = control_bytes(module);
    module->control = opal_heap_alloc(bytes, OPAL_CACHE_LINE, OPAL_HEAP_LIBRARY);
    if (!module->control)
        return osc_cannot_allocate(bytes);
    memset(module->control, 0, bytes);
    info->control_offset = opal_heap_offset(module->control, bytes);
    module->self = &module->control->peers[module->own_slot];
    osc_explain_list(module);
    return MPI_SUCCESS;
}

static int exchange_on_one_node(const struct ompi_osc_window *window, const struct osc_part_info *mine,
                                struct osc_part_info *infos)
{
    int rc = ompi_coll_allgather_bytes(window->comm, mine, infos, sizeof *mine);
    rc = (int)mine->error ?: rc;
    for (int rank = 0; rank < window->size && !rc; rank++)
        if (infos[rank].error)
            rc = failed_elsewhere(rank, (int)infos[rank].error, CREATING);
    return rc;
}

/* Returns what all ranks know. `*own_error` is what this one alone may know. */
static int exchange_across_nodes(struct osc_module *module, const int *near, const struct osc_part_info *mine,
                                 struct osc_part_info *infos, int *own_error)
{
    const struct ompi_osc_window *window = module->window;
    uint64_t facts[FACTS] = {[FAILURE] = as_failure(window, (int)mine->error),
                             [SIZE] = mine->part.size,
                             [LEAST_SIZE] = ~mine->part.size,
                             [UNIT] = mine->part.disp_unit,
                             [LEAST_UNIT] = ~mine->part.disp_unit,
                             [NEAR_CONTEXT] = ompi_comm_new_context()};
    int rc = find_maxima(window, facts, FACTS);
    rc = first_failure(window, (int)mine->error, rc, facts[FAILURE], CREATING);
    if (rc != MPI_SUCCESS)
        return rc;
    if (facts[SIZE] != ~facts[LEAST_SIZE] || facts[UNIT] != ~facts[LEAST_UNIT]) {
        module->parts = opal_malloc(window->size * sizeof *module->parts);
        *own_error = ompi_coll_allgather_bytes(window->comm, &mine->part, module->parts, sizeof mine->part);
    }
    MPI_Comm among_near =
        ompi_comm_new(window->comm, facts[NEAR_CONTEXT], ompi_group_new(near, module->near_count), NULL);
    rc = ompi_coll_allgather_bytes(among_near, mine, infos, sizeof *mine);
    ompi_comm_free(among_near);
    *own_error = *own_error ?: rc;
    return MPI_SUCCESS;
}

static int connect_near_peers(struct osc_module *module, const int *near, const struct osc_part_info *infos)
{
    struct ompi_osc_window *window = module->window;
    for (int slot = 0; slot < module->near_count; slot++) {
        struct osc_peer *peer = &module->control->peers[slot];
        peer->control = slot == module->own_slot
                            ? module->control
                            : opal_segment_map(infos[slot].control_offset, control_bytes(module));
        if (!peer->control)
            return osc_cannot_allocate(control_bytes(module));
        peer->slot = slot;
        module->near[slot] = (struct osc_near){peer->control, opal_proc_of(near[slot]),
                                               ompi_group_rank_of(window->comm->group, near[slot]),
                                               slot == module->own_slot ? 0 : infos[slot].control_offset};
        osc_peer_init(peer, module, module->near[slot].rank, infos[slot].part);
        peer->core.lock_word = &peer->control->lock;
        peer->core.view.stripes = peer->control->stripes;
        if (module->regions)
            peer->core.view.region.detaches = &peer->control->regions.detaches;
    }
    return osc_shared->connect(module, infos);
}

static void get_ready(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    window->lock_all.own = &module->control->holds_all;
    window->lock_all.spans_nodes = module->near_count < window->size;
    window->lock_all.allowed =
        &(window->lock_all.spans_nodes ? module->control : module->near[0].control)->flags_allowed;
    window->gets_messages |= window->lock_all.spans_nodes;
    window->gave_pointers = window->flavor == MPI_WIN_FLAVOR_SHARED;
    if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        osc_watch_for_faults();
    if (window->gets_messages) {
        osc_self(module)->core.flush_gate = OMPI_OSC_FLUSH_POLLS;
        opal_helper_start();
    }
}

static void close_routes(struct osc_module *module)
{
    for (struct osc_peer *peer = NULL; (peer = osc_next_peer(module, peer));)
        for (int kind = 0; kind < OSC_ROUTES; kind++)
            if (peer->routes[kind])
                peer->routes[kind]->class->close(peer->routes[kind]);
}

void osc_base_destroy(struct osc_module *module)
{
    if (module->control) {
        close_routes(module);
        osc_drop_counters(module);
        osc_explain_unlist(module);
    }
    osc_module_unregister(module);
    for (struct osc_peer *peer = SLIST_FIRST(&module->far_peers), *next; peer; peer = next) {
        next = SLIST_NEXT(peer, far_link);
        free(peer);
    }
    for (int slot = 0; slot < module->near_count; slot++)
        if (module->near[slot].control_offset)
            opal_segment_unmap(module->near[slot].control_offset, control_bytes(module));
    if (module->regions)
        osc_regions_destroy(module);
    osc_shared->withdraw(module);
    opal_heap_free(module->control, OPAL_HEAP_LIBRARY);
    free(module->near);
    free(module->parts);
    free(module);
}

static struct osc_module *new_module(struct ompi_osc_window *window, const struct osc_plan *plan)
{
    struct osc_module *module = opal_calloc(1, sizeof *module);
    module->window = window;
    module->plan = *plan;
    module->vci = window->comm->vci;
    window->module = module;
    window->osc = plan->vtable;
    for (int rank = 0; rank < window->size; rank++)
        atomic_init(&window->peers[rank], &ompi_osc_unconnected_peer);
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        osc_regions_create(module);
    osc_module_register(module);
    return module;
}

int osc_base_create(struct ompi_osc_window *window, const struct osc_plan *plan, int error)
{
    struct osc_module *module = new_module(window, plan);
    int *near = find_near_ranks(module);
    module->near = opal_calloc(module->near_count, sizeof *module->near);
    struct osc_part_info mine = {.part = {window->bytes, window->disp_unit}};
    mine.error = osc_shared->expose(module, &mine, error ?: make_control(module, &mine));

    struct osc_part_info *infos = opal_malloc(module->near_count * sizeof mine);
    int own_error = MPI_SUCCESS;
    error = module->near_count == window->size
                ? exchange_on_one_node(window, &mine, infos)
                : exchange_across_nodes(module, near, &mine, infos, &own_error);
    if (!error) {
        /* Once this exchange ends anywhere, operations may arrive. */
        own_error = own_error ?: connect_near_peers(module, near, infos);
        if (!own_error)
            get_ready(module);
        error = osc_base_agree(window, own_error, CREATING);
    }
    free(infos);
    free(near);
    if (error)
        osc_base_destroy(module);
    return error;
}

void osc_base_finish(struct ompi_osc_window *window)
{
    osc_fence_before_freeing(window->module);
    osc_flag_tree_await_idle(window->module);
}

void osc_base_free(struct ompi_osc_window *window)
{
    osc_base_finish(window);
    osc_base_destroy(window->module);
}
