/* Fails if the heap grows with the number of completed epochs, each of which touches new bytes. */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

#define EPOCHS 60000L

int main(void)
{
    int rank, *cells;
    long heap[3];
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(EPOCHS * 3 * 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    for (long epoch = 0; epoch < 3 * EPOCHS; epoch++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, win);
        MPI_Put(&rank, 1, MPI_INT, 1 - rank, epoch, 1, MPI_INT, win);
        MPI_Win_unlock(1 - rank, win);
        if (epoch % 1000 == 999) {
            MPI_Barrier(MPI_COMM_WORLD);
            heap[epoch / EPOCHS] = (long)mallinfo2().uordblks;
        }
    }
    printf("heap: %ld, %ld, %ld\n", heap[0], heap[1], heap[2]);
    MPI_Win_free(&win);
    MPI_Finalize();
    return heap[2] - heap[1] > 1 << 20;
}
