#include "opal/transport/transport.h"

#include "opal/base/bulk_copy.h"
#include "opal/base/fatal.h"
#include "opal/event/loop.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"
#include "opal/shmem/cross_memory.h"
#include "opal/transport/lifeline.h"
#include "opal/transport/shm/shm.h"
#include "opal/transport/tcp/tcp.h"
#include "opal/transport/ucx/ucx.h"
#include "opal/wait/helper.h"

#include <stdlib.h>
#include <string.h>

struct opal_endpoint **opal_endpoints[OPAL_VCIS];
uint8_t opal_am_flags[OPAL_AM_TAGS];

static opal_am_handler *handlers[OPAL_AM_TAGS];
static bool shm_allowed, tcp_in_use, ucx_tried, ucx_carries_all;

void opal_am_register(opal_am_tag tag, opal_am_handler *handler, unsigned flags)
{
    opal_am_flags[tag] = flags;
    handlers[tag] = handler;
}

void opal_am_deliver(struct opal_endpoint *from, unsigned tag, const void *message, size_t bytes)
{
    if (OPAL_UNLIKELY(tag >= OPAL_AM_TAGS || !handlers[tag] || !handlers[tag](from, message, bytes)))
        opal_fatal("rank %d sent a malformed message over %s (type %u, %zu bytes)", from->process,
                   from->transport->name, tag, bytes);
}

void opal_am_fill(struct opal_endpoint *to, void *room, const void *data, size_t bytes)
{
    if (bytes >= OPAL_SMALLEST_FILL && to->transport->fill)
        to->transport->fill(to, room, data, bytes);
    else if (bytes)
        opal_copy(room, data, bytes);
}

void opal_am_send(struct opal_endpoint *to, opal_am_tag tag, const void *header, size_t header_bytes,
                  const void *data, size_t data_bytes)
{
    if (to->transport->send) {
        to->transport->send(to, tag, header, header_bytes, data, data_bytes);
        return;
    }
    char *message = opal_am_reserve(to, header_bytes + data_bytes);
    opal_am_fill(to, message + header_bytes, data, data_bytes);
    memcpy(message, header, header_bytes);
    opal_am_commit(to, tag, header_bytes + data_bytes);
}

bool opal_transport_shares_memory(void)
{
    return shm_allowed;
}

bool opal_shares_memory_with(int rank)
{
    return rank == opal_job.rank || (shm_allowed && opal_job.local_rank_of[rank] >= 0);
}

bool opal_transport_tries_ucx(void)
{
    return ucx_tried;
}

static struct opal_endpoint *route_to(int rank)
{
    if (ucx_carries_all && rank != opal_job.rank)
        return opal_ucx_open(0, rank);
    if (opal_shares_memory_with(rank))
        return opal_shm_open(rank);
    return opal_param_allows(opal_param.pml, "ucx") && opal_ucx_has_rdma_to(rank) ? opal_ucx_open(0, rank)
                                                                                  : opal_tcp_open(rank);
}

struct opal_endpoint *opal_endpoint_open(int vci, int process)
{
    opal_endpoints[vci][process] = route_to(process);
    return opal_endpoints[vci][process];
}

static void start_networks(bool ucx_required)
{
    struct {
        struct opal_tcp_contact tcp;
        char ucx[OPAL_MODEX_BYTES - sizeof(struct opal_tcp_contact)];
    } modex = {0};
    if (tcp_in_use && !opal_param_allows(opal_param.btl, "tcp"))
        opal_fatal("--mca btl %s leaves no transport to some ranks; allow tcp", opal_param.btl);
    if (tcp_in_use)
        opal_tcp_init(&modex.tcp);
    size_t ucx_bytes = ucx_tried && (ucx_required || opal_ucx_sees_a_card())
                           ? opal_ucx_init(ucx_required, modex.ucx, sizeof modex.ucx)
                           : 0;
    opal_pm_exchange(&modex, sizeof modex.tcp + ucx_bytes);
    if (ucx_bytes)
        opal_ucx_start_serving();
}

void opal_transport_init(void)
{
    opal_endpoints[0] = opal_calloc(opal_job.size, sizeof(struct opal_endpoint *));
    shm_allowed = opal_param_allows(opal_param.btl, "sm");
    opal_cross_memory_init();
    opal_shm_init();

    ucx_carries_all = opal_param_names(opal_param.pml, "ucx") && !opal_param_names(opal_param.pml, "ob1");
    bool ucx_required = ucx_carries_all || opal_param_names(opal_param.osc, "ucx");
    bool ucx_allowed = opal_param_allows(opal_param.osc, "ucx") || opal_param_allows(opal_param.pml, "ucx");
    ucx_tried = ucx_required || (ucx_allowed && opal_job.size > opal_job.local_size);
    bool lifelines =
        ucx_carries_all && opal_job.size > opal_job.local_size && opal_param_allows(opal_param.btl, "tcp");
    tcp_in_use = lifelines || (!ucx_carries_all && opal_job.size > (shm_allowed ? opal_job.local_size : 1));
    if (tcp_in_use || ucx_tried)
        start_networks(ucx_required);
    opal_lifelines_open(lifelines);
}

void opal_transport_finalize(void)
{
    opal_lifelines_await();
    if (tcp_in_use)
        opal_tcp_hang_up();
    opal_helper_stop();
    opal_loop_stop();
    if (ucx_tried)
        opal_ucx_finalize();
    if (tcp_in_use)
        opal_tcp_finalize();
    opal_shm_finalize();
    opal_cross_memory_finalize();
    free(opal_endpoints[0]);
}
