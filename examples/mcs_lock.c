/* The queue lock of Mellor-Crummey and Scott, from atomics: each waiter polls only its own memory.
 * It guards a counter that is read and written with plain gets and puts. */
#include <mpi.h>
#include <stdio.h>

#define ROUNDS 300
#define NOBODY (-1)
#define HOME 0 /* the rank that holds the tail and the counter */

enum { SUCCESSOR, BLOCKED, TAIL, COUNTER, CELLS };

static MPI_Win win;
static int rank;

static int swap(int target, int cell, int value, MPI_Op op)
{
    int before;
    MPI_Fetch_and_op(&value, &before, MPI_INT, target, cell, op, win);
    MPI_Win_flush(target, win);
    return before;
}

static int wait_while(int cell, int value)
{
    int seen;
    while ((seen = swap(rank, cell, 0, MPI_NO_OP)) == value)
        MPI_Win_sync(win);
    return seen;
}

static void acquire(void)
{
    swap(rank, SUCCESSOR, NOBODY, MPI_REPLACE);
    swap(rank, BLOCKED, 1, MPI_REPLACE);
    int predecessor = swap(HOME, TAIL, rank, MPI_REPLACE);
    if (predecessor != NOBODY) {
        swap(predecessor, SUCCESSOR, rank, MPI_REPLACE);
        wait_while(BLOCKED, 1);
    }
}

static void release(void)
{
    int nobody = NOBODY, tail;
    MPI_Compare_and_swap(&nobody, &rank, &tail, MPI_INT, HOME, TAIL, win);
    MPI_Win_flush(HOME, win);
    if (tail != rank)
        swap(wait_while(SUCCESSOR, NOBODY), BLOCKED, 0, MPI_REPLACE);
}

static int read_counter(void)
{
    int count;
    MPI_Get(&count, 1, MPI_INT, HOME, COUNTER, 1, MPI_INT, win);
    MPI_Win_flush(HOME, win);
    return count;
}

int main(int argc, char **argv)
{
    int size, *cells;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Win_allocate(CELLS * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    MPI_Win_set_name(win, "lock");
    MPI_Win_lock_all(0, win);
    cells[TAIL] = NOBODY;
    cells[COUNTER] = 0;
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);

    for (int round = 0; round < ROUNDS; round++) {
        acquire();
        int count = read_counter() + 1;
        MPI_Put(&count, 1, MPI_INT, HOME, COUNTER, 1, MPI_INT, win);
        MPI_Win_flush(HOME, win);
        release();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    int count = read_counter();
    MPI_Win_unlock_all(win);

    if (rank == 0)
        printf("MCS lock: the counter is %d after %d rounds on %d ranks\n", count, ROUNDS, size);
    MPI_Win_free(&win);
    MPI_Finalize();
    return count != ROUNDS * size;
}
