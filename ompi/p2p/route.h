/* Choosing how a long message crosses a node when its sender is there to help.
 *
 * Two cores that share a cache copy through the ring about twice as fast as one reads by cross-memory
 * attach; cores that are far apart, about half as fast. The distance changes as processes and virtual
 * CPUs move, so the receiver times its transfers and now and then tries the slower route again. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_route { OMPI_ROUTE_STREAM, OMPI_ROUTE_ATTACH };

/* `sender` is a world rank on this node, and `bytes` is not 0. */
enum ompi_route ompi_route_choose(int sender, size_t bytes);
void ompi_route_record(int sender, size_t bytes, enum ompi_route route, uint64_t nanoseconds);
void ompi_routes_finalize(void);
