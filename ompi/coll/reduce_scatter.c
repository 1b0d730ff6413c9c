/* Reduce-scatter. No rank sends or receives more than twice the vector, whatever the shares; a vector of odd
 * length counts as one element longer. Lower ranks' operands stay on the left unless the operation commutes.
 */
#include "ompi/coll/schedule.h"

/* Where a message to each rank beats passing half of the vector up a tree. */
#define PAIRWISE_RANKS 3
#define PAIRWISE_SHARE_BYTES 1024

/* The input, and how it is divided among the ranks of the local group. */
struct shares {
    struct ompi_buffer input, result;
    struct ompi_counts counts; /* if not set, every share is as long as ours */
    bool in_place;
};

/* The elements in the shares of the ranks from `first` up to `end`. */
OPAL_INLINE size_t count_of(const struct shares *shares, int first, int end)
{
    if (!shares->counts.values)
        return (end - first) * shares->result.count;
    size_t count = 0;
    for (int rank = first; rank < end; rank++)
        count += ompi_counts_at(shares->counts, rank);
    return count;
}

/* Every rank sends each share straight to its owner, who takes them in from the nearest lower rank downward.
 * Unless the operation commutes, those of the higher ranks gather in a buffer of their own. */
OPAL_INLINE void reduce_pairwise(struct ompi_schedule *schedule, const struct shares *shares)
{
    const struct ompi_team *team = &schedule->local;
    size_t count = shares->result.count, first = count_of(shares, 0, team->rank);
    MPI_Datatype type = shares->result.type;
    struct ompi_buffer value = ompi_buffer_slice(shares->input, first, count);
    bool on_arrival = ompi_can_combine_on_arrival(schedule->op, value);
    bool has_upper = !schedule->op->commutative && team->rank < team->size - 1;
    struct ompi_buffer lower = shares->in_place ? ompi_scratch(schedule, count, type) : shares->result;
    struct ompi_buffer upper = has_upper ? ompi_scratch(schedule, count, type) : lower;
    struct ompi_buffer arriving = ompi_scratch(schedule, on_arrival ? 0 : count, type);
    if (team->size == 1)
        ompi_step_copy(schedule, lower, value);

    first += count;
    for (int distance = 1; distance < team->size; distance++) {
        int to = ompi_ring_step(team->rank, distance, team->size);
        int from = ompi_ring_step(team->rank, -distance, team->size);
        struct ompi_buffer theirs =
            ompi_buffer_slice(shares->input, to ? first : 0, count_of(shares, to, to + 1));
        first = (to ? first : 0) + theirs.count;
        if (theirs.count)
            ompi_step_send(schedule, team, to, theirs);
        if (distance == 1 && !on_arrival)
            ompi_step_copy(schedule, lower, value);
        bool begins_upper = has_upper && from == team->size - 1;
        if (on_arrival)
            ompi_step_combine_on_arrival(schedule, team, from, distance == 1 ? value : lower, lower);
        else if (count)
            ompi_step_receive(schedule, team, from, begins_upper ? upper : arriving);
        ompi_step_wait(schedule);
        if (count && !on_arrival && !begins_upper)
            ompi_step_reduce(schedule, arriving, from < team->rank ? lower : upper);
    }
    if (count && has_upper)
        ompi_step_reduce(schedule, lower, upper);
    ompi_step_copy(schedule, shares->result, upper);
}

/* The two trees of Sanders, Speck and Träff: each half of the vector goes up a binary tree that has the ranks
 * in order from left to right, and a rank has children in only one of them. In tree 0 its position is its
 * rank, and in tree 1 one more. The height of a position is its lowest set bit, and position 0 is above all.
 */
struct half {
    size_t first, end;        /* its elements in the vector */
    struct ompi_buffer value; /* those that we hold, from `first` on */
    int holder;               /* the rank that has all of it once it is reduced */
};

static int highest_bit(int value)
{
    return value ? 1 << (31 - __builtin_clz(value)) : 0;
}

/* These three take and give positions, of which `last` is the greatest. */
static int parent_of(int position, int last)
{
    do {
        int bit = position & -position;
        position += position & 2 * bit ? -bit : bit;
    } while (position > last && position & (position - 1));
    return position > last ? 0 : position;
}

static int left_child_of(int position)
{
    return position - (position & -position) / 2;
}

/* The position itself if it has none. */
static int right_child_of(int position, int last)
{
    int room = highest_bit(last - position);
    return position + (position ? OPAL_MIN(room, (position & -position) / 2) : room);
}

static void pass_up(struct ompi_schedule *schedule, const struct half *half, int tree)
{
    const struct ompi_team *team = &schedule->local;
    if (half->value.count && team->rank != half->holder)
        ompi_step_send(schedule, team, parent_of(team->rank + tree, team->size - 1 + tree) - tree,
                       half->value);
}

static void combine_children(struct ompi_schedule *schedule, struct half *half, int tree)
{
    const struct ompi_team *team = &schedule->local;
    struct ompi_buffer own = half->value;
    int left = left_child_of(team->rank + tree) - tree;
    int right = right_child_of(team->rank + tree, team->size - 1 + tree) - tree;
    struct ompi_buffer lower = ompi_scratch(schedule, left == team->rank ? 0 : own.count, own.type);
    half->value = ompi_scratch(schedule, own.count, own.type);
    if (left != team->rank)
        ompi_step_receive(schedule, team, left, lower);
    if (right != team->rank)
        ompi_step_receive(schedule, team, right, half->value);
    ompi_step_wait(schedule);
    if (right != team->rank)
        ompi_step_reduce(schedule, own, half->value);
    else
        ompi_step_copy(schedule, half->value, own);
    if (left != team->rank)
        ompi_step_reduce(schedule, lower, half->value);
}

/* Each group's results go to the other group's first and last ranks, near which their owners are. */
static void swap_with_remote_group(struct ompi_schedule *schedule, struct half halves[2])
{
    const struct ompi_team *local = &schedule->local, *peers = &schedule->peers;
    for (int tree = 0; tree < 2; tree++) {
        struct half *half = &halves[tree];
        if (half->value.count && local->rank == half->holder)
            ompi_step_send(schedule, peers, tree * (peers->size - 1), half->value);
        half->holder = tree * (local->size - 1);
        if (half->value.count && local->rank == half->holder) {
            half->value = ompi_scratch(schedule, half->value.count, half->value.type);
            ompi_step_receive(schedule, peers, tree ? highest_bit(peers->size) - 1 : 0, half->value);
        }
    }
    ompi_step_wait(schedule);
}

/* The part of a half that lies between two elements of the vector. */
static struct half clip(struct half half, size_t first, size_t end)
{
    first = OPAL_MIN(OPAL_MAX(first, half.first), half.end);
    end = OPAL_MAX(OPAL_MIN(end, half.end), first);
    return (struct half){first, end, ompi_buffer_slice(half.value, first - half.first, end - first),
                         half.holder};
}

/* The ranks are halved again and again, and the holder gives the other side's part to its first rank. */
static void scatter(struct ompi_schedule *schedule, const struct shares *shares, struct half half)
{
    const struct ompi_team *team = &schedule->local;
    size_t start = 0; /* of the share of rank `low` */
    for (int low = 0, high = team->size; high - low > 1 && half.value.count;) {
        int middle = (low + high) / 2;
        size_t cut = start + count_of(shares, low, middle);
        bool holder_is_low = half.holder < middle, we_are_low = team->rank < middle;
        struct half sides[2] = {clip(half, 0, cut), clip(half, cut, SIZE_MAX)};
        struct half *given = &sides[holder_is_low];
        given->holder = holder_is_low ? middle : low;
        if (given->value.count && team->rank == half.holder) {
            ompi_step_send(schedule, team, given->holder, given->value);
        } else if (given->value.count && team->rank == given->holder) {
            given->value = ompi_scratch(schedule, given->value.count, given->value.type);
            ompi_step_receive(schedule, team, half.holder, given->value);
            ompi_step_wait(schedule);
        }
        half = sides[!we_are_low];
        if (we_are_low) {
            high = middle;
        } else {
            low = middle;
            start = cut;
        }
    }
    if (half.value.count)
        ompi_step_copy(schedule, ompi_buffer_slice(shares->result, half.first - start, half.value.count),
                       half.value);
}

static void reduce_by_two_trees(struct ompi_schedule *schedule, const struct shares *shares)
{
    const struct ompi_team *team = &schedule->local;
    struct half whole = {.end = shares->input.count, .value = shares->input};
    size_t cut = (whole.end + 1) / 2;
    struct half halves[2] = {clip(whole, 0, cut), clip(whole, cut, whole.end)};
    halves[1].holder = highest_bit(team->size) - 1;
    int inner = team->rank % 2; /* the tree in which we have children */
    pass_up(schedule, &halves[!inner], !inner);
    if (halves[inner].value.count)
        combine_children(schedule, &halves[inner], inner);
    else
        ompi_step_wait(schedule);
    /* Nothing reads the input any more, so the result may now replace it. */
    pass_up(schedule, &halves[inner], inner);
    if (schedule->comm->remote_group)
        swap_with_remote_group(schedule, halves);
    scatter(schedule, shares, halves[0]);
    scatter(schedule, shares, halves[1]);
}

/* An owner receives its share from every other rank, so no share may be much longer than the average. */
OPAL_INLINE bool suits_pairwise(const struct shares *shares, int size)
{
    if (size <= PAIRWISE_RANKS)
        return true;
    size_t longest = shares->result.count;
    for (int rank = 0; shares->counts.values && rank < size; rank++)
        longest = OPAL_MAX(longest, count_of(shares, rank, rank + 1));
    return ompi_buffer_bytes(shares->input) / size >= PAIRWISE_SHARE_BYTES &&
           longest <= 2 * shares->input.count / (size - 1);
}

int ompi_coll_reduce_scatter(MPI_Comm comm, const struct ompi_reduction *reduction, struct ompi_counts counts,
                             MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, reduction->op, request);
    struct shares shares = {ompi_reduction_input(reduction), reduction->result, counts,
                            reduction->input == MPI_IN_PLACE};
    shares.input.count = count_of(&shares, 0, comm->size);
    /* One group of an intercommunicator does not know the other's shares. */
    if (!comm->remote_group && suits_pairwise(&shares, comm->size))
        reduce_pairwise(schedule, &shares);
    else
        reduce_by_two_trees(schedule, &(struct shares){shares.input, shares.result, counts, shares.in_place});
    return ompi_schedule_end(schedule);
}
