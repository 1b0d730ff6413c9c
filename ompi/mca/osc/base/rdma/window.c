/* Windows whose far peers get the RDMA route (route.h), and whose messages the network carries. */
#include "ompi/mca/osc/base/rdma/window.h"

#include "ompi/base/message_tags.h"
#include "ompi/coll/coll.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/base/rdma/route.h"
#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/shmem/budget.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/mappings.h"

#include <stdlib.h>
#include <string.h>

/* The network's own allocations may hold a descriptor or a System V segment each. */
#define MOST_ALLOCATIONS 128

static int allocations; /* changes under every lock */

static int detach(struct ompi_osc_window *window, const void *base)
{
    int rc = osc_base_detach(window, base);
    if (rc == MPI_SUCCESS)
        osc_rdma_revoke(window->module, base);
    return rc;
}

static void describe(struct ompi_osc_window *window, MPI_Info info)
{
    osc_base_describe(window, info);
    osc_rdma_describe_bytes(info, 0, 0);
    ompi_info_set(info, "acc_single_intrinsic", window->hints.single_intrinsic ? "true" : "false");
}

static void destroy_state(struct osc_rdma_state *state)
{
    osc_rdma_withdraw_all(state);
    if (state->allocation) {
        opal_rdma_deregister(state->allocation);
        allocations--;
    }
    free(state->allocation);
    free(state);
}

/* The card lets go of the pages before they are given back or moved. */
static void free_window(struct ompi_osc_window *window)
{
    struct osc_module *module = window->module;
    struct osc_rdma_state *state = module->plan.component_state;
    osc_base_finish(window);
    osc_rdma_withdraw_all(state);
    osc_base_destroy(module);
    destroy_state(state);
}

static const struct ompi_osc vtable = {OSC_BASE_ENTRIES, .detach = detach, .describe = describe,
                                       .free = free_window};

int osc_rdma_priority(const char *network, const struct ompi_osc_window *window, const char **reason)
{
    if (!opal_network || strcmp(opal_network->name, network) != 0) {
        *reason = "the job has not started that network";
        return -1;
    }
    if (opal_param_names(opal_param.osc, network)) {
        *reason = "the osc parameter names it";
        return 50;
    }
    if (osc_base_on_one_node(window)) {
        *reason = "all ranks share a node";
        return -1;
    }
    *reason = opal_has_card() ? "the window spans nodes, and the network has an RDMA card"
                              : "the network has no RDMA card";
    return opal_has_card() ? 50 : -1;
}

static bool nobody_is_near(int process)
{
    (void)process;
    return false;
}

/* A new System V segment holds zeroes and is untouched. Without those, UCX fills a file or calls malloc. */
static bool network_allocates_untouched_zeroes(int vci)
{
    enum { SAMPLE_BYTES = 256 << 10 };
    static bool is_known, answer;
    if (is_known)
        return answer;
    struct opal_rdma_memory sample = {0};
    struct opal_mapping mapping;
    is_known = opal_rdma_register(opal_network->rdma, vci, &sample, NULL, SAMPLE_BYTES) &&
               opal_mapping_find(sample.address, &mapping);
    answer = is_known && mapping.shared && !opal_pages_are_mostly_touched(mapping.start, SAMPLE_BYTES);
    opal_rdma_deregister(&sample);
    return answer;
}

/* Without a card, a network may reach by loads and stores only what it has allocated itself. */
static void allocate_with_network(struct ompi_osc_window *window, struct osc_rdma_state *state)
{
    int vci = window->comm->vci;
    size_t bytes = window->bytes + window->hints.alignment;
    if (opal_has_card() || allocations == MOST_ALLOCATIONS || !opal_budget_allows(bytes) ||
        !network_allocates_untouched_zeroes(vci))
        return;
    struct opal_rdma_memory *memory = opal_calloc(1, sizeof *memory);
    struct opal_mapping mapping;
    /* It also turns to malloc when the segments run out. */
    if (!opal_rdma_register(opal_network->rdma, vci, memory, NULL, bytes) ||
        !opal_mapping_find(memory->address, &mapping) || !mapping.shared) {
        opal_rdma_deregister(memory);
        free(memory);
        return;
    }
    allocations++;
    state->allocation = memory;
    window->base = (void *)(uintptr_t)opal_align_up((uintptr_t)memory->address, window->hints.alignment);
}

void osc_rdma_init(void)
{
    opal_am_register(OMPI_AM_KEYS, osc_rdma_take_key_message, OPAL_AM_USES_NETWORK);
}

static int agree_on_atomics(struct ompi_osc_window *window)
{
    /* Between nodes over TCP, UCX 1.13 only emulates atomics, and 1.22 finds no protocol for them. */
    int wanted = window->hints.single_intrinsic && opal_network->rdma->atomic &&
                 (opal_has_card() || osc_base_on_one_node(window));
    struct ompi_reduction by_all = {MPI_IN_PLACE, ompi_buffer_of(&wanted, 1, MPI_INT), MPI_MIN};
    int rc = ompi_coll_allreduce(window->comm, &by_all, NULL);
    window->hints.single_intrinsic = wanted;
    return rc;
}

/* Pinning places untouched pages, so it is not left to a helper thread, which may run on any core. */
static void register_with_card(struct ompi_osc_window *window)
{
    if (window->flavor == MPI_WIN_FLAVOR_ALLOCATE &&
        opal_rdma_may_register(opal_network->rdma, window->bytes))
        opal_huge_pages_create(window->base, window->bytes);
    osc_rdma_register(window->module, 0);
}

int osc_rdma_create(struct ompi_osc_window *window, int error)
{
    /* A communicator of one rank has not opened its VCI to the network. */
    opal_network->open_vci(window->comm->vci);
    int rc = agree_on_atomics(window);
    error = error ?: rc;
    /* No load or store, and no direct path, may stand in for the network's atomics. */
    bool shortcut = !window->hints.single_intrinsic && opal_param_allows(opal_param.osc, "sm");
    if (window->hints.single_intrinsic)
        window->direct_size = 0;
    struct osc_rdma_state *state = opal_calloc(1, sizeof *state);
    if (!error && !shortcut && window->flavor == MPI_WIN_FLAVOR_ALLOCATE && window->bytes)
        allocate_with_network(window, state);
    struct osc_plan plan = {.vtable = &vtable,
                            .is_near = shortcut ? osc_base_near_by_default : nobody_is_near,
                            .far_endpoint = opal_network->endpoint,
                            .open_rdma = osc_rdma_open_route,
                            .component_state = state};
    rc = osc_base_create(window, &plan, error);
    if (rc != MPI_SUCCESS)
        destroy_state(state);
    else if (window->lock_all.spans_nodes && window->flavor != MPI_WIN_FLAVOR_DYNAMIC &&
             opal_network->rdma->pins_pages())
        register_with_card(window);
    return rc;
}
