/* Choosing how a long transfer crosses a node when the other rank is there to help.
 *
 * Two cores that share a cache copy through the ring about twice as fast as one reads by cross-memory
 * attach; cores that are far apart may be slower. So transfers are timed, for each peer and size. */
#pragma once

#include "opal/base/compiler.h"

enum opal_route { OPAL_ROUTE_RING, OPAL_ROUTE_ATTACH };
/* Each has its own history, as each uses the routes in its own way. */
enum opal_route_user { OPAL_ROUTING_MESSAGES, OPAL_ROUTING_COPIES, OPAL_ROUTE_USERS };

/* `peer` is a world rank on this node, and `bytes` is not 0. */
enum opal_route opal_route_choose(enum opal_route_user user, int peer, size_t bytes);
void opal_route_record(enum opal_route_user user, int peer, size_t bytes, enum opal_route route,
                       uint64_t nanoseconds);
void opal_routes_finalize(void);
