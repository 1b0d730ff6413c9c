/* Broadcasts. Across nodes, only each node's first rank uses the network. */
#include "ompi/coll/radix_tree.h"
#include "opal/pm/process.h"

#define SHORT_BCAST_BITS 3
#define LONG_BCAST_BITS 1

void ompi_steps_fan_out(struct ompi_schedule *schedule, const struct ompi_team *team, struct ompi_buffer data,
                        int root, int bits)
{
    int size = team->size, vertex = ompi_ring_step(team->rank, -root, size),
        level = ompi_radix_level(vertex, size, bits);
    if (vertex) {
        ompi_step_receive(schedule, team, ompi_ring_step(ompi_radix_parent(vertex, level, bits), root, size),
                          data);
        ompi_step_wait(schedule);
    }
    while ((level -= bits) >= 0)
        for (int digit = 1; digit < 1 << bits && vertex + (digit << level) < size; digit++)
            ompi_step_send(schedule, team, ompi_ring_step(vertex + (digit << level), root, size), data);
    ompi_step_wait(schedule);
}

void ompi_steps_bcast_within(struct ompi_schedule *schedule, const struct ompi_team *team,
                             struct ompi_buffer data, int root)
{
    ompi_steps_fan_out(schedule, team, data, root,
                       ompi_buffer_bytes(data) <= 1024 ? ompi_radix_on_node(SHORT_BCAST_BITS)
                                                       : LONG_BCAST_BITS);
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
        ompi_steps_fan_out(schedule, &leaders, data, root_node, OMPI_RADIX_NETWORK_BITS);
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
