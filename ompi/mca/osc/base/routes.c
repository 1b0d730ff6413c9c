/* Offering an operation to a peer's routes, and completing what they have taken. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/lenient.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/base/messages.h"
#include "ompi/mca/osc/base/shared.h"
#include "opal/base/fatal.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICKETS_ON_STACK 32

int osc_base_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct osc_peer *peer = osc_peer_of(window, rma->rank);
    if (OPAL_UNLIKELY(peer->module->is_opening))
        osc_fence_await(peer);
    return osc_offer(peer, 0, rma);
}

void osc_note_refusal(struct osc_peer *peer)
{
    peer->module->refusals += !peer->refused;
    peer->refused = true;
    osc_peer_set_busy(peer, true);
}

int osc_take_refusal(struct osc_peer *peer, int rc)
{
    if (OPAL_LIKELY(!peer->refused))
        return rc;
    peer->refused = false;
    peer->module->refusals--;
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
OPAL_INLINE struct ticket *begin_flush(struct osc_peer *peer, enum osc_flush manner, struct ticket *next)
{
#pragma GCC unroll 3
    for (int kind = 0; kind < OSC_ROUTES; kind++) {
        struct osc_route *route = peer->routes[kind];
        uint64_t number = route ? route->class->begin_flush(route, manner) : 0;
        if (number && number > route->completed)
            *next++ = (struct ticket){route, number};
    }
    return next;
}

static OPAL_NOINLINE void await(const struct ticket *ticket, const struct ticket *end)
{
    for (; ticket < end; ticket++)
        OPAL_WAIT_UNTIL(ticket->route->completed >= ticket->number);
}

void osc_route_flush(struct osc_peer *peer, enum osc_route_kind kind, enum osc_flush manner)
{
    if (!osc_route_is_busy(peer, kind))
        return;
    struct osc_route *route = peer->routes[kind];
    struct ticket ticket = {route, route->class->begin_flush(route, manner)};
    await(&ticket, &ticket + 1);
}

OPAL_INLINE int flush_peer(struct osc_peer *peer, enum osc_flush manner)
{
    struct ticket tickets[OSC_ROUTES], *end = begin_flush(peer, manner, tickets);
    if (end != tickets)
        await(tickets, end);
    return OPAL_UNLIKELY(peer->refused) ? osc_take_refusal(peer, MPI_SUCCESS) : MPI_SUCCESS;
}

int osc_flush_peer(struct osc_peer *peer, enum osc_flush manner)
{
    return flush_peer(peer, manner);
}

int osc_flush_all(struct osc_module *module, enum osc_flush manner)
{
    size_t most = (size_t)OPAL_OBSERVE(module->window->busy_peers) * OSC_ROUTES;
    struct ticket on_stack[TICKETS_ON_STACK];
    struct ticket *tickets = most <= TICKETS_ON_STACK ? on_stack : opal_malloc(most * sizeof *tickets);
    struct ticket *end = tickets;
    for (struct osc_peer *peer = LIST_FIRST(&module->busy_peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, busy_link);
        if (OPAL_OBSERVE(peer->core.busy)) {
            end = begin_flush(peer, manner, end);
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
    for (struct osc_peer *peer = LIST_FIRST(&module->busy_peers), *next; peer && module->refusals;
         peer = next) {
        next = LIST_NEXT(peer, busy_link);
        rc = osc_take_refusal(peer, rc);
    }
    return rc;
}

int osc_base_flush(struct ompi_osc_window *window, int rank, bool only_locally)
{
    enum osc_flush manner = only_locally ? OSC_FLUSH_LOCALLY : OSC_FLUSH_REMOTELY;
    int rc = MPI_SUCCESS;
    if (rank == OMPI_OSC_ALL_RANKS)
        rc = osc_flush_all(window->module, manner);
    else if (OPAL_OBSERVE(ompi_osc_peek(window, rank)->busy))
        rc = flush_peer((struct osc_peer *)ompi_osc_peek(window, rank), manner);
    opal_full_fence();
    return rc;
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
    osc_shared_describe(window->module, info);
    for (const struct osc_peer *peer = NULL; (peer = osc_next_peer(window->module, peer));)
        for (int kind = 0; kind < OSC_ROUTES; kind++)
            if (peer->routes[kind])
                peer->routes[kind]->class->describe(peer->routes[kind], info);
}
