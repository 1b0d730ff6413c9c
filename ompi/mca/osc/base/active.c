/* Active-target synchronization. Posts are counted for each peer and completes in total. Assertions
 * are hints, and are not needed: MPI_Win_start always waits for its posts, so no operation has to. */
#include "ompi/coll/coll.h"
#include "ompi/mca/osc/base/channel.h"

int osc_base_settle(struct ompi_osc_window *window)
{
    struct osc_module *module = window->module;
    module->in_fence = true;
    int rc = osc_base_flush(window, OMPI_OSC_ALL_RANKS, false);
    module->in_fence = false;
    return rc;
}

int osc_base_fence(struct ompi_osc_window *window, int assertions)
{
    (void)assertions;
    int late_error = osc_base_settle(window);
    int rc = ompi_coll_barrier(window->comm);
    return late_error ? late_error : rc;
}

static void count_and_ring(struct osc_module *module, int rank, _Atomic uint32_t *counter)
{
    atomic_fetch_add(counter, 1);
    opal_bell_ring(&osc_proc_of(module, rank)->doorbell);
}

int osc_base_post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions)
{
    (void)assertions;
    struct osc_module *module = window->module;
    for (int i = 0; i < origins.count; i++) {
        int rank = origins.ranks[i];
        const struct osc_peer *peer = &module->peers[rank];
        struct osc_request post = {.module = peer->id, .flags = OSC_POST};
        window->targets[rank].posts++;
        if (peer->control)
            count_and_ring(module, rank, &peer->control->posts[window->rank]);
        else
            opal_am_send(osc_channel_to(module, rank)->endpoint, OPAL_AM_RMA_REQUEST, &post, sizeof post,
                         NULL, 0);
    }
    return MPI_SUCCESS;
}

int osc_base_start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions)
{
    (void)assertions;
    struct osc_module *module = window->module;
    for (int i = 0; i < targets.count; i++) {
        int rank = targets.ranks[i];
        uint32_t taken = module->peers[rank].posts_taken++;
        struct osc_awaited awaited = {module, rank};
        OPAL_WAIT_EXPLAINED(atomic_load(&module->control->posts[rank]) != taken, osc_explain_post, &awaited);
    }
    return MPI_SUCCESS;
}

int osc_base_complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets)
{
    struct osc_module *module = window->module;
    bool sent = false;
    for (int i = 0; i < targets.count; i++) {
        int rank = targets.ranks[i];
        struct osc_control *control = module->peers[rank].control;
        window->targets[rank].completes++;
        if (control && !OPAL_OBSERVE(window->targets[rank].queued)) {
            count_and_ring(module, rank, &control->completes);
            continue;
        }
        /* Only a reply can say that a far dynamic target refused something. */
        osc_channel_push(osc_channel_to(module, rank),
                         OSC_COMPLETE | (window->regions && !control ? OSC_REPLY : 0));
        sent = true;
    }
    for (int i = 0; sent && i < targets.count; i++) {
        const struct osc_channel *channel = module->peers[targets.ranks[i]].channel;
        if (channel) /* the target must not depend on our coming back to send the rest */
            OPAL_WAIT_UNTIL(channel->replies_seen == channel->replies_asked &&
                            opal_endpoint_has_room(channel->endpoint));
    }
    return osc_take_late_error(module);
}

bool osc_base_wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block)
{
    struct osc_module *module = window->module;
    uint32_t expected = module->completes_taken + origins.count;
    if (block)
        OPAL_WAIT_EXPLAINED(atomic_load(&module->control->completes) == expected, osc_explain_completes,
                            module);
    else if (atomic_load(&module->control->completes) != expected)
        return false;
    module->completes_taken = expected;
    return true;
}
