/* Rank 1 stops itself, and rank 0 then fills the connection to it. With "unconnected", they have not talked
 * yet. Each prints "RANK PID", and rank 0 waits for a file "go". */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 32 << 20, PIECE = 4096 };

static void stop_or_wait(int rank)
{
    printf("%d %d\n", rank, getpid());
    fflush(stdout);
    if (rank == 1)
        raise(SIGSTOP);
    while (rank == 0 && access("go", F_OK) != 0)
        usleep(10000);
}

int main(int argc, char **argv)
{
    int rank, connected = strcmp(argv[1], "unconnected") != 0;
    char *base, *data = memset(malloc(BYTES), 7, BYTES);
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!connected)
        stop_or_wait(rank);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_lock_all(0, win);
    MPI_Put(data, 1, MPI_BYTE, 1 - rank, 0, 1, MPI_BYTE, win);
    MPI_Win_flush_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (connected)
        stop_or_wait(rank);
    if (rank == 0) {
        MPI_Put(data, BYTES - PIECE, MPI_BYTE, 1, 0, BYTES - PIECE, MPI_BYTE, win);
        MPI_Accumulate(data, PIECE, MPI_BYTE, 1, BYTES - PIECE, PIECE, MPI_BYTE, MPI_REPLACE, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    int differs = rank == 1 && memcmp(base, data, BYTES) != 0;
    MPI_Win_free(&win);
    MPI_Finalize();
    free(data);
    return differs;
}
