/* Post, start, complete and wait. Assertions are hints, and are not needed: MPI_Win_start always waits for
 * its posts, so no operation has to.
 *
 * Invariant: a peer has at most one post and one complete that we have not seen. It cannot post again before
 * our complete, nor complete again before our next post. So the parity of each count says enough, and a pair
 * of ranks shares no more than two bits. */
#include "ompi/mca/osc/base/providers.h"

int osc_base_post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions)
{
    (void)assertions;
    for (int i = 0; i < origins.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, origins.ranks[i]);
        OPAL_ASSERT(osc_has_completed(peer));
        peer->posts_made++;
        peer->sync->post(peer);
    }
    return MPI_SUCCESS;
}

static unsigned parity_of(const struct osc_peer *peer, enum osc_arrival arrival)
{
    return atomic_load(peer->arrivals) >> (peer->slot % OSC_SLOTS_PER_ARRIVAL_WORD * 2 + arrival) & 1;
}

static bool has_posted(const void *subject)
{
    const struct osc_peer *peer = subject;
    return parity_of(peer, OSC_POSTED) != peer->posts_taken % 2;
}

int osc_base_start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions)
{
    (void)assertions;
    int rc = osc_fence_finish_if_opening(window->module);
    for (int i = 0; i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        opal_wait_until(has_posted, osc_explain_post, peer);
        peer->posts_taken++;
    }
    return rc;
}

int osc_base_complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets)
{
    /* A complete could pass RDMA, so that is flushed first, on all targets at once. */
    for (int i = 0; OPAL_OBSERVE(window->busy_peers) && i < targets.count; i++)
        osc_route_begin_flush(osc_peer_of(window, targets.ranks[i]), OSC_RDMA, OSC_FLUSH_REMOTELY);
    bool must_wait = false;
    for (int i = 0; i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        if (osc_route_is_busy(peer, OSC_RDMA))
            osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
        const struct osc_sync *sync = osc_sync_after_operations(peer);
        sync->complete(peer);
        must_wait |= sync != osc_shared->sync;
    }
    const struct osc_module *module = window->module;
    int rc = MPI_SUCCESS;
    for (int i = 0; (must_wait || module->range_errors) && i < targets.count; i++) {
        struct osc_peer *peer = osc_peer_of(window, targets.ranks[i]);
        if (peer->routes[OSC_MESSAGES])
            osc_messages->await_sent(peer);
        rc = osc_take_range_error(peer, rc);
    }
    return rc;
}

bool osc_has_completed(const struct osc_peer *peer)
{
    return parity_of(peer, OSC_COMPLETED) == peer->posts_made % 2;
}

static bool has_completed(const void *peer)
{
    return osc_has_completed(peer);
}

/* It names every origin that is late, and not only the one that the wait has reached. */
static void explain_completes(FILE *text, const void *subject)
{
    osc_explain_completes(text, ((const struct osc_peer *)subject)->module);
}

bool osc_base_wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block)
{
    for (int i = 0; i < origins.count; i++) {
        const struct osc_peer *peer = osc_peer_of(window, origins.ranks[i]);
        if (block)
            opal_wait_until(has_completed, explain_completes, peer);
        else if (!has_completed(peer))
            return false;
    }
    return true;
}
