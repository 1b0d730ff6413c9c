/* The UCX component. Contiguous puts and gets on far peers are UCP operations (rma.c).
 * Everything else is the base's, with its messages carried by UCX, so each synchronization first
 * completes the UCP operations and then does what the base does. */
#include "ompi/coll/coll.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/ucx/state.h"

#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/shmem/budget.h"

#include <stdlib.h>

/* UCX's own allocations hold a descriptor or a System V segment each. */
#define MAX_UCX_ALLOCATIONS 128

static int ucx_allocations;

static int unlock(struct ompi_osc_window *window, int rank)
{
    osc_ucx_complete(window, rank, false);
    return osc_base_unlock(window, rank);
}

static int fence(struct ompi_osc_window *window, int assertions)
{
    osc_ucx_complete(window, OMPI_OSC_ALL_RANKS, false);
    return osc_base_fence(window, assertions);
}

static int complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets)
{
    osc_ucx_complete(window, OMPI_OSC_ALL_RANKS, false);
    return osc_base_complete(window, targets);
}

static int detach(struct ompi_osc_window *window, const void *base)
{
    int rc = osc_base_detach(window, base);
    if (rc == MPI_SUCCESS)
        osc_ucx_revoke(window->module, base);
    return rc;
}

static void describe(struct ompi_osc_window *window, MPI_Info info)
{
    osc_base_describe(window, info);
    osc_base_describe_route(info, "ucx_rma", osc_ucx_state_of(window)->bytes_by_rma);
    osc_base_describe_route(info, "ucx_atomics", osc_ucx_state_of(window)->bytes_by_atomics);
    ompi_info_set(info, "acc_single_intrinsic", window->hints.single_intrinsic ? "true" : "false");
}

static void destroy_state(struct osc_ucx_state *state, int size)
{
    osc_ucx_drop_keys(state, size);
    for (int rank = 0; rank < size; rank++)
        free(state->peers[rank]);
    if (state->allocation) {
        opal_ucx_deregister(state->allocation);
        ucx_allocations--;
    }
    free(state->allocation);
    free(state->peers);
    free(state);
}

static void free_window(struct ompi_osc_window *window)
{
    struct osc_ucx_state *state = osc_ucx_state_of(window);
    osc_ucx_complete(window, OMPI_OSC_ALL_RANKS, false);
    osc_base_free(window);
    destroy_state(state, window->size);
}

static const struct ompi_osc vtable = {
    .transfer = osc_ucx_transfer,
    .transfer_plain = osc_ucx_transfer_plain,
    .fence = fence,
    .post = osc_base_post,
    .start = osc_base_start,
    .complete = complete,
    .wait = osc_base_wait,
    .lock = osc_base_lock,
    .unlock = unlock,
    .flush = osc_ucx_flush,
    .attach = osc_base_attach,
    .detach = detach,
    .describe = describe,
    .free = free_window,
};

static bool on_every_rank(const struct ompi_osc_window *window, bool here)
{
    bool *answers = opal_malloc(window->size), all = true;
    ompi_coll_allgather_bytes(window->comm, &here, answers, 1);
    for (int rank = 0; rank < window->size; rank++)
        all &= answers[rank];
    free(answers);
    return all;
}

static int priority(const struct ompi_osc_window *window)
{
    if (!opal_transport_tries_ucx())
        return -1;
    if (opal_param_names(opal_param.osc, "ucx"))
        return 50;
    return !osc_base_on_one_node(window) && on_every_rank(window, opal_ucx_has_rdma()) ? 50 : -1;
}

static bool nobody_is_near(int world_rank)
{
    (void)world_rank;
    return false;
}

/* Memory that UCX allocates suits its transports best, but our node's ranks could not map it. */
static void allocate_with_ucx(struct ompi_osc_window *window, struct osc_ucx_state *state)
{
    struct opal_ucx_memory *memory = opal_calloc(1, sizeof *memory);
    size_t bytes = window->bytes + window->hints.alignment;
    if (ucx_allocations == MAX_UCX_ALLOCATIONS || !opal_budget_allows(bytes) ||
        !opal_ucx_register(memory, NULL, bytes)) {
        free(memory);
        return;
    }
    ucx_allocations++;
    state->allocation = memory;
    window->base = (void *)(uintptr_t)opal_align_up((uintptr_t)memory->address, window->hints.alignment);
}

static int create(struct ompi_osc_window *window, int error)
{
    opal_am_set_handler(OPAL_AM_RMA_KEYS, osc_ucx_take_key_message);
    struct osc_ucx_state *state = opal_calloc(1, sizeof *state);
    state->peers = opal_calloc(window->size, sizeof(struct osc_ucx_peer *));
    /* Between nodes over TCP, UCX 1.13 only emulates atomics, and 1.22 finds no protocol for them. */
    bool has_atomics = opal_ucx_has_rdma() || osc_base_on_one_node(window);
    /* No load or store, and no direct path, may stand in for the network's atomics. */
    window->hints.single_intrinsic = on_every_rank(window, window->hints.single_intrinsic && has_atomics);
    bool shortcut = !window->hints.single_intrinsic && opal_param_allows(opal_param.osc, "sm");
    if (window->hints.single_intrinsic)
        window->direct_size = 0;
    if (!error && !shortcut && window->flavor == MPI_WIN_FLAVOR_ALLOCATE && window->bytes)
        allocate_with_ucx(window, state);
    struct osc_plan plan = {.vtable = &vtable,
                            .is_near = shortcut ? osc_base_near_by_default : nobody_is_near,
                            .endpoint_of = opal_ucx_open,
                            .component_state = state};
    int rc = osc_base_create(window, &plan, error);
    if (rc != MPI_SUCCESS)
        destroy_state(state, window->size);
    return rc;
}

const struct ompi_osc_component osc_ucx_component = {.name = "ucx", .priority = priority, .create = create};
