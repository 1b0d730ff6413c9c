// RUN: ranks=6
// RUN: ranks=16 configs=sm,pt2pt-tcp
// RUN: ranks=16 args=20 soak
/* Writers go on until the readers have had their epochs, so a reader that starves is a test that never ends.
 */
#include "windows.h"

#include <unistd.h>

static int epochs = 12;

static bool is_reader(void)
{
    return rank % 5 == 1;
}

static void until_the_readers_are_done(const struct window *w, void (*write)(const struct window *w))
{
    for (int i = 0; is_reader() && i < epochs; i++) {
        usleep(300);
        MPI_Win_lock_all(0, w->win);
        long sum = 0;
        for (int target = 0; target < size; target++)
            sum += fetch_and_add(w, target, 0, 0);
        CHECK_EQ(sum, 0);
        MPI_Win_unlock_all(w->win);
    }
    MPI_Request all_done;
    MPI_Ibarrier(MPI_COMM_WORLD, &all_done);
    for (int done = is_reader(); !done; MPI_Test(&all_done, &done, MPI_STATUS_IGNORE))
        write(w);
    MPI_Wait(&all_done, MPI_STATUS_IGNORE);
}

static void transfer(const struct window *w, int from, int to)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, from, 0, w->win);
    fetch_and_add(w, from, 0, -1);
    usleep(50);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, w->win);
    fetch_and_add(w, to, 0, 1);
    MPI_Win_unlock(from, w->win);
    MPI_Win_unlock(to, w->win);
}

static void rank_1_then_rank_0(const struct window *w)
{
    transfer(w, 1, 0);
}

/* Odd ranks from the top down, and then even ones from the bottom up. */
static int in_odd_order(int place)
{
    int odd_ranks = size / 2;
    return place < odd_ranks ? 2 * (odd_ranks - place) - 1 : 2 * (place - odd_ranks);
}

static void any_two_in_an_odd_order(const struct window *w)
{
    int first = rand() % (size - 1), second = first + 1 + rand() % (size - 1 - first);
    transfer(w, in_odd_order(first), in_odd_order(second));
}

static void own_rank_alone(const struct window *w)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, w->win);
    fetch_and_add(w, rank, 0, 1);
    usleep(300);
    fetch_and_add(w, rank, 0, -1);
    MPI_Win_unlock(rank, w->win);
}

static void among_writers(struct window *w)
{
    until_the_readers_are_done(w, rank_1_then_rank_0);
    until_the_readers_are_done(w, any_two_in_an_odd_order);
    MPI_Barrier(MPI_COMM_WORLD);
    /* This makes each exclusive lock a second one, which no reservation keeps back. */
    if (!is_reader())
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
    until_the_readers_are_done(w, own_rank_alone);
    if (!is_reader())
        MPI_Win_unlock(1, w->win);
}

/* Rank 0 lets go only once rank 2 has had another lock, which rank 1 has reserved by then. */
static void a_holder_waits_for_a_rank_that_is_kept_back(struct window *w)
{
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, w->win);
        fetch_and_add(w, 3, 0, 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        fetch_and_add(w, 3, 0, 1);
        MPI_Win_unlock(3, w->win);
    } else if (rank == 1) {
        MPI_Win_lock_all(0, w->win);
        CHECK_EQ(fetch_and_add(w, 3, 0, 0) + fetch_and_add(w, 0, 0, 0), 3);
        MPI_Win_unlock_all(w->win);
    } else if (rank == 2) {
        usleep(1000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        fetch_and_add(w, 0, 0, 1);
        MPI_Win_unlock(0, w->win);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    test_init();
    srand(rank);
    epochs *= argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    on_memory(ALLOCATED, 8, among_writers);
    on_memory(ALLOCATED, 8, a_holder_waits_for_a_rank_that_is_kept_back);
    return test_finish();
}
