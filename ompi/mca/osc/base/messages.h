/* What the message route (pt2pt/) does beyond any route's interface: it carries the synchronization of far
 * peers, in order with their operations. Each call opens the route if need be. */
#pragma once

#include "ompi/mca/osc/base/route.h"

struct osc_route *osc_messages_open(struct osc_peer *peer);

OPAL_INLINE struct osc_route *osc_messages_to(struct osc_peer *peer)
{
    return OPAL_LIKELY(peer->routes[OSC_MESSAGES]) ? peer->routes[OSC_MESSAGES] : osc_messages_open(peer);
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

/* The request travels with the first operations. */
void osc_messages_defer_lock(struct osc_peer *peer, int type);
/* It leaves now. With `at_once`, the target refuses it sooner than make it wait. */
void osc_messages_ask_for_lock(struct osc_peer *peer, int type, bool at_once);
/* Waits for the answer to either, which is false for a refusal. */
bool osc_messages_await_lock(struct osc_peer *peer);
/* Makes or ends a reservation (reservations.c). An unlock follows each, so none outlives the window. */
void osc_messages_reserve(struct osc_peer *peer, bool reserve);
/* Whether a deferred request has room for an operation of this size, which saves two round trips. */
bool osc_messages_ride_with_lock(struct osc_peer *peer, size_t bytes);
/* Like a deferred lock, which is granted once the target has entered the fence that we have. */
void osc_messages_defer_to_fence(struct osc_peer *peer);
/* For a rank that has just entered one. */
void osc_messages_serve_after_fence(struct osc_module *module);
/* A flush waits for it. */
void osc_messages_unlock(struct osc_peer *peer);

/* As the vtable's. */
void osc_messages_notify(struct osc_peer *peer, int index, bool follows_operation);

void osc_messages_post(struct osc_peer *peer);
void osc_messages_complete(struct osc_peer *peer);
/* Returns once the origin's part of the epoch is over, and the target does not depend on our coming back. */
void osc_messages_await_departure(struct osc_peer *peer);

/* If a few short dense operations are all that a flush would wait for, and none has left, hands them to
 * `carry_out` in order for as long as it returns true. Their results have at most OSC_LARGEST_TAKEN_BACK. */
#define OSC_LARGEST_TAKEN_BACK 8192
bool osc_messages_can_take_back(const struct osc_peer *peer, enum osc_flush manner);
void osc_messages_take_back(struct osc_peer *peer,
                            bool (*carry_out)(struct osc_peer *peer, const struct ompi_osc_run *run));

/* Whether a request of ours has not been answered. */
bool osc_messages_await_answer(const struct osc_peer *peer);
/* Whether that is one for the lock. */
bool osc_messages_await_grant(const struct osc_peer *peer);
