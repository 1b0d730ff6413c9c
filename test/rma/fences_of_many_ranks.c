// RUN: ranks=9
// RUN: ranks=17,65,74 configs=sm
/* The rank counts leave branches with one child, and the rounds go on past the fence that builds the tree. */
#include "windows.h"

#include <unistd.h>

enum { ROUNDS = 50 };

int main(void)
{
    test_init();
    struct window w = window_on(ALLOCATED, sizeof(long));
    for (long round = 1; round <= ROUNDS; round++) {
        int target = (int)((rank + round * 7) % size);
        MPI_Win_fence(round % 4 ? MPI_MODE_NOPRECEDE : 0, w.win);
        if (rank == round * 5 % size || (round % 8 == 0 && rank == size - 1))
            usleep(2000);
        MPI_Put(&round, 1, MPI_LONG, target, at(&w, target, 0), 1, MPI_LONG, w.win);
        MPI_Win_fence(0, w.win);
        CHECK_EQ(*(long *)w.base, round);
    }
    window_free(&w);
    return test_finish();
}
