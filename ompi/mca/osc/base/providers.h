/* The two providers that every component's windows are built on: shared memory for near peers, and messages
 * for whatever else. The framework hands their tables to the base, which knows them by nothing else. */
#pragma once

#include "ompi/mca/osc/base/route.h"

/* What a rank tells its near peers about its part of a new window. The `mapped_bytes` of it from `first` on
 * lie at `memory_offset` of the node's segment. */
struct osc_part_info {
    int64_t error;
    struct ompi_osc_part part;
    uint64_t control_offset;
    uint64_t address, memory_offset, first, mapped_bytes;
};

/* Provides a window's memory, and makes as much of it as it can reachable from the near peers. */
struct osc_shared_provider {
    /* Fills in the last four fields of `info`, unless there is an `error` already. Collective only for the
     * flavour MPI_WIN_FLAVOR_SHARED. */
    int (*expose)(struct osc_module *module, struct osc_part_info *info, int error);
    /* Opens the route to each near peer, and sets `window->gets_messages` if they cannot map all our memory.
     */
    int (*connect)(struct osc_module *module, const struct osc_part_info *infos);
    /* Says how much of our memory has moved, and why the rest has not. */
    void (*describe)(const struct osc_module *module, MPI_Info info);
    /* Undoes `expose`, once the routes are closed and no other rank uses our memory any more. */
    void (*withdraw)(struct osc_module *module);
    const struct osc_sync *sync;
};

struct osc_message_provider {
    struct osc_route *(*open_route)(struct osc_peer *peer);
    /* Follows a complete, and returns once the peer no longer depends on our coming back into MPI. */
    void (*await_sent)(struct osc_peer *peer);
    /* Serves the requests that were waiting for this rank to enter a fence. */
    void (*fence_entered)(struct osc_module *module);
    const struct osc_sync *sync;
};

void osc_base_init(const struct osc_shared_provider *shared, const struct osc_message_provider *messages);
extern OPAL_HIDDEN const struct osc_shared_provider *osc_shared;
extern OPAL_HIDDEN const struct osc_message_provider *osc_messages;

/* Opens the message route if need be. */
OPAL_INLINE struct osc_route *osc_messages_to(struct osc_peer *peer)
{
    if (OPAL_UNLIKELY(!peer->routes[OSC_MESSAGES]))
        peer->routes[OSC_MESSAGES] = osc_messages->open_route(peer);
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
