/* Offering an operation to a peer's routes, and completing what they have taken. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/lenient.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/fatal.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICKETS_ON_STACK 32

/* We did not wait in the latest fence, so the first operation on each peer waits for that peer. */
static void follow_fence(struct osc_peer *peer)
{
    uint64_t fences = OPAL_OBSERVE(peer->module->control->fences);
    if (peer->fence_awaited == fences)
        return;
    peer->sync->follow_fence(peer);
    peer->fence_awaited = fences;
}

static OPAL_NOINLINE int offer(struct osc_peer *peer, const struct ompi_rma *rma)
{
    return OPAL_UNLIKELY(rma->may_delegate) ? osc_transfer_or_delegate(peer, rma) : osc_offer(peer, 0, rma);
}

static OPAL_NOINLINE int transfer_after_fence(struct osc_peer *peer, const struct ompi_rma *rma)
{
    follow_fence(peer);
    return offer(peer, rma);
}

static OPAL_NOINLINE int connect_and_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    ompi_osc_connect_peer(window, rma->rank);
    return osc_base_transfer(window, rma);
}

/* Every call here is a tail call, so it saves no registers. */
int osc_base_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct osc_peer *peer = osc_connected_peer(window, rma->rank);
    if (OPAL_UNLIKELY(!peer))
        return connect_and_transfer(window, rma);
    OPAL_ASSERT(osc_is_locked(peer->module) && rma->bytes);
    if (OPAL_UNLIKELY(peer->module->is_opening))
        return transfer_after_fence(peer, rma);
    if (rma->bytes < peer->queued_below)
        return peer->routes[OSC_MESSAGES]->class->transfer(peer->routes[OSC_MESSAGES], rma);
    return offer(peer, rma);
}

void osc_open_messages(struct osc_peer *peer)
{
    peer->routes[OSC_MESSAGES] = osc_messages->open_route(peer);
    peer->queued_below = SIZE_MAX;
    for (int kind = 0; kind < OSC_MESSAGES; kind++)
        if (peer->routes[kind])
            peer->queued_below = OPAL_MIN(peer->queued_below, peer->routes[kind]->ignores_below);
}

void osc_note_range_error(struct osc_peer *peer)
{
    peer->module->range_errors += !peer->has_range_error;
    peer->has_range_error = true;
    osc_peer_set_busy(peer, true);
}

int osc_take_range_error(struct osc_peer *peer, int rc)
{
    if (OPAL_LIKELY(!peer->has_range_error))
        return rc;
    peer->has_range_error = false;
    peer->module->range_errors--;
    osc_peer_set_busy(peer, peer->busy_routes);
    return rc
               ?: ompi_fail(
                      MPI_ERR_RMA_RANGE,
                      "an earlier operation lay outside the memory that rank %d has attached to its %s%s",
                      peer->core.rank, ompi_osc_label(peer->module->window),
                      ompi_lenient_advice_on_unattached());
}

struct ticket {
    const struct osc_route *route;
    uint64_t number;
};

/* Writes at most OSC_ROUTES tickets, and returns their end. */
OPAL_INLINE struct ticket *begin_flush(struct osc_peer *peer, enum osc_flush_mode mode, struct ticket *next)
{
    for (unsigned left = peer->busy_routes | peer->counting_routes; left; left &= left - 1) {
        struct osc_route *route = peer->routes[__builtin_ctz(left)];
        uint64_t number = route->class->begin_flush(route, mode);
        if (number > route->completed)
            *next++ = (struct ticket){route, number};
    }
    return next;
}

static bool is_done(const void *subject)
{
    const struct ticket *ticket = subject;
    return ticket->route->completed >= ticket->number;
}

static OPAL_NOINLINE void await(const struct ticket *ticket, const struct ticket *end)
{
    for (; ticket < end; ticket++)
        opal_wait_until(is_done, NULL, ticket);
}

void osc_route_begin_flush(struct osc_peer *peer, enum osc_route_kind kind, enum osc_flush_mode mode)
{
    if (osc_route_is_busy(peer, kind))
        peer->routes[kind]->class->begin_flush(peer->routes[kind], mode);
}

void osc_route_flush(struct osc_peer *peer, enum osc_route_kind kind, enum osc_flush_mode mode)
{
    if (!osc_route_is_busy(peer, kind))
        return;
    struct osc_route *route = peer->routes[kind];
    struct ticket ticket = {route, route->class->begin_flush(route, mode)};
    await(&ticket, &ticket + 1);
}

OPAL_INLINE int flush_peer(struct osc_peer *peer, enum osc_flush_mode mode)
{
    struct ticket tickets[OSC_ROUTES], *end = begin_flush(peer, mode, tickets);
    if (end != tickets)
        await(tickets, end);
    return OPAL_UNLIKELY(peer->has_range_error) ? osc_take_range_error(peer, MPI_SUCCESS) : MPI_SUCCESS;
}

int osc_flush_peer(struct osc_peer *peer, enum osc_flush_mode mode)
{
    return flush_peer(peer, mode);
}

int osc_flush_all(struct osc_module *module, enum osc_flush_mode mode)
{
    size_t most = (size_t)OPAL_OBSERVE(module->window->busy_peers) * OSC_ROUTES;
    struct ticket on_stack[TICKETS_ON_STACK];
    struct ticket *tickets = most <= TICKETS_ON_STACK ? on_stack : opal_malloc(most * sizeof *tickets);
    struct ticket *end = tickets;
    for (struct osc_peer *peer = LIST_FIRST(&module->busy_peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, busy_link);
        if (OPAL_OBSERVE(peer->core.busy)) {
            end = begin_flush(peer, mode, end);
        } else {
            peer->is_listed = false;
            LIST_REMOVE(peer, busy_link);
        }
    }
    if (end != tickets)
        await(tickets, end);
    if (tickets != on_stack)
        free(tickets);
    int rc = MPI_SUCCESS;
    for (struct osc_peer *peer = LIST_FIRST(&module->busy_peers), *next; peer && module->range_errors;
         peer = next) {
        next = LIST_NEXT(peer, busy_link);
        rc = osc_take_range_error(peer, rc);
    }
    return rc;
}

int osc_base_flush(struct ompi_osc_window *window, int rank, bool only_locally)
{
    enum osc_flush_mode mode = only_locally ? OSC_FLUSH_LOCALLY : OSC_FLUSH_REMOTELY;
    int rc = MPI_SUCCESS;
    if (rank == OMPI_OSC_ALL_RANKS)
        rc = osc_flush_all(window->module, mode);
    else if (OPAL_OBSERVE(ompi_osc_peek(window, rank)->busy))
        rc = flush_peer((struct osc_peer *)ompi_osc_peek(window, rank), mode);
    opal_full_fence();
    return rc;
}

void osc_base_sync(struct ompi_osc_window *window)
{
    (void)window;
    opal_full_fence();
}

void osc_describe_route(MPI_Info info, const char *name, uint64_t bytes)
{
    char key[MPI_MAX_INFO_KEY], value[24];
    snprintf(key, sizeof key, "oriel_bytes_%s", name);
    const char *so_far = ompi_info_get(info, key);
    snprintf(value, sizeof value, "%" PRIu64, bytes + (so_far ? (uint64_t)strtoull(so_far, NULL, 10) : 0));
    ompi_info_set(info, key, value);
}

void osc_base_describe(struct ompi_osc_window *window, MPI_Info info)
{
    osc_shared->describe(window->module, info);
    const struct osc_module *module = window->module;
    OSC_FOR_EACH_PEER (peer, module)
        for (int kind = 0; kind < OSC_ROUTES; kind++)
            if (peer->routes[kind])
                peer->routes[kind]->class->describe(peer->routes[kind], info);
}
