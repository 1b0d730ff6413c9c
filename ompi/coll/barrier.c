/* The barrier by messages. Across nodes, only each node's first rank uses the network. */
#include "ompi/coll/radix_tree.h"

#define BARRIER_BITS 4

/* Up to this many ranks tell each other directly that they have reached a barrier. */
#define DIRECT_BARRIER_RANKS 4

#define NOTHING ompi_buffer_of_bytes(NULL, 0)

static void fan_in(struct ompi_schedule *schedule, const struct ompi_team *team, int bits)
{
    int vertex = team->rank, top = ompi_radix_level(vertex, team->size, bits);
    for (int level = 0; level < top; level += bits)
        for (int digit = 1; digit < 1 << bits && vertex + (digit << level) < team->size; digit++)
            ompi_step_receive(schedule, team, vertex + (digit << level), NOTHING);
    ompi_step_wait(schedule);
    if (vertex)
        ompi_step_send(schedule, team, ompi_radix_parent(vertex, top, bits), NOTHING);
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
    struct ompi_hypercube cube = ompi_hypercube_of(team);
    if (cube.paired && team->rank % 2) {
        ompi_step_exchange(schedule, team, team->rank - 1, NOTHING, team->rank - 1, NOTHING);
        return;
    }
    if (cube.paired) {
        ompi_step_receive(schedule, team, team->rank + 1, NOTHING);
        ompi_step_wait(schedule);
    }
    for (int bit = 1; bit < cube.size; bit *= 2)
        ompi_step_exchange(schedule, team, ompi_hypercube_peer(&cube, bit), NOTHING,
                           ompi_hypercube_peer(&cube, bit), NOTHING);
    if (cube.paired)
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
    fan_in(schedule, &near, ompi_radix_on_node(BARRIER_BITS));
    if (near.rank == 0 && !inter) {
        barrier_by_doubling(schedule, &leaders);
    } else if (near.rank == 0) {
        fan_in(schedule, &leaders, OMPI_RADIX_NETWORK_BITS);
        if (leaders.rank == 0)
            ompi_step_exchange(schedule, &schedule->peers, 0, NOTHING, 0, NOTHING);
        ompi_steps_fan_out(schedule, &leaders, NOTHING, 0, OMPI_RADIX_NETWORK_BITS);
    }
    ompi_steps_fan_out(schedule, &near, NOTHING, 0, ompi_radix_on_node(BARRIER_BITS));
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
        fan_in(schedule, &schedule->local, ompi_radix_on_node(BARRIER_BITS));
        if (comm->remote_group && comm->rank == 0)
            ompi_step_exchange(schedule, &schedule->peers, 0, NOTHING, 0, NOTHING);
        ompi_steps_fan_out(schedule, &schedule->local, NOTHING, 0, ompi_radix_on_node(BARRIER_BITS));
    }
    return ompi_schedule_end(schedule);
}

int ompi_coll_barrier(MPI_Comm comm)
{
    return ompi_coll_ibarrier(comm, NULL);
}
