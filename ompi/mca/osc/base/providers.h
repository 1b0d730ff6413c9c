/* The two providers that every component's windows are built on: shared memory for near peers, and messages
 * for whatever else. The framework hands their tables to the base, which knows them by nothing else. */
#pragma once

#include "ompi/mca/osc/base/route.h"

/* Provides a window's memory, and makes as much of it as it can reachable from the near peers. */
struct osc_shared_provider {
    /* Says in `info` where our part lies, or that it is to lie in the node block. */
    int (*expose)(struct osc_module *module, struct osc_part_info *info);
    /* Once the node block is mapped: clears our part if it lies there, maps the near ranks' parts that lie
     * elsewhere, and sets `window->gets_messages` if they cannot map all of ours. */
    int (*map)(struct osc_module *module, const struct osc_part_info *infos);
    /* Also fills in the near peer's view. */
    struct osc_route *(*open_route)(struct osc_peer *peer);
    /* Says how much of our memory has moved, and why the rest has not. */
    void (*describe)(const struct osc_module *module, MPI_Info info);
    /* Undoes `expose` and `map`, once the routes are closed and no other rank uses our memory any more. */
    void (*withdraw)(struct osc_module *module);
    const struct osc_sync *sync;
};

struct osc_message_provider {
    struct osc_route *(*open_route)(struct osc_peer *peer);
    /* While the window is made, if near ranks may send us requests. */
    void (*listen)(struct osc_module *module);
    /* Follows a complete, and returns once the peer no longer depends on our coming back into MPI. */
    void (*await_sent)(struct osc_peer *peer);
    /* Serves the requests that were waiting for this rank to enter a fence. */
    void (*fence_entered)(struct osc_module *module);
    const struct osc_sync *sync;
};

void osc_base_init(const struct osc_shared_provider *shared, const struct osc_message_provider *messages);
extern OPAL_HIDDEN const struct osc_shared_provider *osc_shared;
extern OPAL_HIDDEN const struct osc_message_provider *osc_messages;

void osc_open_messages(struct osc_peer *peer);

/* Opens the message route if need be. */
OPAL_INLINE struct osc_route *osc_messages_to(struct osc_peer *peer)
{
    if (OPAL_UNLIKELY(!peer->routes[OSC_MESSAGES]))
        osc_open_messages(peer);
    return peer->routes[OSC_MESSAGES];
}

/* Offers an operation to the peer's routes, from the `first` kind on. */
OPAL_INLINE int osc_offer(struct osc_peer *peer, int first, const struct ompi_rma *rma)
{
#pragma GCC unroll 2
    for (int kind = first; kind < OSC_MESSAGES; kind++) {
        struct osc_route *route = peer->routes[kind];
        int rc = route ? route->class->transfer(route, rma) : OSC_DECLINED;
        if (rc != OSC_DECLINED)
            return rc;
    }
    struct osc_route *messages = osc_messages_to(peer);
    return messages->class->transfer(messages, rma);
}

/* For a step that must follow our operations. Even to a near peer, it is a message while some of those are.
 */
OPAL_INLINE const struct osc_sync *osc_sync_after_operations(const struct osc_peer *peer)
{
    return osc_route_is_busy(peer, OSC_MESSAGES) ? osc_messages->sync : peer->sync;
}
