/* Hangs once the node's tree serves the call that the argument names, because rank 4 stays away. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, value = 0;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int round = 0; round < 20; round++) {
        if (round == 19 && rank == 4)
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (strcmp(argv[1], "MPI_Barrier") == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        else if (strcmp(argv[1], "MPI_Allreduce") == 0)
            MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        else
            MPI_Win_fence(0, win);
    }
    return MPI_Finalize();
}
