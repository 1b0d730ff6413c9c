/* A PMPI tool: counts two calls, and prints the counts at the end. */
#include <mpi.h>
#include <stdio.h>

static int fences, barriers;

int MPI_Win_fence(int assertions, MPI_Win win)
{
    fences++;
    return PMPI_Win_fence(assertions, win);
}

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void)
{
    int rc = PMPI_Finalize();
    fprintf(stderr, "fences=%d barriers=%d\n", fences, barriers);
    return rc;
}
