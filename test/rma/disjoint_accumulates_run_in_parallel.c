// RUN: ranks=2 configs=sm
/* Rank 0 stops in the middle of an accumulate, on a page fault, until rank 1 has finished its own. */
#include "windows.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTES (10 << 20)

static volatile long *flags;
static void *page;

static void stall(int signal_number)
{
    (void)signal_number;
    flags[0] = 1;
    // NOLINTBEGIN(bugprone-signal-handler): both are bare system calls
    while (!flags[1])
        usleep(100);
    mprotect(page, 4096, PROT_READ);
    // NOLINTEND(bugprone-signal-handler)
}

int main(void)
{
    test_init();
    struct window w = window_on(SHARED, BYTES);
    MPI_Aint bytes;
    int unit;
    MPI_Win_shared_query(w.win, 1, &bytes, &unit, (void *)&flags);
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 1, 4096);
    MPI_Win_lock_all(0, w.win);
    if (rank == 0) {
        signal(SIGSEGV, stall);
        mprotect(page, 4096, PROT_NONE);
    }
    while (rank == 1 && !flags[0])
        usleep(100);
    MPI_Accumulate(page, 4096, MPI_INT8_T, 0, rank * 100000L, 4096, MPI_INT8_T, MPI_SUM, w.win);
    MPI_Win_unlock_all(w.win);
    flags[1] = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank == 1 || (flags[0] && w.base[4095] == 1 && w.base[100000] == 1));
    window_free(&w);
    return test_finish();
}
