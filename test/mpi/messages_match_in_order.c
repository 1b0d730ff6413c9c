// RUN: ranks=1,3
/* Seeded sends, receives, probes and cancellations, with wildcards, on many communicators. Every rank keeps a
 * plain model of rank 0's queues, and each receive must get the message that the model gives it. */
#include "check.h"
#include "random.h"

enum { COMMS = 40, TAGS = 3, STEPS = 6000, NONE = -1, CANCELLED = -2 };

static MPI_Comm comms[COMMS];

/* A message or a receive, named by its step. */
static struct item {
    int comm, source, tag;
    bool is_message, is_receive;
    int partner;
} items[STEPS];
static MPI_Request requests[STEPS];
static int received[STEPS];

static bool fits(const struct item *receive, const struct item *message)
{
    return receive->comm == message->comm &&
           (receive->source == message->source || receive->source == MPI_ANY_SOURCE) &&
           (receive->tag == message->tag || receive->tag == MPI_ANY_TAG);
}

static int oldest_partner(int step)
{
    const struct item *item = &items[step];
    for (int earlier = 0; earlier < step; earlier++) {
        const struct item *other = &items[earlier];
        if (other->partner == NONE && (item->is_message ? other->is_receive && fits(other, item)
                                                        : other->is_message && fits(item, other)))
            return earlier;
    }
    return NONE;
}

static void match(int step)
{
    int partner = items[step].partner = oldest_partner(step);
    if (partner != NONE)
        items[partner].partner = step;
}

/* The words on MPI_COMM_WORLD fix the order of arrival, since one sender's messages do not pass each other.
 */
static void send_message(int step)
{
    const struct item *item = &items[step];
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, item->source, 0, MPI_COMM_WORLD);
    if (rank == item->source) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&step, 1, MPI_INT, 0, item->tag, comms[item->comm]);
        MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    }
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, item->source, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void probe(int step)
{
    const struct item *item = &items[step];
    int expected = oldest_partner(step), found;
    MPI_Status status;
    MPI_Iprobe(item->source, item->tag, comms[item->comm], &found, &status);
    CHECK_EQ(found, expected != NONE);
    CHECK(!found || (status.MPI_SOURCE == items[expected].source && status.MPI_TAG == items[expected].tag));
}

static void cancel(int step)
{
    if (!items[step].is_receive || items[step].partner != NONE)
        return;
    items[step].partner = CANCELLED;
    if (rank == 0)
        MPI_Cancel(&requests[step]);
}

static void take_step(int step)
{
    /* Spells of mostly messages and of mostly receives make long queues of each. */
    struct item *item = &items[step];
    *item = (struct item){one_in(2) ? 0 : (int)random_in(0, COMMS - 1), (int)random_in(0, size - 1),
                          (int)random_in(0, TAGS - 1), .is_message = one_in(4) == step / 500 % 2,
                          .partner = NONE};
    requests[step] = MPI_REQUEST_NULL;
    if (item->is_message) {
        match(step);
        send_message(step);
        return;
    }
    item->source = one_in(3) ? MPI_ANY_SOURCE : item->source;
    item->tag = one_in(3) ? MPI_ANY_TAG : item->tag;
    if (rank == 0)
        probe(step);
    item->is_receive = true;
    match(step);
    if (rank == 0)
        MPI_Irecv(&received[step], 1, MPI_INT, item->source, item->tag, comms[item->comm], &requests[step]);
    if (one_in(10))
        cancel((int)random_in(0, step));
}

static void check_outcome(int step)
{
    const struct item *item = &items[step];
    MPI_Status status;
    int cancelled, left;
    if (item->is_receive) {
        MPI_Wait(&requests[step], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK_EQ(cancelled ? CANCELLED : received[step], item->partner);
    } else if (item->partner == NONE) {
        MPI_Recv(&left, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[item->comm], MPI_STATUS_IGNORE);
        CHECK_EQ(left, step);
    }
}

int main(void)
{
    test_init();
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int step = 0; step < STEPS; step++)
        take_step(step);
    for (int step = 0; step < STEPS; step++)
        cancel(step);
    for (int step = 0; rank == 0 && step < STEPS; step++)
        check_outcome(step);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    return test_finish();
}
