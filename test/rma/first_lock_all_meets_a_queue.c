// RUN: ranks=6 args=20
// RUN: ranks=8 args=300 configs=pt2pt-tcp
// RUN: ranks=8 args=3000 timeout=600 soak
/* A far request can win the lock word ahead of those in the queue, and then has to wait for the flags of the
 * window's first MPI_Win_lock_all. That happens in about one round of a hundred. */
#include "check.h"

static void contend(int round)
{
    enum { LOCKS = 6 };
    long *count;
    MPI_Win win;
    MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &count, &win);
    for (int i = 0; i < LOCKS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Accumulate(&(long){1}, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
        MPI_Win_flush(0, win);
        MPI_Win_unlock(0, win);
        if (i == round % 3 && rank == round / 3 % size) {
            MPI_Win_lock_all(0, win);
            MPI_Win_unlock_all(win);
        }
    }
    MPI_Win_fence(0, win);
    CHECK_EQ(*count, rank ? 0 : LOCKS * size);
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    test_init();
    CHECK_EQ(argc, 2);
    for (int round = 0; round < strtol(argv[1], NULL, 10); round++)
        contend(round);
    return test_finish();
}
