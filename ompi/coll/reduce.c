/* Reductions. Lower ranks' operands stay on the left unless the operation commutes, and every rank of
 * an allreduce gets the same bits. */
#include "ompi/coll/schedule.h"

/* From this size on, an allreduce divides the vector among the ranks. */
#define HALVING_BYTES 32768

/* A running result. It starts as the caller's input, which must not change, and then alternates
 * between two buffers of ours, which are made when first needed. */
struct partial {
    const struct ompi_team *team; /* whose values go into it */
    struct ompi_buffer value;
    struct ompi_buffer rooms[2];
    int room; /* where the value is; -1 while it is the input */
};

/* The result buffer is the first room, if this rank has one. */
static struct partial begin_partial(const struct ompi_schedule *schedule,
                                    const struct ompi_reduction *reduction, bool has_result)
{
    struct partial partial = {&schedule->local, ompi_reduction_input(reduction), .room = -1};
    if (has_result) {
        partial.rooms[0] = reduction->result;
        partial.room = reduction->input == MPI_IN_PLACE ? 0 : -1;
    }
    return partial;
}

static struct ompi_buffer free_room(struct ompi_schedule *schedule, struct partial *partial)
{
    struct ompi_buffer *room = &partial->rooms[partial->room == 0];
    if (!room->type)
        *room = ompi_scratch(schedule, partial->value.count, partial->value.type);
    return *room;
}

static void move_to_free_room(struct partial *partial)
{
    partial->room = partial->room == 0;
    partial->value = partial->rooms[partial->room];
}

/* Combines with the value of a higher rank. */
static void append(struct ompi_schedule *schedule, struct partial *partial, int from)
{
    struct ompi_buffer room = free_room(schedule, partial);
    ompi_step_receive(schedule, partial->team, from, room);
    ompi_step_wait(schedule);
    ompi_step_reduce(schedule, partial->value, room);
    move_to_free_room(partial);
}

/* Combines with the value of a lower rank, which it returns. */
static struct ompi_buffer prepend(struct ompi_schedule *schedule, struct partial *partial, int from)
{
    if (partial->room < 0) {
        ompi_step_copy(schedule, free_room(schedule, partial), partial->value);
        move_to_free_room(partial);
    }
    struct ompi_buffer room = free_room(schedule, partial);
    ompi_step_receive(schedule, partial->team, from, room);
    ompi_step_wait(schedule);
    ompi_step_reduce(schedule, room, partial->value);
    return room;
}

/* As append, while nothing is being sent from the value. */
static void absorb(struct ompi_schedule *schedule, struct partial *partial, int from)
{
    struct ompi_buffer operand = partial->value;
    if (!ompi_can_combine_on_arrival(schedule->op, operand)) {
        append(schedule, partial, from);
        return;
    }
    if (partial->room < 0) {
        free_room(schedule, partial);
        move_to_free_room(partial);
    }
    ompi_step_combine_on_arrival(schedule, partial->team, from, operand, partial->value);
    ompi_step_wait(schedule);
}

/* Up a binomial tree, leaving the whole in the root's partial. Only root 0 keeps the ranks' order. */
static void reduce_to(struct ompi_schedule *schedule, struct partial *partial, int root)
{
    int size = partial->team->size, vertex = ompi_ring_step(partial->team->rank, -root, size), bit = 1;
    for (; bit < size && !(vertex & bit); bit *= 2)
        if (vertex + bit < size)
            absorb(schedule, partial, ompi_ring_step(vertex + bit, root, size));
    if (vertex) {
        ompi_step_send(schedule, partial->team, ompi_ring_step(vertex - bit, root, size), partial->value);
        ompi_step_wait(schedule);
    }
}

int ompi_coll_reduce(MPI_Comm comm, const struct ompi_reduction *reduction, int root, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, reduction->op, request);
    bool intra = !comm->remote_group, is_root = root == (intra ? comm->rank : MPI_ROOT);
    int top = intra && reduction->op->commutative ? root : 0;
    if (root >= 0) {
        struct partial partial = begin_partial(schedule, reduction, is_root);
        reduce_to(schedule, &partial, top);
        if (comm->rank == top && is_root)
            ompi_step_copy(schedule, reduction->result, partial.value);
        else if (comm->rank == top)
            ompi_step_send(schedule, &schedule->peers, root, partial.value);
    }
    if (is_root && root != top)
        ompi_step_receive(schedule, &schedule->peers, top, reduction->result);
    return ompi_schedule_end(schedule);
}

static void allreduce_by_doubling(struct ompi_schedule *schedule, const struct ompi_hypercube *cube,
                                  struct partial *partial)
{
    for (int bit = 1; bit < cube->size; bit *= 2) {
        int peer = ompi_hypercube_peer(cube, bit);
        ompi_step_send(schedule, partial->team, peer, partial->value);
        if (cube->member & bit)
            prepend(schedule, partial, peer);
        else
            append(schedule, partial, peer);
    }
    ompi_step_copy(schedule, partial->rooms[0], partial->value);
}

/* Rabenseifner's algorithm: each takes half of what the pair holds, finishes it, and swaps it back. */
static void allreduce_by_halving(struct ompi_schedule *schedule, const struct ompi_team *team,
                                 const struct ompi_hypercube *cube, int bit, struct ompi_buffer value,
                                 struct ompi_buffer result, struct ompi_buffer spare)
{
    if (bit == cube->size)
        return;
    int peer = ompi_hypercube_peer(cube, bit);
    bool upper = cube->member & bit, in_result = value.base == result.base;
    size_t lower_count = result.count / 2, kept_count = upper ? result.count - lower_count : lower_count;
    size_t kept_first = upper ? lower_count : 0, given_first = upper ? 0 : lower_count;
    struct ompi_buffer kept = ompi_buffer_slice(result, kept_first, kept_count);
    struct ompi_buffer given = ompi_buffer_slice(result, given_first, result.count - kept_count);
    struct ompi_buffer ours = ompi_buffer_slice(value, kept_first, kept_count);
    ompi_step_send(schedule, team, peer, ompi_buffer_slice(value, given_first, given.count));
    if (ompi_can_combine_on_arrival(schedule->op, kept)) {
        ompi_step_combine_on_arrival(schedule, team, peer, ours, kept);
        ompi_step_wait(schedule);
    } else {
        if (in_result && !spare.type)
            spare = ompi_scratch(schedule, kept_count, result.type);
        struct ompi_buffer operand = in_result ? ompi_buffer_slice(spare, 0, kept_count) : ours;
        ompi_step_receive(schedule, team, peer, in_result ? operand : kept);
        ompi_step_wait(schedule);
        ompi_step_reduce(schedule, operand, kept);
    }
    allreduce_by_halving(schedule, team, cube, 2 * bit, kept, kept, spare);
    ompi_step_exchange(schedule, team, peer, kept, peer, given);
}

/* Leaves the whole in every member's first room. */
static void allreduce(struct ompi_schedule *schedule, struct partial *partial)
{
    const struct ompi_team *team = partial->team;
    struct ompi_hypercube cube = ompi_hypercube_of(team);
    struct ompi_buffer result = partial->rooms[0];
    if (cube.paired && team->rank % 2) {
        ompi_step_send(schedule, team, team->rank - 1, partial->value);
        ompi_step_wait(schedule);
        ompi_step_receive(schedule, team, team->rank - 1, result);
        return;
    }
    if (cube.paired)
        absorb(schedule, partial, team->rank + 1);
    if (ompi_buffer_bytes(result) >= HALVING_BYTES && schedule->op->commutative && cube.size > 1)
        allreduce_by_halving(schedule, team, &cube, 1, partial->value, result, (struct ompi_buffer){0});
    else
        allreduce_by_doubling(schedule, &cube, partial);
    if (cube.paired)
        ompi_step_send(schedule, team, team->rank + 1, result);
}

/* Only each node's first rank uses the network. */
static void allreduce_by_node(struct ompi_schedule *schedule, const struct ompi_nodes *nodes,
                              struct partial partial)
{
    struct ompi_team near = ompi_team_near(schedule, nodes), leaders = ompi_team_of_leaders(schedule, nodes);
    partial.team = &near;
    reduce_to(schedule, &partial, 0);
    if (near.rank == 0) {
        partial.team = &leaders;
        allreduce(schedule, &partial);
        ompi_step_wait(schedule);
    }
    ompi_steps_bcast_within(schedule, &near, partial.rooms[0], 0);
}

int ompi_coll_allreduce_of_leaders(MPI_Comm comm, struct ompi_buffer values, MPI_Op op)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, op, NULL);
    const struct ompi_nodes *nodes = ompi_group_nodes(comm->group);
    struct ompi_team leaders = ompi_team_of_leaders(schedule, nodes);
    if (nodes->near_place == 0)
        allreduce(schedule, &(struct partial){&leaders, values, .rooms[0] = values});
    return ompi_schedule_end(schedule);
}

/* Leaves the remote group's reduction in rank 0's `theirs`. */
static void reduce_across(struct ompi_schedule *schedule, struct partial *partial, struct ompi_buffer theirs)
{
    reduce_to(schedule, partial, 0);
    if (schedule->local.rank == 0)
        ompi_step_exchange(schedule, &schedule->peers, 0, partial->value, 0, theirs);
}

int ompi_coll_allreduce(MPI_Comm comm, const struct ompi_reduction *reduction, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, reduction->op, request);
    struct partial partial = begin_partial(schedule, reduction, !comm->remote_group);
    const struct ompi_nodes *nodes = ompi_group_several_nodes(comm->group);
    if (comm->remote_group) {
        reduce_across(schedule, &partial, reduction->result);
        ompi_steps_bcast(schedule, reduction->result, 0);
    } else if (nodes && (nodes->consecutive || reduction->op->commutative)) {
        allreduce_by_node(schedule, nodes, partial);
    } else {
        allreduce(schedule, &partial);
    }
    return ompi_schedule_end(schedule);
}

/* Each round doubles the run of ranks, up to our own, that the partial covers. */
int ompi_coll_scan(MPI_Comm comm, const struct ompi_reduction *reduction, bool exclusive,
                   MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, reduction->op, request);
    struct partial partial = begin_partial(schedule, reduction, !exclusive);
    for (int distance = 1; distance < comm->size; distance *= 2) {
        if (comm->rank + distance < comm->size)
            ompi_step_send(schedule, &schedule->local, comm->rank + distance, partial.value);
        if (comm->rank < distance)
            continue;
        struct ompi_buffer before = prepend(schedule, &partial, comm->rank - distance);
        if (exclusive && distance == 1)
            ompi_step_copy(schedule, reduction->result, before);
        else if (exclusive)
            ompi_step_reduce(schedule, before, reduction->result);
    }
    if (!exclusive)
        ompi_step_copy(schedule, reduction->result, partial.value);
    return ompi_schedule_end(schedule);
}
