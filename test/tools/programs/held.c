/* Each rank prints what a debugger has stored in `answer` by the time that MPI_Init returns. */
#include <mpi.h>
#include <stdio.h>

volatile int answer;

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    int seen = answer;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("answer %d %d\n", rank, seen);
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
