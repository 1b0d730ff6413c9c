/* Prints "RANK PID", then repeats what its argument names, checking the data, until a file "stop" appears. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static void add_one_everywhere(MPI_Win win, int locking)
{
    static const long one = 1;
    for (int target = 0; target < size; target++) {
        if (locking)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Accumulate(&one, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win);
        if (locking) {
            MPI_Win_flush(target, win);
            usleep(200);
            MPI_Win_unlock(target, win);
        }
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int locking = strcmp(argv[1], "lock") == 0, creating = strcmp(argv[1], "create") == 0;
    long sum = 0, rounds = 0;
    MPI_Win win, passing;
    MPI_Win_create(&sum, sizeof sum, sizeof sum, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int stopping = 0; !stopping;) {
        for (int i = 0; i < 4; i++) {
            void *memory;
            if (creating) {
                MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &passing);
                MPI_Win_free(&passing);
            }
            if (!locking)
                MPI_Win_fence(0, win);
            add_one_everywhere(win, locking);
            if (!locking)
                MPI_Win_fence(0, win);
            if (rounds++ == 0) {
                printf("%d %d\n", rank, getpid());
                fflush(stdout);
            }
        }
        stopping = access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stopping, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    MPI_Win_free(&win);
    MPI_Finalize();
    if (sum != rounds * size)
        fprintf(stderr, "rank %d counted %ld, not %ld\n", rank, sum, rounds * size);
    return sum != rounds * size;
}
