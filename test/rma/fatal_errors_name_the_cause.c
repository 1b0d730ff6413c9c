// RUN: ranks=3 args=range fails="rank 2: MPI_Put: bytes 4096..4103 lie outside rank 0's 4096-byte window \"grid\""
// RUN: ranks=3 args=elements fails="rank 2: MPI_Get: bytes 0..4095 lie outside rank 0's 512-byte window"
// RUN: ranks=3 args=epoch configs=sm fails="rank 2: MPI_Put: no epoch is open to rank 0's window \"grid\""
// RUN: ranks=1 args=finalized configs=sm fails="MPI_Win_flush"
// RUN: ranks=1 args=uninitialized configs=sm fails="MPI_Win_sync"
#include "check.h"

#define CELLS 512

static void give_the_size_in_elements(void)
{
    static double grid[CELLS], copy[CELLS];
    MPI_Win win;
    MPI_Win_create(grid, CELLS, sizeof *grid, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 2)
        MPI_Get(copy, CELLS, MPI_DOUBLE, 0, 0, CELLS, MPI_DOUBLE, win);
    MPI_Win_fence(0, win);
    exit(test_finish());
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    if (strcmp(argv[1], "uninitialized") == 0)
        MPI_Win_sync(MPI_WIN_NULL);
    test_init();
    if (strcmp(argv[1], "elements") == 0)
        give_the_size_in_elements();
    MPI_Win win;
    double *grid, value = 1;
    MPI_Win_allocate(CELLS * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &grid, &win);
    MPI_Win_set_name(win, "grid");
    if (strcmp(argv[1], "epoch") != 0)
        MPI_Win_lock_all(0, win);
    if (rank == 2)
        MPI_Put(&value, 1, MPI_DOUBLE, 0, CELLS, 1, MPI_DOUBLE, win);
    MPI_Finalize();
    if (strcmp(argv[1], "finalized") == 0)
        MPI_Win_flush(0, win);
    return 0;
}
