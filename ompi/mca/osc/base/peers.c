/* Finding a module by its id, and a peer by its rank. */
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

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
    int rank = module && module->vci == from->vci
                   ? ompi_group_rank_of(module->window->comm->group, from->process)
                   : MPI_UNDEFINED;
    return rank == MPI_UNDEFINED ? NULL : osc_peer_of(module->window, rank);
}

struct ompi_osc_part ompi_osc_part_of(const struct ompi_osc_window *window, int rank)
{
    const struct osc_module *module = window->module;
    const struct osc_peer *peer = osc_connected_peer(window, rank);
    if (peer)
        return (struct ompi_osc_part){peer->core.size, peer->core.view.disp_unit};
    return module->parts ? module->parts[rank] : (struct ompi_osc_part){window->bytes, window->disp_unit};
}

void osc_peer_init(struct osc_peer *peer, struct osc_module *module, int rank, struct ompi_osc_part part)
{
    peer->module = module;
    peer->sync = peer->control ? osc_shared->sync : osc_messages->sync;
    peer->core.rank = rank;
    peer->core.size = part.size;
    peer->core.view.disp_unit = part.disp_unit;
    peer->core.flush_gate = OMPI_OSC_FLUSH_OPEN;
    if (module->plan.open_rdma)
        peer->routes[OSC_RDMA] = module->plan.open_rdma(peer);
    OPAL_PUBLISH(module->window->peers[rank], &peer->core);
}

struct ompi_osc_peer *ompi_osc_connect_peer(struct ompi_osc_window *window, int rank)
{
    struct osc_module *module = window->module;
    OPAL_ASSERT(osc_is_locked(module) && !osc_connected_peer(window, rank));
    struct osc_peer *peer = aligned_alloc(_Alignof(struct osc_peer), sizeof *peer);
    if (!peer)
        opal_fatal("out of memory");
    memset(peer, 0, sizeof *peer);
    SLIST_INSERT_HEAD(&module->far_peers, peer, far_link);
    osc_peer_init(peer, module, rank, ompi_osc_part_of(window, rank));
    OSC_VERBOSE(window, "rank %d is far, because %s; it is reached by %smessages over %s", rank,
                osc_proc_of(peer) ? "the parameters or hints rule out shared memory"
                                  : "it is on another node",
                peer->routes[OSC_RDMA] ? "RDMA and by " : "", osc_endpoint_of(peer)->transport->name);
    return &peer->core;
}

struct osc_peer *osc_next_peer(const struct osc_module *module, const struct osc_peer *peer)
{
    struct osc_peer *near = module->control->peers;
    if (!peer)
        return near;
    if ((uintptr_t)peer - (uintptr_t)near >= module->near_count * sizeof *near)
        return SLIST_NEXT(peer, far_link);
    ptrdiff_t next = peer - near + 1;
    return next < module->near_count ? &near[next] : SLIST_FIRST(&module->far_peers);
}
