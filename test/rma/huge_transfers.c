// RUN: ranks=2 args=5120 soak timeout=900
// RUN: ranks=4 args=1536 soak timeout=900
// RUN: ranks=2 args="2100 other-memories" soak timeout=900
// RUN: ranks=2 args=80
/* The argument is a size in MiB. Rank 0 moves the whole of the last rank's part, which in a shared window
 * lies farthest from the start. With two ranks, rank 0 has no part of its own. */
#include "windows.h"

#include <sys/sysinfo.h>

static void move_all_of_it(enum memory memory, MPI_Count bytes)
{
    int last = size - 1;
    struct window w = window_on(memory, size > 2 || rank == last ? bytes : 0);
    MPI_Count cells = bytes / 8, step = 65521;
    MPI_Aint start = at(&w, last, 0);
    if (rank == 0) {
        long *data = calloc(cells, 8);
        for (MPI_Count i = cells - 1; i >= 0; i -= step)
            data[i] = i;
        data[0] = -1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, w.win);
        MPI_Put_c(data, bytes, MPI_BYTE, last, start, bytes, MPI_BYTE, w.win);
        MPI_Win_flush(last, w.win);
        MPI_Accumulate_c(data, cells, MPI_LONG, last, start, cells, MPI_LONG, MPI_SUM, w.win);
        MPI_Win_flush(last, w.win);
        MPI_Get_c(data, bytes, MPI_BYTE, last, start, bytes, MPI_BYTE, w.win);
        MPI_Win_unlock(last, w.win);
        CHECK_EQ(data[0], -2);
        for (MPI_Count i = cells - 1; i > 0; i -= step)
            CHECK_EQ(data[i], 2 * i);
        free(data);
    }
    MPI_Win_fence(0, w.win);
    CHECK(rank != last || (own_long(&w, 0) == -2 && own_long(&w, bytes - 8) == 2 * (cells - 1)));
    window_free(&w);
}

int main(int argc, char **argv)
{
    test_init();
    CHECK(argc >= 2);
    MPI_Count bytes = strtol(argv[1], NULL, 10) << 20;
    struct sysinfo machine;
    sysinfo(&machine);
    if ((double)machine.totalram * machine.mem_unit < (size + 1.0) * (double)bytes)
        test_skip("the machine has too little memory");
    for (enum memory memory = 0; memory < MIXED; memory++)
        if ((memory > HEAP) == (argc > 2) && (memory != ALLOCATED || bytes > 1 << 30))
            move_all_of_it(memory, bytes);
    return test_finish();
}
