/* Keeps rank 0's malloc block busy, after any OpenMP work, and prints what became of its pages. */
#include "rma/moving.h"

int main(void)
{
    become_ordinary_user();
    test_init_thread(MPI_THREAD_FUNNELED);
    long *block = malloc(BLOCK_BYTES);
#pragma omp parallel for num_threads(3)
    for (long i = 0; i < BLOCK_BYTES / 8; i++)
        block[i] = i * 7;
    usleep(200000); /* a pool spins for a while before it sleeps */
    MPI_Win win = window_over(block, BLOCK_BYTES);
    long added = make_busy(win, 0);
    if (rank == 0)
        puts(moved_bytes(win) == BLOCK_BYTES ? "moved" : hint_of(win, "oriel_unmoved_because"));
#pragma omp parallel for num_threads(3)
    for (long i = 1; i < BLOCK_BYTES / 8; i++)
        block[i] *= 2;
    MPI_Win_free(&win);
    CHECK_EQ(block[0], rank ? 0 : added);
    for (long i = 1; i < BLOCK_BYTES / 8; i++)
        CHECK_EQ(block[i], i * 14);
    free(block);
    return test_finish();
}
