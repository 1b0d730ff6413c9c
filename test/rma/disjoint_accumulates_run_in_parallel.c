// RUN: ranks=2 configs=sm
// RUN: ranks=3 configs=two-hosts
/* Rank 0 stops in the middle of an accumulate, on a page fault, until rank 1 has finished its own. That
 * needs memory that both can map: accumulates that travel as messages are all applied by the target. */
#include "windows.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTES (10 << 20)
#define SPACING 100000L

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

static void accumulate_side_by_side(enum memory memory)
{
    if (rank == 0)
        flags[0] = flags[1] = 0;
    struct window w = window_on(memory, BYTES);
    MPI_Win_lock_all(0, w.win);
    if (rank == 0)
        mprotect(page, 4096, PROT_NONE);
    while (rank == 1 && !flags[0])
        usleep(100);
    if (rank < 2)
        MPI_Accumulate(page, 4096, MPI_INT8_T, 0, at(&w, 0, (rank + 1) * SPACING), 4096, MPI_INT8_T, MPI_SUM,
                       w.win);
    MPI_Win_flush(0, w.win);
    if (rank == 1)
        flags[1] = 1;
    MPI_Win_unlock_all(w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank != 0 || (flags[0] && w.base[SPACING + 4095] == 1 && w.base[2 * SPACING] == 1));
    window_free(&w);
}

int main(void)
{
    test_init();
    MPI_Comm node;
    MPI_Win flag_window;
    MPI_Aint bytes;
    int unit;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Win_allocate_shared(2 * sizeof *flags, 1, MPI_INFO_NULL, node, (void *)&flags, &flag_window);
    MPI_Win_shared_query(flag_window, 0, &bytes, &unit, (void *)&flags);
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 1, 4096);
    if (rank == 0)
        signal(SIGSEGV, stall);
    const enum memory mapped[] = {ALLOCATED, SHARED, ALLOC_MEM, SHARED_PAGES, DYNAMIC_ALLOC_MEM};
    for (size_t i = 0; i < sizeof mapped / sizeof *mapped; i++)
        accumulate_side_by_side(mapped[i]);
    MPI_Win_free(&flag_window);
    MPI_Comm_free(&node);
    return test_finish();
}
