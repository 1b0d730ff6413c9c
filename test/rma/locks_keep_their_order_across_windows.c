// RUN: ranks=3 configs=pt2pt-tcp
/* Only rank 0 asks for threads, so the two windows get different VCIs, while the other ranks still defer
 * their far locks. The first window's lock must be theirs before they use the second. */
#include "windows.h"

#define ROUNDS 100

int main(void)
{
    const char *own_rank = getenv("OMPI_COMM_WORLD_RANK");
    CHECK(own_rank);
    test_init_thread(strcmp(own_rank, "0") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    struct window mutex = window_on(ALLOCATED, 8), data = window_on(ALLOCATED, 8);
    for (int round = 0; round < ROUNDS && rank != 0; round++) {
        long value;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, mutex.win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, data.win);
        MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, data.win);
        MPI_Win_flush(0, data.win);
        value++;
        MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, data.win);
        MPI_Win_unlock(0, data.win);
        MPI_Win_unlock(0, mutex.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_EQ(own_long(&data, 0), (size - 1L) * ROUNDS);
    window_free(&data);
    window_free(&mutex);
    return test_finish();
}
