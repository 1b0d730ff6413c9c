// RUN: ranks=2
/* Messages that are read as they come reuse the start of the ring, while a burst may still fill all of it. */
#include "../rma/usage.h"
#include "check.h"

#include <stdatomic.h>
#include <unistd.h>

#define BYTES 8192
#define BURST 200

int main(void)
{
    static char outgoing[BYTES], incoming[BYTES];
    test_init();
    MPI_Win win;
    _Atomic int *bursts;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *bursts, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &bursts, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &bursts);
    long before = status_value("RssShmem:");
    for (int i = 0; i < 2000; i++) {
        memset(outgoing, i, BYTES);
        if (i % 2 == rank)
            MPI_Send(outgoing, BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(incoming, BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(i % 2 == rank || memcmp(incoming, outgoing, BYTES) == 0);
    }
    /* Both rings together hold 4 MiB. */
    CHECK(status_value("RssShmem:") - before < 1536);

    /* The receiver stays outside MPI, and one of the bursts starts with a rewind. */
    for (int burst = 1; burst <= 3; burst++) {
        MPI_Barrier(MPI_COMM_WORLD);
        while (rank == 1 && atomic_load(bursts) < burst)
            usleep(10);
        for (int i = 0; i < BURST; i++) {
            memset(outgoing, i, BYTES);
            if (rank == 0)
                MPI_Send(outgoing, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(incoming, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(rank == 0 || memcmp(incoming, outgoing, BYTES) == 0);
        }
        if (rank == 0)
            atomic_store(bursts, burst);
    }
    MPI_Win_free(&win);
    return test_finish();
}
