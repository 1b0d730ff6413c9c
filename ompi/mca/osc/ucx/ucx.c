/* The UCX component: far peers get the RDMA route (state.h), and their messages are carried by UCX. */
#include "ompi/coll/coll.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/ucx/state.h"

#include "ompi/base/message_tags.h"
#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/mappings.h"

#include <stdlib.h>

/* UCX's own allocations hold a descriptor or a System V segment each. */
#define MAX_UCX_ALLOCATIONS 128

static int ucx_allocations;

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
    osc_describe_route(info, "ucx_rma", 0);
    osc_describe_route(info, "ucx_atomics", 0);
    ompi_info_set(info, "acc_single_intrinsic", window->hints.single_intrinsic ? "true" : "false");
}

static void destroy_state(struct osc_ucx_state *state)
{
    osc_ucx_withdraw_all(state);
    if (state->allocation) {
        opal_ucx_deregister(state->allocation);
        ucx_allocations--;
    }
    free(state->allocation);
    free(state);
}

/* The card lets go of the pages before they are given back or moved. */
static void free_window(struct ompi_osc_window *window)
{
    struct osc_module *module = window->module;
    struct osc_ucx_state *state = module->plan.component_state;
    osc_base_finish(window);
    osc_ucx_withdraw_all(state);
    osc_base_destroy(module);
    destroy_state(state);
}

static const struct ompi_osc vtable = {OSC_BASE_ENTRIES, .detach = detach, .describe = describe,
                                       .free = free_window};

static int priority(const struct ompi_osc_window *window, const char **reason)
{
    if (!opal_transport_tries_ucx()) {
        *reason = "the job has not started UCX";
        return -1;
    }
    if (opal_param_names(opal_param.osc, "ucx")) {
        *reason = "the osc parameter names it";
        return 50;
    }
    if (osc_base_on_one_node(window)) {
        *reason = "all ranks share a node";
        return -1;
    }
    *reason =
        opal_ucx_has_rdma() ? "the window spans nodes, and UCX has an RDMA device" : "UCX has no RDMA device";
    return opal_ucx_has_rdma() ? 50 : -1;
}

static bool nobody_is_near(int process)
{
    (void)process;
    return false;
}

/* A new System V segment holds zeroes and is untouched. Without those, UCX fills a file or calls malloc. */
static bool ucx_allocates_untouched_zeroes(void)
{
    enum { SAMPLE_BYTES = 256 << 10 };
    static bool is_known, answer;
    if (is_known)
        return answer;
    struct opal_ucx_memory sample = {0};
    struct opal_mapping mapping;
    is_known = opal_ucx_register(&sample, NULL, SAMPLE_BYTES) && opal_mapping_find(sample.address, &mapping);
    answer = is_known && mapping.shared && !opal_pages_are_mostly_touched(mapping.start, SAMPLE_BYTES);
    opal_ucx_deregister(&sample);
    return answer;
}

/* UCX's shared-memory transports reach only what UCX has allocated by loads and stores. */
static void allocate_with_ucx(struct ompi_osc_window *window, struct osc_ucx_state *state)
{
    size_t bytes = window->bytes + window->hints.alignment;
    if (opal_ucx_has_rdma() || ucx_allocations == MAX_UCX_ALLOCATIONS || !opal_budget_allows(bytes) ||
        !ucx_allocates_untouched_zeroes())
        return;
    struct opal_ucx_memory *memory = opal_calloc(1, sizeof *memory);
    struct opal_mapping mapping;
    /* It also turns to malloc when the segments run out. */
    if (!opal_ucx_register(memory, NULL, bytes) || !opal_mapping_find(memory->address, &mapping) ||
        !mapping.shared) {
        opal_ucx_deregister(memory);
        free(memory);
        return;
    }
    ucx_allocations++;
    state->allocation = memory;
    window->base = (void *)(uintptr_t)opal_align_up((uintptr_t)memory->address, window->hints.alignment);
}

static void init(void)
{
    opal_am_register(OMPI_AM_KEYS, osc_ucx_take_key_message, OPAL_AM_USES_NETWORK);
}

static int agree_on_atomics(struct ompi_osc_window *window)
{
    /* Between nodes over TCP, UCX 1.13 only emulates atomics, and 1.22 finds no protocol for them. */
    int wanted = window->hints.single_intrinsic && (opal_ucx_has_rdma() || osc_base_on_one_node(window));
    struct ompi_reduction by_all = {MPI_IN_PLACE, ompi_buffer_of(&wanted, 1, MPI_INT), MPI_MIN};
    int rc = ompi_coll_allreduce(window->comm, &by_all, NULL);
    window->hints.single_intrinsic = wanted;
    return rc;
}

/* Pinning places untouched pages, so it is not left to a helper thread, which may run on any core. */
static void register_with_card(struct ompi_osc_window *window)
{
    if (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && opal_ucx_may_register(window->bytes))
        opal_huge_pages_create(window->base, window->bytes);
    osc_ucx_register(window->module, 0);
}

static int create(struct ompi_osc_window *window, int error)
{
    int rc = agree_on_atomics(window);
    error = error ?: rc;
    /* No load or store, and no direct path, may stand in for the network's atomics. */
    bool shortcut = !window->hints.single_intrinsic && opal_param_allows(opal_param.osc, "sm");
    if (window->hints.single_intrinsic)
        window->direct_size = 0;
    struct osc_ucx_state *state = opal_calloc(1, sizeof *state);
    if (!error && !shortcut && window->flavor == MPI_WIN_FLAVOR_ALLOCATE && window->bytes)
        allocate_with_ucx(window, state);
    struct osc_plan plan = {.vtable = &vtable,
                            .is_near = shortcut ? osc_base_near_by_default : nobody_is_near,
                            .far_endpoint = opal_ucx_open,
                            .open_rdma = osc_ucx_open_route,
                            .component_state = state};
    rc = osc_base_create(window, &plan, error);
    if (rc != MPI_SUCCESS)
        destroy_state(state);
    else if (window->lock_all.spans_nodes && window->flavor != MPI_WIN_FLAVOR_DYNAMIC && opal_ucx_has_rdma())
        register_with_card(window);
    return rc;
}

const struct ompi_osc_component osc_ucx_component = {
    .name = "ucx", .priority = priority, .init = init, .create = create};
