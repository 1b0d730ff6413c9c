/* As many puts and flushes as the argument says, to a window of its own. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long *base, value = 1;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
    MPI_Win_lock_all(0, win);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
