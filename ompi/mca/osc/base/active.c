/* Post, start, complete and wait. Posts and completes are counted for each peer. Assertions are hints, and
 * are not needed: MPI_Win_start always waits for its posts, so no operation has to. */
#include "ompi/mca/osc/base/messages.h"

/* What a near peer keeps about us. */
static struct osc_peer *ourselves_at(const struct osc_peer *peer)
{
    return &peer->control->near[peer->module->own_slot];
}

static void count_and_ring(const struct osc_peer *peer, _Atomic uint32_t *counter)
{
    atomic_fetch_add(counter, 1);
    opal_bell_ring(&osc_proc_of(peer)->doorbell);
}

int osc_base_post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions)
{
    (void)assertions;
    for (int i = 0; i < origins.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, origins.ranks[i]);
        peer->posts_made++;
        if (peer->control)
            count_and_ring(peer, &ourselves_at(peer)->posts_arrived);
        else
            osc_messages_post(peer);
    }
    return MPI_SUCCESS;
}

int osc_base_start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions)
{
    (void)assertions;
    int rc = osc_fence_settle_if_opening(window->module);
    for (int i = 0; i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        uint32_t taken = peer->posts_taken++;
        OPAL_WAIT_EXPLAINED(atomic_load(&peer->posts_arrived) != taken, osc_explain_post, peer);
    }
    return rc;
}

int osc_base_complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets)
{
    /* Messages may pass RDMA, so that ends first; on all targets at once. */
    for (int i = 0; i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        if (osc_route_is_busy(peer, OSC_RDMA))
            peer->routes[OSC_RDMA]->class->begin_flush(peer->routes[OSC_RDMA], OSC_FLUSH_REMOTELY);
    }
    bool sent = false;
    for (int i = 0; i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        if (osc_route_is_busy(peer, OSC_RDMA))
            osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
        if (peer->control && !osc_route_is_busy(peer, OSC_MESSAGES)) {
            count_and_ring(peer, &ourselves_at(peer)->completes_arrived);
        } else {
            osc_messages_complete(peer);
            sent = true;
        }
    }
    int rc = MPI_SUCCESS;
    for (int i = 0; (sent || ((struct osc_module *)window->module)->refusals) && i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        if (peer->routes[OSC_MESSAGES])
            osc_messages_await_departure(peer);
        rc = osc_take_refusal(peer, rc);
    }
    return rc;
}

bool osc_base_wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block)
{
    for (int i = 0; i < origins.count; i++) {
        const struct osc_peer *peer = osc_peer_of(window, origins.ranks[i]);
        if (block)
            OPAL_WAIT_EXPLAINED(atomic_load(&peer->completes_arrived) == peer->posts_made,
                                osc_explain_completes, window->module);
        else if (atomic_load(&peer->completes_arrived) != peer->posts_made)
            return false;
    }
    return true;
}
