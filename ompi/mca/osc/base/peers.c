/* Finding a module by its id, and a peer by its rank. */
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/fatal.h"

#include <stdlib.h>

#define BUCKET_BITS 10

struct ompi_osc_peer ompi_osc_unconnected_peer;
struct osc_modules osc_modules;
static struct osc_modules buckets[1 << BUCKET_BITS];

static struct osc_modules *bucket_of(uint64_t id)
{
    return &buckets[id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

void osc_module_register(struct osc_module *module)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    LIST_INSERT_HEAD(&osc_modules, module, link);
    LIST_INSERT_HEAD(bucket_of(module->window->id), module, bucket_link);
}

void osc_module_unregister(struct osc_module *module)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    LIST_REMOVE(module, link);
    LIST_REMOVE(module, bucket_link);
}

struct osc_peer *osc_peer_from(const struct opal_endpoint *from, uint64_t id)
{
    struct osc_module *module = LIST_FIRST(bucket_of(id));
    while (module && module->window->id != id)
        module = LIST_NEXT(module, bucket_link);
    int rank = module && module->self && module->vci == from->vci
                   ? ompi_group_rank_of(module->window->comm->group, from->process)
                   : MPI_UNDEFINED;
    return rank == MPI_UNDEFINED ? NULL : osc_peer_of(module->window, rank);
}

struct ompi_osc_part ompi_osc_part_of(const struct ompi_osc_window *window, int rank)
{
    const struct osc_module *module = window->module;
    return module->parts ? module->parts[rank] : (struct ompi_osc_part){window->bytes, window->disp_unit};
}

static int compare_ranks(const void *rank, const void *near)
{
    return *(const int *)rank - ((const struct osc_near *)near)->rank;
}

static void connect_near(struct osc_peer *peer, int slot)
{
    const struct osc_module *module = peer->module;
    peer->slot = slot;
    peer->control = module->near[slot].control;
    peer->sync = osc_shared->sync;
    peer->arrivals = &module->control->arrivals[slot / OSC_SLOTS_PER_ARRIVAL_WORD];
    peer->core.lock_word = &peer->control->lock;
    peer->core.lock_note = &module->control->lock_notes[slot % OSC_LOCK_NOTES];
    peer->core.note = slot + 1;
    peer->core.view.stripes = osc_stripes_of(module, slot);
    if (module->regions)
        peer->core.view.region.detaches = &peer->control->regions.detaches;
    peer->routes[OSC_SHARED] = osc_shared->open_route(peer);
}

static void connect_far(struct osc_peer *peer)
{
    peer->sync = osc_messages->sync;
    peer->arrivals = &peer->far_arrivals;
    peer->core.lock_note = &peer->far_lock_note;
}

static const char *how_near_is_reached(const struct osc_peer *peer)
{
    if (peer->module->regions && peer->module->exports)
        return "loads and stores where it attaches shared memory or what XPMEM maps, and else by messages or "
               "cross-memory attach";
    if (peer->module->regions)
        return "loads and stores where it attaches shared memory, and else by messages or cross-memory "
               "attach";
    if (peer->core.is_by_xpmem)
        return "loads and stores, because XPMEM maps its memory";
    if (peer->core.view.mapped_bytes == peer->core.size)
        return "loads and stores, because all its memory is mapped";
    return "messages or cross-memory attach, where its memory is private";
}

static void tell_routes(const struct osc_peer *peer)
{
    const struct ompi_osc_window *window = peer->module->window;
    const char *rdma = peer->routes[OSC_RDMA] ? "RDMA and by " : "";
    if (peer->control)
        OSC_VERBOSE(window, "rank %d is near; it is reached by %s%s", peer->core.rank, rdma,
                    how_near_is_reached(peer));
    else
        OSC_VERBOSE(
            window, "rank %d is far, because %s; it is reached by %smessages over %s", peer->core.rank,
            osc_proc_of(peer) ? "the parameters or hints rule out shared memory" : "it is on another node",
            rdma, osc_endpoint_of(peer)->transport->name);
}

struct ompi_osc_peer *ompi_osc_connect_peer(struct ompi_osc_window *window, int rank)
{
    struct osc_module *module = window->module;
    OPAL_ASSERT(osc_is_locked(module) && module->control && !osc_connected_peer(window, rank));
    /* Threads that use different peers write to no cache line in common. aligned_alloc is several times
     * slower. */
    void *allocation = opal_malloc(opal_align_up(sizeof(struct osc_peer), OPAL_CACHE_LINE) + OPAL_CACHE_LINE);
    struct osc_peer *peer =
        (struct osc_peer *)((char *)allocation + -(uintptr_t)allocation % OPAL_CACHE_LINE);
    struct ompi_osc_part part = ompi_osc_part_of(window, rank);
    *peer = (struct osc_peer){.core = {.view.disp_unit = part.disp_unit,
                                       .size = part.size,
                                       .rank = rank,
                                       .flush_gate = OMPI_OSC_FLUSH_OPEN},
                              .module = module,
                              .allocation = allocation};
    const struct osc_near *near =
        bsearch(&rank, module->near, module->near_count, sizeof *near, compare_ranks);
    if (near)
        connect_near(peer, (int)(near - module->near));
    else
        connect_far(peer);
    if (module->plan.open_rdma)
        peer->routes[OSC_RDMA] = module->plan.open_rdma(peer);
    SLIST_INSERT_HEAD(&module->peers, peer, link);
    OPAL_PUBLISH(window->peers[rank], &peer->core);
    tell_routes(peer);
    return &peer->core;
}
