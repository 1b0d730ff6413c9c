// RUN: ranks=2 args=5120 soak timeout=900
// RUN: ranks=4 args=1536 soak timeout=900
// RUN: ranks=2 args=80
/* The argument is a size in MiB. With two ranks only rank 1 has a window; with more, all do. */
#include "windows.h"

#include <sys/sysinfo.h>

static void move_all_of_it(enum memory memory, MPI_Count bytes)
{
    struct window w = window_on(memory, size > 2 || rank == 1 ? bytes : 0);
    MPI_Count cells = bytes / 8, step = 65521;
    MPI_Aint start = at(&w, 1, 0);
    if (rank == 0) {
        long *data = calloc(cells, 8);
        for (MPI_Count i = cells - 1; i >= 0; i -= step)
            data[i] = i;
        data[0] = -1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
        MPI_Put_c(data, bytes, MPI_BYTE, 1, start, bytes, MPI_BYTE, w.win);
        MPI_Win_flush(1, w.win);
        MPI_Accumulate_c(data, cells, MPI_LONG, 1, start, cells, MPI_LONG, MPI_SUM, w.win);
        MPI_Win_flush(1, w.win);
        MPI_Get_c(data, bytes, MPI_BYTE, 1, start, bytes, MPI_BYTE, w.win);
        MPI_Win_unlock(1, w.win);
        CHECK_EQ(data[0], -2);
        for (MPI_Count i = cells - 1; i > 0; i -= step)
            CHECK_EQ(data[i], 2 * i);
        free(data);
    }
    MPI_Win_fence(0, w.win);
    CHECK(rank != 1 || (own_long(&w, 0) == -2 && own_long(&w, bytes - 8) == 2 * (cells - 1)));
    window_free(&w);
}

int main(int argc, char **argv)
{
    test_init();
    CHECK_EQ(argc, 2);
    MPI_Count bytes = strtol(argv[1], NULL, 10) << 20;
    struct sysinfo machine;
    sysinfo(&machine);
    if ((double)machine.totalram * machine.mem_unit < (size + 1.0) * (double)bytes)
        test_skip("the machine has too little memory");
    move_all_of_it(SHARED, bytes);
    move_all_of_it(HEAP, bytes);
    if (bytes > 1 << 30)
        move_all_of_it(ALLOCATED, bytes);
    return test_finish();
}
