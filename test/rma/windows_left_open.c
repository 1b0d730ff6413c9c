// RUN: ranks=3 env=ASAN_OPTIONS=detect_leaks=0
/* A program that reaches MPI_Finalize with windows, epochs and operations still open ends cleanly. */
#include "windows.h"

enum { BYTES = 256 << 10 };

static void leave_operations_unfinished(const struct window *w, int target)
{
    static char data[BYTES / 2], fetched[MEMORIES][1000];
    MPI_Put(data, sizeof data, MPI_BYTE, target, at(w, target, 8), sizeof data, MPI_BYTE, w->win);
    MPI_Get(fetched[w->memory], 1000, MPI_BYTE, target, at(w, target, BYTES - 1000), 1000, MPI_BYTE, w->win);
    for (int i = 0; i < 200; i++)
        MPI_Accumulate(data, 1, MPI_LONG, target, at(w, target, 0), 1, MPI_LONG, MPI_SUM, w->win);
}

int main(void)
{
    test_init();
    const enum memory memories[] = {ALLOCATED, HEAP, DYNAMIC_HEAP};
    static struct window locked[3], fenced[3], posted[3];
    for (int i = 0; i < 3; i++) {
        locked[i] = window_on(memories[i], BYTES);
        fenced[i] = window_on(memories[i], BYTES);
        posted[i] = window_on(memories[i], BYTES);
        MPI_Win_fence(0, fenced[i].win);
    }
    /* Rank 0 goes first, and takes with it the locks that the others are about to ask for. */
    for (int i = 0; i < 3 && rank == 0; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, locked[i].win);
        CHECK_EQ(fetch_and_add(&locked[i], 1, 0, 1), 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 3 && rank > 0; i++) {
        MPI_Win_lock_all(0, locked[i].win);
        CHECK_EQ(fetch_and_add(&locked[i], 1, 0, 0), 1);
        for (long round = 0; round < 20; round++)
            CHECK_EQ(fetch_and_add(&locked[i], 0, BYTES - 2000 - 8 * rank, 1), round);
    }
    for (int i = 0; i < 3; i++) {
        leave_operations_unfinished(&fenced[i], next_rank());
        MPI_Win_post(group_of(next_rank()), 0, posted[i].win);
    }
    return test_finish();
}
