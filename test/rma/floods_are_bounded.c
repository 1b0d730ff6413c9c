// RUN: ranks=2 args=10000000 configs=sm,pt2pt*,two-hosts
// RUN: ranks=2 args=100000 configs=ucx*,ofi*
// RUN: ranks=16 args=100000 configs=sm,pt2pt*,two-hosts
// RUN: ranks=16 args=2000 configs=ucx*,ofi*
/* Everyone floods rank 0 with no flush, at first while rank 0 holds its own lock. */
#include "usage.h"
#include "windows.h"

#include <unistd.h>

#define CHUNK (1 << 20)

int main(int argc, char **argv)
{
    test_init();
    skip_if_instrumented();
    CHECK_EQ(argc, 2);
    long puts = strtol(argv[1], NULL, 10), cells = CHUNK / 8;
    static long values[CHUNK / 8], fetched[CHUNK / 8];
    for (long i = 0; i < cells; i++)
        values[i] = 1;
    struct window w = window_on(HEAP, 2 * CHUNK + 8L * size);
    long before = status_value("VmRSS:");
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    int chunks = 160 / size;
    if (rank == 0) {
        usleep(50000);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
        for (long i = 0; i < puts; i++)
            MPI_Put(values, 1, MPI_LONG, 0, 2L * CHUNK + 8L * rank, 1, MPI_LONG, w.win);
        for (int i = 0; i < chunks; i++) {
            MPI_Accumulate(values, (int)cells, MPI_LONG, 0, 0, (int)cells, MPI_LONG, MPI_SUM, w.win);
            MPI_Get_accumulate(NULL, 0, MPI_LONG, fetched, (int)cells, MPI_LONG, 0, CHUNK, (int)cells,
                               MPI_LONG, MPI_NO_OP, w.win);
        }
    }
    MPI_Win_unlock(0, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(w.win);
    CHECK(status_value("VmHWM:") - before < 64 << 10);
    CHECK(rank != 0 ||
          (own_long(&w, CHUNK - 8) == (long)chunks * (size - 1) && own_long(&w, 2 * CHUNK + 8) == 1));
    window_free(&w);
    return test_finish();
}
