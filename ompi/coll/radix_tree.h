/* Trees for messages, in which the children of a vertex differ from it in one digit of some number of bits.
 *
 * A wide tree has few levels, and when ranks share cores each level costs a turn of the scheduler; a long
 * message is better sent on from many places. */
#pragma once

#include "ompi/coll/schedule.h"
#include "opal/transport/transport.h"

#define OMPI_RADIX_NETWORK_BITS 1

/* A wide tree suits shared memory, but over a network it costs its root a connection for each branch. */
static inline int ompi_radix_on_node(int bits)
{
    return opal_transport_shares_memory() ? bits : OMPI_RADIX_NETWORK_BITS;
}

/* The place of a vertex's lowest digit that is not 0; for the root, one above all digits. */
static inline int ompi_radix_level(int vertex, int size, int bits)
{
    int level = 0;
    while ((size - 1) >> level && (vertex >> level & ((1 << bits) - 1)) == 0)
        level += bits;
    return level;
}

static inline int ompi_radix_parent(int vertex, int level, int bits)
{
    return vertex & ~(((1 << bits) - 1) << level);
}

/* From the root to all of the team. It ends with a wait. */
void ompi_steps_fan_out(struct ompi_schedule *schedule, const struct ompi_team *team, struct ompi_buffer data,
                        int root, int bits);
