// RUN: ranks=4
/* Windows whose ranks are not the world's carry data in every mode, though some ranks have no memory. */
#include "flavors.h"

#define MOST_RANKS 4
#define ROUNDS 20

enum { BY_FENCE, BY_POST_AND_START, BY_LOCK, BY_LOCK_ALL, WAYS };

struct counters {
    MPI_Win win;
    MPI_Comm comm;
    int members;
    long memory, *own;
    MPI_Aint places[MOST_RANKS]; /* -1 for a rank that has none */
};

static void open_counters(struct counters *c, int flavor, MPI_Comm comm, bool empty)
{
    char *base;
    c->win = make(flavor, empty ? 0 : sizeof(long), 1, MPI_INFO_NULL, comm, empty ? NULL : &c->memory, &base);
    c->comm = comm;
    c->own = empty ? NULL : memset(base, 0, sizeof(long));
    MPI_Comm_size(comm, &c->members);
    MPI_Aint place = empty ? -1 : flavor == MPI_WIN_FLAVOR_DYNAMIC ? (MPI_Aint)base : 0;
    MPI_Allgather(&place, 1, MPI_AINT, c->places, 1, MPI_AINT, comm);
}

static void add_to_every_counter(const struct counters *c, int way, const long *amounts)
{
    MPI_Group group;
    MPI_Win_get_group(c->win, &group);
    if (way == BY_FENCE)
        MPI_Win_fence(0, c->win);
    if (way == BY_POST_AND_START) {
        MPI_Win_post(group, 0, c->win);
        MPI_Win_start(group, 0, c->win);
    }
    if (way == BY_LOCK_ALL)
        MPI_Win_lock_all(0, c->win);
    for (int target = 0; target < c->members; target++) {
        int count = c->places[target] >= 0;
        if (way == BY_LOCK)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, c->win);
        MPI_Accumulate(&amounts[target], count, MPI_LONG, target, count * c->places[target], count, MPI_LONG,
                       MPI_SUM, c->win);
        if (way == BY_LOCK)
            MPI_Win_unlock(target, c->win);
    }
    if (way == BY_FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, c->win);
    if (way == BY_POST_AND_START) {
        MPI_Win_complete(c->win);
        MPI_Win_wait(c->win);
    }
    if (way == BY_LOCK_ALL)
        MPI_Win_unlock_all(c->win);
    MPI_Group_free(&group);
}

/* Each amount names its origin and its target, so one that goes astray shows. */
static void count(const struct counters *c, int way)
{
    long amounts[MOST_RANKS], totals[MOST_RANKS], before = c->own ? *c->own : 0;
    int member;
    MPI_Comm_rank(c->comm, &member);
    for (int target = 0; target < c->members; target++)
        amounts[target] = (target + 1L) << 8 * rank;
    MPI_Allreduce(amounts, totals, c->members, MPI_LONG, MPI_SUM, c->comm);
    add_to_every_counter(c, way, amounts);
    if (way >= BY_LOCK) {
        MPI_Barrier(c->comm);
        MPI_Win_sync(c->win);
    }
    if (c->own)
        CHECK_EQ(*c->own, before + totals[member]);
}

static void count_in_every_way(int flavor, MPI_Comm comm, bool empty)
{
    if (!can_make(flavor, comm))
        return;
    struct counters c;
    open_counters(&c, flavor, comm, empty);
    for (int way = 0; way < WAYS; way++)
        count(&c, way);
    MPI_Win_free(&c.win);
}

static void check_group(MPI_Win win, MPI_Comm comm)
{
    MPI_Group group, expected;
    int likeness;
    MPI_Win_get_group(win, &group);
    MPI_Comm_group(comm, &expected);
    MPI_Group_compare(group, expected, &likeness);
    CHECK_EQ(likeness, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&expected);
}

static void rows_and_columns_again_and_again(int flavor, const MPI_Comm lines[2])
{
    if (!can_make(flavor, MPI_COMM_WORLD))
        return;
    for (int round = 0; round < ROUNDS; round++) {
        struct counters c[2];
        for (int i = 0; i < 2; i++)
            open_counters(&c[i], flavor, lines[i], false);
        for (int i = 0; i < 2; i++) {
            check_group(c[i].win, lines[i]);
            count(&c[i], round % WAYS);
        }
        MPI_Win_free(&c[round % 2].win);
        MPI_Win_free(&c[1 - round % 2].win);
    }
}

int main(void)
{
    test_init();
    CHECK_EQ(size, MOST_RANKS);
    MPI_Comm reversed, uneven, node, lines[2];
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &uneven);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &node);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &lines[0]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &lines[1]);
    FOR_EACH_FLAVOR(flavor)
    {
        count_in_every_way(flavor, MPI_COMM_SELF, false);
        count_in_every_way(flavor, reversed, rank % 2);
        count_in_every_way(flavor, uneven, rank == 2);
        count_in_every_way(flavor, node, rank == 0);
        rows_and_columns_again_and_again(flavor, lines);
    }
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&uneven);
    MPI_Comm_free(&node);
    MPI_Comm_free(&lines[0]);
    MPI_Comm_free(&lines[1]);
    return test_finish();
}
