/* Schedules: the steps of one rank's part in one collective.
 *
 * An algorithm calls the steps below in order. In a blocking call each happens at once; in the other forms
 * it is recorded in a plan, and happens during progress. So an algorithm never looks at the data itself.
 * A plan retains all that its steps use, so a blocking call makes one too if another thread might free that.
 * Sends and receives overlap until the next wait; copies and reductions do not wait for them.
 *
 * A rank without the memory for its part still takes every step: it sends notices of failure in place of
 * data, and drops what arrives. Whoever gets a notice does likewise, so all whose results depended on it
 * fail. */
#pragma once

#include "ompi/coll/coll.h"
#include "ompi/group/nodes.h"
#include "ompi/p2p/transfer.h"

/* A step that would exceed this many open transfers waits for the others first. */
#define OMPI_SCHEDULE_WIDTH 16

/* Whom the ranks of a step name. */
struct ompi_team {
    MPI_Group group;
    int rank; /* ours, in the local group */
    int size;
    uint64_t context;
    const int *members; /* if set, the team is these ranks of the group, and `rank` is our index here */
};

struct ompi_schedule {
    struct ompi_team local;
    struct ompi_team peers; /* the remote group of an intercommunicator; else the same as `local` */
    MPI_Comm comm;
    int tag;
    MPI_Op op;
    struct ompi_plan *plan; /* NULL if steps happen at once */
    int error;              /* MPI_ERR_NO_MEM here or elsewhere outranks the others */
    bool is_barrier;
    bool starved; /* our own scratch memory ran out */
    int finished, started, width;
    struct ompi_transfer *transfers;
    struct ompi_scratch *heap_scratch;
    size_t scratch_used;
    _Alignas(16) char scratch[4096];
    struct ompi_transfer few_transfers[OMPI_SCHEDULE_WIDTH];
};

/* A blocking call's schedule lives in `storage`. `op` may be NULL. */
struct ompi_schedule *ompi_schedule_begin(struct ompi_schedule *storage, MPI_Comm comm, MPI_Op op,
                                          MPI_Request *request);
/* Before the first step: makes room for this many open transfers. */
void ompi_schedule_widen(struct ompi_schedule *schedule, int width);
/* Waits for all steps, or gives out the request. */
int ompi_schedule_end(struct ompi_schedule *schedule);

/* A buffer that is passed whole goes through memory, which stalls the processor for as long as a short step
 * takes. So the steps below hand these the buffer's parts. */
void ompi_schedule_send(struct ompi_schedule *schedule, const struct ompi_team *team, int to, void *base,
                        size_t count, MPI_Datatype type);
void ompi_schedule_receive(struct ompi_schedule *schedule, const struct ompi_team *team, int from, void *base,
                           size_t count, MPI_Datatype type);
void ompi_schedule_copy(struct ompi_schedule *schedule, void *to_base, size_t room, MPI_Datatype to_type,
                        void *from_base, size_t count, MPI_Datatype from_type);
void ompi_schedule_reduce(struct ompi_schedule *schedule, void *in_base, void *inout_base, size_t count,
                          MPI_Datatype type);
void *ompi_schedule_scratch(struct ompi_schedule *schedule, size_t count, MPI_Datatype type);

OPAL_INLINE void ompi_step_send(struct ompi_schedule *schedule, const struct ompi_team *team, int to,
                                struct ompi_buffer data)
{
    ompi_schedule_send(schedule, team, to, data.base, data.count, data.type);
}

OPAL_INLINE void ompi_step_receive(struct ompi_schedule *schedule, const struct ompi_team *team, int from,
                                   struct ompi_buffer data)
{
    ompi_schedule_receive(schedule, team, from, data.base, data.count, data.type);
}

OPAL_INLINE void ompi_step_copy(struct ompi_schedule *schedule, struct ompi_buffer to,
                                struct ompi_buffer from)
{
    ompi_schedule_copy(schedule, to.base, to.count, to.type, from.base, from.count, from.type);
}

/* inout = in OP inout. The two have the same count and type. */
OPAL_INLINE void ompi_step_reduce(struct ompi_schedule *schedule, struct ompi_buffer in,
                                  struct ompi_buffer inout)
{
    ompi_schedule_reduce(schedule, in.base, inout.base, inout.count, inout.type);
}

OPAL_INLINE bool ompi_can_combine_on_arrival(MPI_Op op, struct ompi_buffer result)
{
    return ompi_buffer_bytes(result) > OMPI_EAGER_BYTES && op->language == OMPI_OP_PREDEFINED &&
           result.type->dense_size && OMPI_FRAGMENT_UNIT % ompi_kind_size[result.type->kind] == 0;
}

/* result = operand OP what arrives, piece by piece while it is in the cache. The two may be the same. */
void ompi_step_combine_on_arrival(struct ompi_schedule *schedule, const struct ompi_team *team, int from,
                                  struct ompi_buffer operand, struct ompi_buffer result);
void ompi_step_wait(struct ompi_schedule *schedule);
/* Takes no later step until the condition holds. Whoever makes it true rings our doorbell. */
void ompi_step_await(struct ompi_schedule *schedule, opal_condition *condition, opal_explainer *explainer,
                     void *subject);
/* The action must not wait. It runs even after a failure. */
void ompi_step_call(struct ompi_schedule *schedule, void (*action)(void *subject), void *subject);

/* Memory that lasts as long as the schedule. */
OPAL_INLINE struct ompi_buffer ompi_scratch(struct ompi_schedule *schedule, size_t count, MPI_Datatype type)
{
    return ompi_buffer_of(ompi_schedule_scratch(schedule, count, type), count, type);
}

OPAL_INLINE void ompi_step_exchange(struct ompi_schedule *schedule, const struct ompi_team *team, int to,
                                    struct ompi_buffer outgoing, int from, struct ompi_buffer incoming)
{
    ompi_step_send(schedule, team, to, outgoing);
    ompi_step_receive(schedule, team, from, incoming);
    ompi_step_wait(schedule);
}

/* The ranks of our node, and the first rank of each node. */
static inline struct ompi_team ompi_team_near(const struct ompi_schedule *schedule,
                                              const struct ompi_nodes *nodes)
{
    return (struct ompi_team){schedule->local.group, nodes->near_place, nodes->near_count,
                              schedule->local.context, nodes->near};
}

static inline struct ompi_team ompi_team_of_leaders(const struct ompi_schedule *schedule,
                                                    const struct ompi_nodes *nodes)
{
    return (struct ompi_team){schedule->local.group, nodes->ours, nodes->count, schedule->local.context,
                              nodes->leaders};
}

/* Algorithms on the local group that others build on. Each ends with a wait. */
void ompi_steps_bcast(struct ompi_schedule *schedule, struct ompi_buffer data, int root);
void ompi_steps_bcast_within(struct ompi_schedule *schedule, const struct ompi_team *team,
                             struct ompi_buffer data, int root);
/* Among the nodes' first ranks, which alone call it. */
void ompi_steps_barrier_of_leaders(struct ompi_schedule *schedule, const struct ompi_nodes *nodes);
/* Between us and each of the peers. This one leaves its last transfers open. */
void ompi_steps_pairwise(struct ompi_schedule *schedule, const struct ompi_blocks *outgoing,
                         const struct ompi_blocks *incoming);

/* `rank` + `distance` around a ring, for -size <= distance <= size. */
static inline int ompi_ring_step(int rank, int distance, int size)
{
    int sum = rank + distance;
    return sum < 0 ? sum + size : sum >= size ? sum - size : sum;
}

/* Recursive doubling runs among a power of two of a team's ranks. The first `extra` each stand for a pair. */
struct ompi_hypercube {
    int size, extra;
    int member; /* our place among them, or our pair's */
    bool paired;
};

static inline struct ompi_hypercube ompi_hypercube_of(const struct ompi_team *team)
{
    int size = 1 << (31 - __builtin_clz(team->size)), extra = team->size - size;
    bool paired = team->rank < 2 * extra;
    return (struct ompi_hypercube){size, extra, paired ? team->rank / 2 : team->rank - extra, paired};
}

/* The team's rank of the member that differs from us in `bit`. */
static inline int ompi_hypercube_peer(const struct ompi_hypercube *cube, int bit)
{
    return (cube->member ^ bit) + OPAL_MIN(cube->member ^ bit, cube->extra);
}
