/* Dense puts and gets on far peers, as RDMA on registered memory, and their completion. */
#include "ompi/mca/osc/base/rdma/route.h"
#include "ompi/mca/osc/framework.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* At this many incomplete operations a generation closes, and its issuer waits for the one before. */
#define MOST_PENDING 512
/* A notification must wait for RDMA to complete, so short data is quicker in the same message. */
#define LARGEST_WITH_NOTIFICATION (32 << 10)
#define LARGEST_COPIED_PUT 256

OPAL_INLINE void idle_if_done(struct osc_rdma_route *route)
{
    if (STAILQ_EMPTY(&route->closed) && !route->open->batch.pending && !route->has_unflushed_puts)
        osc_route_set_busy(&route->route, OSC_RDMA, false);
}

static void retire_generations(struct opal_rdma_batch *emptied)
{
    struct osc_rdma_route *route = ((struct osc_rdma_generation *)emptied)->route;
    for (struct osc_rdma_generation *oldest;
         (oldest = STAILQ_FIRST(&route->closed)) && !oldest->batch.pending;) {
        STAILQ_REMOVE_HEAD(&route->closed, link);
        route->route.completed++;
        free(route->spare);
        route->spare = oldest;
    }
    idle_if_done(route);
}

static void open_generation(struct osc_rdma_route *route)
{
    route->open = route->spare ?: opal_malloc(sizeof *route->open);
    route->spare = NULL;
    *route->open = (struct osc_rdma_generation){.batch.emptied = retire_generations, .route = route};
}

static OPAL_NOINLINE void close_generation(struct osc_rdma_route *route)
{
    STAILQ_INSERT_TAIL(&route->closed, route->open, link);
    route->generations_closed++;
    open_generation(route);
}

/* A card acknowledges a put before PCIe has delivered it, and may let a later write pass it. No read does. */
static void read_back(struct osc_rdma_route *route)
{
    route->rdma->get(&route->place, route->latest.low, &route->read_back, 1, &route->open->batch);
}

static uint64_t begin_flush(struct osc_route *base, enum osc_flush_mode mode)
{
    struct osc_rdma_route *route = (struct osc_rdma_route *)base;
    if (route->has_unflushed_puts && mode != OSC_FLUSH_LOCALLY) {
        route->has_unflushed_puts = false;
        if (route->needs_read_back && route->latest.key)
            read_back(route);
        route->rdma->flush(route->place.owner, &route->open->batch);
    }
    if (route->open->batch.pending)
        close_generation(route);
    else
        idle_if_done(route);
    return route->generations_closed;
}

/* A request, or a put of a copy, counts as one operation of its generation. */
struct requested {
    struct opal_rdma_batch own, *of_generation;
    MPI_Request request;
    char copy[];
};

static void complete_request(struct opal_rdma_batch *batch)
{
    struct requested *requested = (struct requested *)batch;
    if (--requested->of_generation->pending == 0)
        retire_generations(requested->of_generation);
    if (requested->request)
        ompi_request_complete(requested->request, MPI_SUCCESS);
    free(requested);
}

OPAL_INLINE void issue(struct osc_rdma_route *route, const struct ompi_rma *rma,
                       struct opal_rdma_batch *batch)
{
    route->bytes_by_rma += rma->bytes;
    if (rma->action == OMPI_RMA_GET) {
        route->rdma->get(&route->place, rma->low, rma->result.base, rma->bytes, batch);
    } else {
        route->has_unflushed_puts = true;
        route->rdma->put(&route->place, rma->low, rma->origin.base, rma->bytes, batch);
    }
}

OPAL_INLINE bool needs_copy(const struct ompi_rma *rma)
{
    return OPAL_UNLIKELY(ompi_osc_copies_short_puts) && rma->action == OMPI_RMA_PUT &&
           rma->bytes <= LARGEST_COPIED_PUT;
}

static OPAL_NOINLINE void issue_with_request(struct osc_rdma_route *route, const struct ompi_rma *rma)
{
    struct ompi_rma issued = *rma;
    size_t copied = needs_copy(rma) ? rma->bytes : 0;
    struct requested *requested = opal_malloc(sizeof *requested + copied);
    *requested = (struct requested){
        .own.emptied = complete_request, .of_generation = &route->open->batch, .request = rma->request};
    route->open->batch.pending++;
    if (copied)
        issued.origin.base = memcpy(requested->copy, rma->origin.base, copied);
    issue(route, &issued, &requested->own);
    if (!requested->own.pending)
        complete_request(&requested->own);
}

struct ticket_wait {
    const struct osc_route *route;
    uint64_t ticket;
};

static bool ticket_is_done(const void *subject)
{
    const struct ticket_wait *wait = subject;
    return wait->route->completed >= wait->ticket;
}

static OPAL_NOINLINE void hold_back(struct osc_rdma_route *route)
{
    struct ticket_wait before = {&route->route, route->generations_closed};
    close_generation(route);
    opal_wait_until(ticket_is_done, NULL, &before);
}

/* Where the target's CPU serves RDMA anyway, a run of short operations is quicker as one message. The first
 * does not know what follows, and expects what happened last time. */
OPAL_INLINE bool prefers_messages(const struct osc_rdma_route *route, size_t bytes)
{
    return OPAL_UNLIKELY(bytes < route->runs_from) && (route->route.peer->busy_routes || route->had_run);
}

static int transfer(struct osc_route *base, const struct ompi_rma *rma)
{
    struct osc_rdma_route *route = (struct osc_rdma_route *)base;
    struct osc_peer *peer = base->peer;
    if (rma->action > OMPI_RMA_GET)
        return peer->module->window->hints.single_intrinsic ? osc_rdma_accumulate(route, rma) : OSC_DECLINED;
    if (!rma->dense || peer->control || (rma->notifies && rma->bytes <= LARGEST_WITH_NOTIFICATION))
        return OSC_DECLINED;
    if (OPAL_UNLIKELY(peer->lock_pending)) {
        if (peer->sync->can_join_lock(peer, rma->bytes))
            return OSC_DECLINED;
        peer->sync->await_lock(peer);
    }
    if (!route->place.owner)
        osc_rdma_connect(route);
    if (prefers_messages(route, rma->bytes)) {
        route->had_run = peer->busy_routes;
        return OSC_DECLINED;
    }
    if (!osc_rdma_locate(route, rma->low, rma->high))
        return OSC_DECLINED;
    if (rma->request || needs_copy(rma))
        issue_with_request(route, rma);
    else
        issue(route, rma, &route->open->batch);
    /* A get that is complete already leaves its flush on the direct path. */
    if (route->has_unflushed_puts || route->open->batch.pending)
        osc_route_set_busy(base, OSC_RDMA, true);
    if (OPAL_UNLIKELY(route->open->batch.pending >= MOST_PENDING))
        hold_back(route);
    return MPI_SUCCESS;
}

/* The usual case of the above, which saves the time of describing and offering the operation. */
static bool start_copy(struct ompi_osc_peer *core, bool is_get, uint64_t offset, void *local, size_t bytes)
{
    struct osc_peer *peer = OPAL_CONTAINER_OF(core, struct osc_peer, core);
    struct osc_rdma_route *route = (struct osc_rdma_route *)peer->routes[OSC_RDMA];
    struct opal_rdma_batch *batch = &route->open->batch;
    if (OPAL_UNLIKELY(peer->module->is_opening | peer->lock_pending | ompi_osc_copies_short_puts) ||
        OPAL_UNLIKELY(offset < route->latest.low || offset + bytes > route->latest.high ||
                      !route->latest.key) ||
        OPAL_UNLIKELY(batch->pending >= MOST_PENDING - 1) || prefers_messages(route, bytes))
        return false;
    route->bytes_by_rma += bytes;
    if (is_get) {
        route->rdma->get(&route->place, offset, local, bytes, batch);
        if (batch->pending)
            osc_route_set_busy(&route->route, OSC_RDMA, true);
    } else {
        route->has_unflushed_puts = true;
        osc_route_set_busy(&route->route, OSC_RDMA, true);
        route->rdma->put(&route->place, offset, local, bytes, batch);
    }
    return true;
}

void osc_rdma_describe_bytes(MPI_Info info, uint64_t by_rma, uint64_t by_atomics)
{
    char name[64];
    snprintf(name, sizeof name, "%s_rma", opal_network->name);
    osc_describe_route(info, name, by_rma);
    snprintf(name, sizeof name, "%s_atomics", opal_network->name);
    if (opal_network->rdma->atomic)
        osc_describe_route(info, name, by_atomics);
}

static void describe(const struct osc_route *base, MPI_Info info)
{
    const struct osc_rdma_route *route = (const struct osc_rdma_route *)base;
    osc_rdma_describe_bytes(info, route->bytes_by_rma, route->bytes_by_atomics);
}

static void close_route(struct osc_route *base)
{
    struct osc_rdma_route *route = (struct osc_rdma_route *)base;
    osc_rdma_drop_keys(route);
    free(route->open);
    free(route->spare);
    free(route);
}

struct osc_route *osc_rdma_open_route(struct osc_peer *peer)
{
    static const struct osc_route_class class = {.kind = OSC_RDMA,
                                                 .transfer = transfer,
                                                 .begin_flush = begin_flush,
                                                 .describe = describe,
                                                 .close = close_route};
    if (peer->control && !peer->module->window->hints.single_intrinsic)
        return NULL;
    struct osc_rdma_route *route = opal_calloc(1, sizeof *route);
    route->route = (struct osc_route){.class = &class, .peer = peer};
    STAILQ_INIT(&route->closed);
    open_generation(route);
    peer->core.start_copy = peer->control ? NULL : start_copy;
    return &route->route;
}
