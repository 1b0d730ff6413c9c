/* Barrier and broadcast, on trees in which the children of a node differ from it in one digit.
 * Across nodes, only each node's first rank uses the network. */
#include "ompi/coll/schedule.h"
#include "opal/pm/process.h"
#include "opal/transport/transport.h"

/* Bits in a digit. A wide tree has few levels, and when ranks share cores each level costs a turn of
 * the scheduler; a long message is better sent on from many places. */
#define BARRIER_BITS 4
#define SHORT_BCAST_BITS 3
#define LONG_BCAST_BITS 1
#define NETWORK_BITS 1

/* Up to this many ranks tell each other directly that they have reached a barrier. */
#define DIRECT_BARRIER_RANKS 4

#define NOTHING ompi_buffer_of_bytes(NULL, 0)

/* A wide tree suits shared memory, but over a network it costs its root a connection for each branch. */
static int on_node(int bits)
{
    return opal_transport_shares_memory() ? bits : NETWORK_BITS;
}

/* The place of a node's lowest digit that is not 0; for the root, one above all digits. */
static int level_of(int node, int size, int bits)
{
    int level = 0;
    while ((size - 1) >> level && (node >> level & ((1 << bits) - 1)) == 0)
        level += bits;
    return level;
}

static int parent_of(int node, int level, int bits)
{
    return node & ~(((1 << bits) - 1) << level);
}

static void fan_out(struct ompi_schedule *schedule, const struct ompi_team *team, struct ompi_buffer data,
                    int root, int bits)
{
    int size = team->size, node = ompi_ring_step(team->rank, -root, size), level = level_of(node, size, bits);
    if (node) {
        ompi_step_receive(schedule, team, ompi_ring_step(parent_of(node, level, bits), root, size), data);
        ompi_step_wait(schedule);
    }
    while ((level -= bits) >= 0)
        for (int digit = 1; digit < 1 << bits && node + (digit << level) < size; digit++)
            ompi_step_send(schedule, team, ompi_ring_step(node + (digit << level), root, size), data);
    ompi_step_wait(schedule);
}

static void fan_in(struct ompi_schedule *schedule, const struct ompi_team *team, int bits)
{
    int node = team->rank, top = level_of(node, team->size, bits);
    for (int level = 0; level < top; level += bits)
        for (int digit = 1; digit < 1 << bits && node + (digit << level) < team->size; digit++)
            ompi_step_receive(schedule, team, node + (digit << level), NOTHING);
    ompi_step_wait(schedule);
    if (node)
        ompi_step_send(schedule, team, parent_of(node, top, bits), NOTHING);
}

OPAL_INLINE void tell_each_other(struct ompi_schedule *schedule, const struct ompi_team *team)
{
    for (int distance = 1; distance < team->size; distance++) {
        ompi_step_send(schedule, team, ompi_ring_step(team->rank, distance, team->size), NOTHING);
        ompi_step_receive(schedule, team, ompi_ring_step(team->rank, -distance, team->size), NOTHING);
    }
}

/* Between the pairs that an allreduce uses, so that the two share their connections. */
static void barrier_by_doubling(struct ompi_schedule *schedule, const struct ompi_team *team)
{
    struct ompi_core core = ompi_core_of(team);
    if (core.paired && team->rank % 2) {
        ompi_step_exchange(schedule, team, team->rank - 1, NOTHING, team->rank - 1, NOTHING);
        return;
    }
    if (core.paired) {
        ompi_step_receive(schedule, team, team->rank + 1, NOTHING);
        ompi_step_wait(schedule);
    }
    for (int bit = 1; bit < core.size; bit *= 2)
        ompi_step_exchange(schedule, team, ompi_core_peer(&core, bit), NOTHING, ompi_core_peer(&core, bit),
                           NOTHING);
    if (core.paired)
        ompi_step_send(schedule, team, team->rank + 1, NOTHING);
}

void ompi_steps_barrier_of_leaders(struct ompi_schedule *schedule, const struct ompi_nodes *nodes)
{
    struct ompi_team leaders = ompi_team_of_leaders(schedule, nodes);
    barrier_by_doubling(schedule, &leaders);
    ompi_step_wait(schedule);
}

static void barrier_by_node(struct ompi_schedule *schedule, const struct ompi_nodes *nodes, bool inter)
{
    struct ompi_team near = ompi_team_near(schedule, nodes), leaders = ompi_team_of_leaders(schedule, nodes);
    fan_in(schedule, &near, on_node(BARRIER_BITS));
    if (near.rank == 0 && !inter) {
        barrier_by_doubling(schedule, &leaders);
    } else if (near.rank == 0) {
        fan_in(schedule, &leaders, NETWORK_BITS);
        if (leaders.rank == 0)
            ompi_step_exchange(schedule, &schedule->peers, 0, NOTHING, 0, NOTHING);
        fan_out(schedule, &leaders, NOTHING, 0, NETWORK_BITS);
    }
    fan_out(schedule, &near, NOTHING, 0, on_node(BARRIER_BITS));
}

int ompi_coll_ibarrier(MPI_Comm comm, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    const struct ompi_nodes *nodes = ompi_group_several_nodes(comm->group);
    schedule->is_barrier = true;
    if (nodes) {
        barrier_by_node(schedule, nodes, comm->remote_group);
    } else if (comm->size <= DIRECT_BARRIER_RANKS && !comm->remote_group) {
        tell_each_other(schedule, &schedule->local);
    } else {
        fan_in(schedule, &schedule->local, on_node(BARRIER_BITS));
        if (comm->remote_group && comm->rank == 0)
            ompi_step_exchange(schedule, &schedule->peers, 0, NOTHING, 0, NOTHING);
        fan_out(schedule, &schedule->local, NOTHING, 0, on_node(BARRIER_BITS));
    }
    return ompi_schedule_end(schedule);
}

int ompi_coll_barrier(MPI_Comm comm)
{
    return ompi_coll_ibarrier(comm, NULL);
}

void ompi_steps_bcast_within(struct ompi_schedule *schedule, const struct ompi_team *team,
                             struct ompi_buffer data, int root)
{
    fan_out(schedule, team, data, root,
            ompi_buffer_bytes(data) <= 1024 ? on_node(SHORT_BCAST_BITS) : LONG_BCAST_BITS);
}

static void bcast_by_node(struct ompi_schedule *schedule, const struct ompi_nodes *nodes,
                          struct ompi_buffer data, int root)
{
    struct ompi_team near = ompi_team_near(schedule, nodes), leaders = ompi_team_of_leaders(schedule, nodes);
    int root_node = ompi_group_node_of(schedule->local.group, root), root_place = 0;
    while (root_node == nodes->ours && nodes->near[root_place] != root)
        root_place++;
    /* A root that is not its node's leader gives the data to the leader first, and then serves the others. */
    if (root_place && near.rank == root_place) {
        ompi_step_send(schedule, &near, 0, data);
    } else if (root_place && near.rank == 0) {
        ompi_step_receive(schedule, &near, root_place, data);
        ompi_step_wait(schedule);
    }
    if (near.rank == 0)
        fan_out(schedule, &leaders, data, root_node, NETWORK_BITS);
    if (root_place)
        near.members++, near.size--, near.rank--, root_place--;
    if (near.rank >= 0)
        ompi_steps_bcast_within(schedule, &near, data, root_place);
}

void ompi_steps_bcast(struct ompi_schedule *schedule, struct ompi_buffer data, int root)
{
    const struct ompi_nodes *nodes = ompi_group_several_nodes(schedule->local.group);
    if (nodes)
        bcast_by_node(schedule, nodes, data, root);
    else
        ompi_steps_bcast_within(schedule, &schedule->local, data, root);
}

static void bcast_from_remote(struct ompi_schedule *schedule, struct ompi_buffer data, int root)
{
    if (schedule->local.rank == 0) {
        ompi_step_receive(schedule, &schedule->peers, root, data);
        ompi_step_wait(schedule);
    }
    ompi_steps_bcast(schedule, data, 0);
}

int ompi_coll_bcast(MPI_Comm comm, const struct ompi_buffer *data, int root, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    if (!comm->remote_group)
        ompi_steps_bcast(schedule, *data, root);
    else if (root == MPI_ROOT)
        ompi_step_send(schedule, &schedule->peers, 0, *data);
    else if (root != MPI_PROC_NULL)
        bcast_from_remote(schedule, *data, root);
    return ompi_schedule_end(schedule);
}

int ompi_coll_bcast_bytes(MPI_Comm comm, void *data, size_t bytes, int root)
{
    return ompi_coll_bcast(comm, &(struct ompi_buffer){data, bytes, MPI_BYTE}, root, NULL);
}

int ompi_coll_share_bytes(MPI_Comm comm, void *data, size_t bytes, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    struct ompi_buffer buffer = ompi_buffer_of_bytes(data, bytes);
    if (opal_process_compare(ompi_group_process(comm->peers, 0), ompi_group_process(comm->group, 0)) < 0) {
        bcast_from_remote(schedule, buffer, 0);
    } else {
        if (comm->remote_group && comm->rank == 0)
            ompi_step_send(schedule, &schedule->peers, 0, buffer);
        ompi_steps_bcast(schedule, buffer, 0);
    }
    return ompi_schedule_end(schedule);
}
