// RUN: ranks=2,6
// RUN: ranks=4 configs=two-hosts
/* Exchanges by MPI_Issend, MPI_Iprobe and MPI_Ibarrier, one after another with the same tag. */
#include "check.h"

#include <unistd.h>

static void exchange(int round)
{
    MPI_Request send, barrier = MPI_REQUEST_NULL;
    MPI_Issend(&round, 1, MPI_INT, (rank + round) % size, 0, MPI_COMM_WORLD, &send);
    int received = 0;
    for (int done = false, sent = false, found, theirs; !done;) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &status);
        if (found) {
            MPI_Recv(&theirs, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(theirs, round);
            received++;
        }
        if (sent) {
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
        } else if (MPI_Test(&send, &sent, MPI_STATUS_IGNORE) == MPI_SUCCESS && sent) {
            MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
            /* The others may leave the barrier meanwhile. */
            usleep(rank == size - 1 ? 500 : 0);
        }
    }
    CHECK_EQ(received, 1);
}

/* A program that probes for the later message without ever testing the barrier still finds it. */
static void probe_before_testing(void)
{
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    if (rank == 0) {
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        MPI_Ssend(NULL, 0, MPI_INT, size - 1, 1, MPI_COMM_WORLD);
    } else if (rank == size - 1) {
        for (int found = false; !found;)
            MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

int main(void)
{
    test_init();
    for (int round = 0; round < 100; round++)
        exchange(round);
    probe_before_testing();
    return test_finish();
}
