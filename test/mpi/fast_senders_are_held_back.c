// RUN: ranks=2
/* Messages of middle length leave before their receives are posted, but only a few MiB of them: the receiver
 * would have to keep the rest in memory. They arrive whole and in order either way. */
#include "check.h"

#define MESSAGES 200
#define INTS 8001

static int outgoing[INTS + MESSAGES], incoming[INTS];

/* Returns how many sends were complete before any receive. */
static int send_all(void)
{
    MPI_Request requests[MESSAGES];
    int early = 0, indices[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Isend(outgoing + i, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        /* The receiver has emptied its ring by the time that it answers. */
        MPI_Ssend(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    }
    MPI_Testsome(MESSAGES, requests, &early, indices, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    return early;
}

static void receive_all(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(incoming, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(incoming, outgoing + i, sizeof incoming) == 0);
    }
}

static void cancelled_messages_do_not_count(void)
{
    for (int i = 0; i < 20 && rank == 0; i++) {
        MPI_Request request;
        MPI_Status status;
        int cancelled;
        MPI_Isend(outgoing, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
}

int main(void)
{
    test_init();
    for (int i = 0; i < INTS + MESSAGES; i++)
        outgoing[i] = i;
    for (int round = 0; round < 2; round++) {
        cancelled_messages_do_not_count();
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            CHECK_EQ(send_all(), (1 << 20) / sizeof incoming + 1);
        else
            receive_all();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return test_finish();
}
