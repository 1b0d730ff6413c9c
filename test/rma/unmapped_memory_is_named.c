// RUN: ranks=2 args=8 fails="not mapped; free or unmap it only after MPI_Win_free"
// RUN: ranks=2 args=262144 fails="not mapped; free or unmap it only after MPI_Win_free"
// RUN: ranks=2 args="8 used" configs=ofi-two-hosts,ucx-two-hosts fails="not mapped; free or unmap it only after"
#include "check.h"

#include <sys/mman.h>

#define BYTES (1 << 20)

int main(int argc, char **argv)
{
    static char sink[BYTES];
    test_init();
    CHECK(argc >= 2);
    if ((strstr(test_config(), "two-hosts") || getenv("TEST_FABRIC")) && test_card_pins_pages())
        test_skip("an RDMA device keeps the pages that it has pinned");
    int bytes = (int)strtol(argv[1], NULL, 10);
    /* The hole is too small for anything else to be mapped into it. */
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win win;
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    /* The origin then has the key already. */
    if (argc > 2 && rank == 0) {
        MPI_Get(sink, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
        MPI_Win_flush(1, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        munmap(memory + BYTES / 2, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Get(sink, bytes, MPI_BYTE, 1, BYTES / 2, bytes, MPI_BYTE, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return test_finish();
}
