/* What plug_in_host.c loads. Its calls reach every part of Oriel that installs something. */
#include <mpi.h>
#include <stddef.h>

static MPI_Win created, allocated;

void start(void)
{
    static long memory;
    long *base;
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
}

void work(void)
{
    long one = 1, before;
    for (int i = 0; i < 200; i++) {
        MPI_Win win = i % 2 ? created : allocated;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, 0, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
}

void stop(int frees_windows)
{
    if (frees_windows) {
        MPI_Win_free(&created);
        MPI_Win_free(&allocated);
    }
    MPI_Finalize();
}
