/* The last rank does what the argument says, while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("started %d\n", getpid());
    MPI_Barrier(MPI_COMM_WORLD);
    const char *mishap = rank == size - 1 ? argv[1] : "";
    int code = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(mishap, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(mishap, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, code);
    if (strcmp(mishap, "exit") == 0)
        exit(code);
    if (strcmp(mishap, "misuse") == 0)
        MPI_Send(&code, -3, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (strcmp(mishap, "hang") == 0)
        pause();
    MPI_Finalize();
    return strcmp(mishap, "return") == 0 ? code : 0;
}
