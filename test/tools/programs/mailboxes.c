/* Linked with the internals. All ranks add to counters in rank 0's private memory, while it polls, computes
 * and sleeps by turns. So requests are answered in mailboxes, find them in use, and are withdrawn from them,
 * and each must take effect once. */
#include "check.h"
#include "random.h"

#include "opal/shmem/mailbox.h"

#include <unistd.h>

enum { ROUNDS = 60, ADDS = 25, WORDS = 1100 };

static long counters[WORDS], ones[WORDS], seen[WORDS];
/* On both sides of what fits in the line, in a request's room and in an answer's. */
static const int lengths[] = {1, 1, 1, 3, 4, 7, 8, 60, 61, 251, 252, 253, 1024, 1025};

static uint32_t requests_in_mailboxes(void)
{
    uint32_t count = 0;
    for (int i = 0; i < opal_mailboxes[0].count; i++)
        count += opal_mailboxes[0].boxes[i].turn / 2;
    return count;
}

static void be_unreliable(void)
{
    for (int i = 0; i < ADDS; i++) {
        for (long polls = random_in(0, 40); polls; polls--)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
        for (double end = MPI_Wtime() + 1e-7 * (double)random_in(0, 40); MPI_Wtime() < end;)
            continue;
    }
    if (one_in(10))
        usleep(200);
}

/* Returns the sum of the values that the first counter had before our additions. */
static long add(MPI_Win win, long added[])
{
    long sum = 0;
    for (int i = 0; i < ADDS; i++) {
        int length = RANDOM_ITEM(lengths);
        MPI_Request request = MPI_REQUEST_NULL;
        if (one_in(2))
            MPI_Get_accumulate(ones, length, MPI_LONG, seen, length, MPI_LONG, 0, 0, length, MPI_LONG,
                               MPI_SUM, win);
        else
            MPI_Rget_accumulate(ones, length, MPI_LONG, seen, length, MPI_LONG, 0, 0, length, MPI_LONG,
                                MPI_SUM, win, &request);
        /* This leaves the request in the mailbox for the next operation, or the flush, to find. */
        MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
        static long later[WORDS];
        int fetched = one_in(3) ? RANDOM_ITEM(lengths) : 0;
        MPI_Get_accumulate(NULL, 0, MPI_LONG, later, fetched, MPI_LONG, 0, 0, fetched, MPI_LONG, MPI_NO_OP,
                           win);
        MPI_Win_flush(0, win);
        MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
        for (int word = 0; word < length; word++) {
            CHECK(seen[word] >= added[word]++);
            CHECK(word >= fetched || later[word] > seen[word]);
        }
        sum += seen[0];
    }
    return sum;
}

int main(void)
{
    test_init();
    opal_job.oversubscribed = false; /* or there would be no mailboxes */
    for (int word = 0; word < WORDS; word++)
        ones[word] = 1;
    MPI_Win win;
    MPI_Win_create(counters, sizeof counters, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    static long added[WORDS + 1];
    for (int round = 0; round < ROUNDS; round++) {
        if (rank == 0)
            be_unreliable();
        else
            added[WORDS] += add(win, added);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(win);
    MPI_Allreduce(MPI_IN_PLACE, added, WORDS + 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        CHECK(memcmp(counters, added, sizeof counters) == 0);
        CHECK_EQ(added[WORDS], counters[0] * (counters[0] - 1) / 2);
        CHECK(requests_in_mailboxes() > 0);
    }
    MPI_Win_free(&win);
    return test_finish();
}
