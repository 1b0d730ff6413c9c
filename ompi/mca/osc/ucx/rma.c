/* Contiguous puts and gets on far peers, as UCP operations on registered memory, and their completion. */
#include "ompi/mca/osc/ucx/state.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>

/* Beyond this many incomplete operations to one peer, the next waits. */
#define MAX_PENDING 1024
/* An operation this small rides with a lock that has not been sent, which saves two round trips. */
#define RIDES_WITH_LOCK 1024

struct osc_ucx_peer *osc_ucx_peer_of(struct osc_module *module, int rank)
{
    struct osc_ucx_peer **peer = &((struct osc_ucx_state *)module->component_state)->peers[rank];
    if (OPAL_UNLIKELY(!*peer)) {
        *peer = opal_calloc(1, sizeof **peer);
        (*peer)->channel = osc_channel_to(module, rank);
    }
    return *peer;
}

static bool rides_with_lock(const struct osc_channel *channel, size_t bytes)
{
    return (channel->batch_flags & OSC_LOCK_ANY) &&
           channel->batch_used + channel->batch_fetched_bytes + bytes <= RIDES_WITH_LOCK;
}

static OPAL_NOINLINE void activate(struct osc_ucx_state *state, struct osc_ucx_peer *peer)
{
    peer->listed = true;
    peer->next_active = state->active;
    state->active = peer;
    peer->channel->bypassed = true;
    osc_channel_unsettle(peer->channel);
}

OPAL_INLINE void start(struct osc_ucx_state *state, struct osc_ucx_peer *peer,
                       const struct opal_ucx_place *place, uint64_t offset, const void *origin, void *result,
                       size_t bytes, struct opal_ucx_batch *batch)
{
    state->bytes_by_rma += bytes;
    if (result) {
        opal_ucx_get(place, offset, result, bytes, batch);
    } else {
        peer->has_unflushed_puts = true;
        opal_ucx_put(place, offset, origin, bytes, batch);
    }
    /* A get that is complete already leaves its flush on the direct path. */
    if (OPAL_UNLIKELY(!peer->listed) && (peer->has_unflushed_puts || peer->batch.pending))
        activate(state, peer);
}

/* A request counts as one operation of its peer's batch. */
struct requested {
    struct opal_ucx_batch own, *of_peer;
    MPI_Request request;
};

static void complete_request(struct opal_ucx_batch *batch)
{
    struct requested *requested = (struct requested *)batch;
    requested->of_peer->pending--;
    ompi_request_complete(requested->request, MPI_SUCCESS);
    free(requested);
}

int osc_ucx_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct osc_module *module = window->module;
    if (rma->action > OMPI_RMA_GET)
        return window->hints.single_intrinsic ? osc_ucx_accumulate(window, rma)
                                              : osc_base_transfer(window, rma);
    const struct ompi_buffer *local = rma->action == OMPI_RMA_PUT ? &rma->origin : &rma->result;
    if (module->peers[rma->rank].control || !rma->target.type->dense_size || !local->type->dense_size)
        return osc_base_transfer(window, rma);
    struct osc_ucx_peer *peer = osc_ucx_peer_of(module, rma->rank);
    struct opal_ucx_place place;
    if (rides_with_lock(peer->channel, rma->bytes) ||
        !osc_ucx_locate(module, peer, rma->low, rma->high, &place))
        return osc_base_transfer(window, rma);
    if (!window->regions)
        peer->window = place;
    osc_channel_hold_lock(peer->channel);
    OPAL_WAIT_UNTIL(peer->batch.pending < MAX_PENDING);

    struct opal_ucx_batch *batch = &peer->batch;
    if (rma->request) {
        struct requested *requested = opal_malloc(sizeof *requested);
        *requested =
            (struct requested){.own.emptied = complete_request, .of_peer = batch, .request = rma->request};
        batch->pending++;
        batch = &requested->own;
    }
    start(module->component_state, peer, &place, rma->low, rma->origin.base, rma->result.base, rma->bytes,
          batch);
    if (rma->request && !batch->pending)
        complete_request(batch);
    return MPI_SUCCESS;
}

static OPAL_NOINLINE bool transfer_plain_by_message(struct ompi_osc_window *window,
                                                    const struct ompi_plain_rma *rma)
{
    const struct osc_peer *peer = &((struct osc_module *)window->module)->peers[rma->rank];
    bool by_message = rma->action > OMPI_RMA_GET
                          ? !window->hints.single_intrinsic
                          : peer->control || (peer->channel && rides_with_lock(peer->channel, rma->bytes));
    return by_message && osc_base_transfer_plain(window, rma);
}

bool osc_ucx_transfer_plain(struct ompi_osc_window *window, const struct ompi_plain_rma *rma)
{
    struct osc_ucx_state *state = osc_ucx_state_of(window);
    struct osc_ucx_peer *peer = state->peers[rma->rank];
    if (rma->action > OMPI_RMA_GET || !peer || !peer->window.key ||
        (peer->channel->batch_flags & OSC_LOCK_ANY) || osc_channel_awaits_lock(peer->channel) ||
        peer->batch.pending >= MAX_PENDING)
        return transfer_plain_by_message(window, rma);
    start(state, peer, &peer->window, rma->offset, rma->origin, rma->result, rma->bytes, &peer->batch);
    return true;
}

OPAL_INLINE void begin_flush(struct osc_ucx_peer *peer, bool only_locally)
{
    if (peer->has_unflushed_puts && !only_locally) {
        peer->has_unflushed_puts = false;
        opal_ucx_flush(peer->channel->endpoint, &peer->batch);
    }
}

static void forget_idle_peers(struct osc_ucx_state *state)
{
    for (struct osc_ucx_peer **link = &state->active, *peer; (peer = *link);) {
        peer->channel->bypassed = peer->listed = peer->has_unflushed_puts || peer->batch.pending;
        if (peer->listed) {
            link = &peer->next_active;
        } else {
            *link = peer->next_active;
            osc_channel_settle_if_idle(peer->channel);
        }
    }
}

static OPAL_NOINLINE void await_batch(const struct opal_ucx_batch *batch)
{
    OPAL_WAIT_UNTIL(!batch->pending);
}

static OPAL_NOINLINE void complete_on_all(struct osc_ucx_state *state, bool only_locally)
{
    for (struct osc_ucx_peer *peer = state->active; peer; peer = peer->next_active)
        begin_flush(peer, only_locally);
    /* Other threads only add to the front of the list while we walk it. */
    state->flushing_threads++;
    for (struct osc_ucx_peer *peer = state->active; peer; peer = peer->next_active)
        await_batch(&peer->batch);
    if (--state->flushing_threads == 0)
        forget_idle_peers(state);
}

OPAL_INLINE void complete_on(struct osc_ucx_peer *peer, bool only_locally)
{
    begin_flush(peer, only_locally);
    if (peer->batch.pending)
        await_batch(&peer->batch);
}

void osc_ucx_complete(struct ompi_osc_window *window, int rank, bool only_locally)
{
    struct osc_ucx_state *state = osc_ucx_state_of(window);
    if (rank != OMPI_OSC_ALL_RANKS && state->peers[rank])
        complete_on(state->peers[rank], only_locally);
    else if (rank == OMPI_OSC_ALL_RANKS && state->active)
        complete_on_all(state, only_locally);
}

static OPAL_NOINLINE int flush_both(struct ompi_osc_window *window, int rank, bool only_locally)
{
    osc_ucx_complete(window, rank, only_locally);
    return osc_base_flush(window, rank, only_locally);
}

int osc_ucx_flush(struct ompi_osc_window *window, int rank, bool only_locally)
{
    struct osc_module *module = window->module;
    struct osc_ucx_peer *peer = rank == OMPI_OSC_ALL_RANKS ? NULL : osc_ucx_state_of(window)->peers[rank];
    if (!peer || !osc_channel_is_idle(peer->channel) || module->refused_by)
        return flush_both(window, rank, only_locally);
    complete_on(peer, only_locally);
    opal_full_fence();
    return MPI_SUCCESS;
}
