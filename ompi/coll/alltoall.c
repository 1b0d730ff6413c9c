#include "ompi/coll/schedule.h"

/* Where passing blocks on in logarithmically many messages beats one message to each rank. */
#define FORWARDING_RANKS 8
#define FORWARDING_BLOCK_BYTES 256

/* In round n each rank sends n places ahead and receives from n places behind, so the two ends of a
 * message reach it in the same round, and the waits between rounds cannot form a cycle. */
void ompi_steps_pairwise(struct ompi_schedule *schedule, const struct ompi_blocks *outgoing,
                         const struct ompi_blocks *incoming)
{
    const struct ompi_team *team = &schedule->peers;
    int rounds = OPAL_MAX(team->size, schedule->local.size), first = team->group == schedule->local.group;
    for (int round = first; round < rounds; round++) {
        int to = ompi_ring_step(team->rank, round, rounds), from = ompi_ring_step(team->rank, -round, rounds);
        if (to < team->size && ompi_buffer_bytes(ompi_blocks_at(outgoing, to)))
            ompi_step_send(schedule, team, to, ompi_blocks_at(outgoing, to));
        if (from < team->size && ompi_buffer_bytes(ompi_blocks_at(incoming, from)))
            ompi_step_receive(schedule, team, from, ompi_blocks_at(incoming, from));
        if ((round + 1) % (OMPI_SCHEDULE_WIDTH / 2) == 0)
            ompi_step_wait(schedule);
    }
}

/* Each pair of ranks swaps in the round that is the sum of their ranks, through one packed block. */
static void swap_in_place(struct ompi_schedule *schedule, const struct ompi_blocks *blocks)
{
    const struct ompi_team *team = &schedule->local;
    size_t largest = 0;
    for (int rank = 0; rank < team->size; rank++)
        largest = OPAL_MAX(largest, ompi_buffer_bytes(ompi_blocks_at(blocks, rank)));
    struct ompi_buffer packed = ompi_scratch(schedule, largest, MPI_BYTE);
    for (int round = 0; round < team->size; round++) {
        int peer = ompi_ring_step(round, -team->rank, team->size);
        struct ompi_buffer block = ompi_blocks_at(blocks, peer);
        packed.count = ompi_buffer_bytes(block);
        if (peer == team->rank || packed.count == 0)
            continue;
        ompi_step_copy(schedule, packed, block);
        ompi_step_exchange(schedule, team, peer, packed, peer, block);
    }
}

/* Copies the slots whose index has `bit` set into a message, or back. Returns the message's bytes. */
static size_t move_slots(struct ompi_schedule *schedule, struct ompi_buffer slots, struct ompi_buffer message,
                         size_t block_bytes, int bit, bool packing)
{
    size_t used = 0, run = bit * block_bytes;
    for (size_t offset = run; offset < slots.count; offset += 2 * run) {
        size_t bytes = OPAL_MIN(run, slots.count - offset);
        struct ompi_buffer spread = ompi_buffer_slice(slots, offset, bytes),
                           packed = ompi_buffer_slice(message, used, bytes);
        ompi_step_copy(schedule, packing ? packed : spread, packing ? spread : packed);
        used += bytes;
    }
    return used;
}

/* Bruck's algorithm: slot n holds a block that has n places to go, and travels by the bits of n. */
static void forward(struct ompi_schedule *schedule, const struct ompi_blocks *outgoing,
                    const struct ompi_blocks *incoming, size_t block_bytes)
{
    const struct ompi_team *team = &schedule->local;
    int rank = team->rank, size = team->size;
    struct ompi_buffer slots = ompi_scratch(schedule, size * block_bytes, MPI_BYTE);
    struct ompi_buffer leaving = ompi_scratch(schedule, size / 2 * block_bytes, MPI_BYTE);
    struct ompi_buffer arriving = ompi_scratch(schedule, leaving.count, MPI_BYTE);
    for (int n = 0; n < size; n++)
        ompi_step_copy(schedule, ompi_buffer_slice(slots, n * block_bytes, block_bytes),
                       ompi_blocks_at(outgoing, ompi_ring_step(rank, n, size)));
    for (int bit = 1; bit < size; bit *= 2) {
        leaving.count = arriving.count = move_slots(schedule, slots, leaving, block_bytes, bit, true);
        ompi_step_exchange(schedule, team, ompi_ring_step(rank, bit, size), leaving,
                           ompi_ring_step(rank, -bit, size), arriving);
        move_slots(schedule, slots, arriving, block_bytes, bit, false);
    }
    for (int n = 0; n < size; n++)
        ompi_step_copy(schedule, ompi_blocks_at(incoming, ompi_ring_step(rank, -n, size)),
                       ompi_buffer_slice(slots, n * block_bytes, block_bytes));
}

int ompi_coll_alltoall(MPI_Comm comm, const struct ompi_blocks *outgoing, const struct ompi_blocks *incoming,
                       MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    bool in_place = outgoing->first.base == MPI_IN_PLACE;
    size_t block_bytes = incoming->counts.values ? SIZE_MAX : ompi_buffer_bytes(incoming->first);
    if (comm->remote_group) {
        ompi_steps_pairwise(schedule, outgoing, incoming);
    } else if (comm->size >= FORWARDING_RANKS && block_bytes <= FORWARDING_BLOCK_BYTES) {
        forward(schedule, in_place ? incoming : outgoing, incoming, block_bytes);
    } else if (in_place) {
        swap_in_place(schedule, incoming);
    } else {
        /* Our own block is copied while the others travel. */
        ompi_steps_pairwise(schedule, outgoing, incoming);
        ompi_step_copy(schedule, ompi_blocks_at(incoming, comm->rank), ompi_blocks_at(outgoing, comm->rank));
    }
    return ompi_schedule_end(schedule);
}
