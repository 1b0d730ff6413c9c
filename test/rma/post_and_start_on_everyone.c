// RUN: ranks=2 args=every-memory
// RUN: ranks=33
// RUN: ranks=65,72 configs=sm,pt2pt
// RUN: ranks=33,65,72 args=every-memory soak timeout=600
// RUN: ranks=256 soak timeout=600
#include "windows.h"

static void all_to_all(struct window *w)
{
    MPI_Group everyone;
    MPI_Win_get_group(w->win, &everyone);
    for (int round = 1; round <= 3; round++) {
        int value = round * 1000 + rank, assertions = round == 2 ? MPI_MODE_NOCHECK : 0;
        MPI_Win_post(everyone, assertions, w->win);
        if (assertions)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_start(everyone, assertions, w->win);
        for (int target = 0; target < size; target++)
            MPI_Put(&value, 1, MPI_INT, target, at(w, target, 4L * rank), 1, MPI_INT, w->win);
        MPI_Win_complete(w->win);
        for (int ended = round < 3 && MPI_Win_wait(w->win) == MPI_SUCCESS; !ended;)
            MPI_Win_test(w->win, &ended);
        for (int origin = 0; origin < size; origin++)
            CHECK_EQ(((int *)w->base)[origin], round * 1000 + origin);
    }
    MPI_Win_post(MPI_GROUP_EMPTY, 0, w->win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, w->win);
    MPI_Win_complete(w->win);
    MPI_Win_wait(w->win);
    MPI_Group_free(&everyone);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    for (enum memory memory = 0; memory < MEMORIES; memory++)
        if (argc > 1 || memory == ALLOCATED || memory == MIXED)
            on_memory(memory, 4L * size, all_to_all);
    return test_finish();
}
