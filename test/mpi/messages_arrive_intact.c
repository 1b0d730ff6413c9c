// RUN: ranks=1,2
// RUN: ranks=2 configs=pt2pt-tcp,ucx-disorder,ofi-strict,ofi-shm
// RUN: ranks=2 args=undumpable
/* Every send mode and protocol, contiguous and strided, with the receive early, late and too small. */
#include "check.h"

#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MOST 300000
#define UNTOUCHED (-1)

typedef int send_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int outgoing[2 * MOST], incoming[2 * MOST];
static MPI_Datatype every_other;

static int blocking_send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                         MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Send(buffer, count, type, to, tag, comm);
}

static int persistent_send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                           MPI_Request *request)
{
    MPI_Ssend_init(buffer, count, type, to, tag, comm, request);
    return MPI_Start(request);
}

static void exchange(send_call *send, int count, int room, int send_step, int receive_step, bool late)
{
    static int round;
    int peer = size - 1 - rank, arrived = room < count ? room : count, counted;
    round++;
    for (int i = 0; i < count; i++)
        outgoing[i * send_step] = i + round + peer;
    memset(incoming, UNTOUCHED, (arrived * receive_step + 2) * sizeof(int));
    MPI_Request sending, receiving;
    MPI_Status status;
    MPI_Datatype receive_type = receive_step == 1 ? MPI_INT : every_other;
    if (!late)
        MPI_Irecv(incoming, room, receive_type, peer, round, MPI_COMM_WORLD, &receiving);
    send(outgoing, count, send_step == 1 ? MPI_INT : every_other, peer, round, MPI_COMM_WORLD, &sending);
    if (late) {
        MPI_Message message;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
        MPI_Get_count(&status, MPI_INT, &counted);
        CHECK_EQ(counted, count);
        MPI_Imrecv(incoming, room, receive_type, &message, &receiving);
    }
    CHECK_CLASS(MPI_Wait(&receiving, &status), room < count ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
    if (sending != MPI_REQUEST_NULL)
        MPI_Request_free(&sending);
    MPI_Get_count(&status, MPI_INT, &counted);
    CHECK(counted == arrived && status.MPI_SOURCE == peer && status.MPI_TAG == round);
    for (int i = 0; i < arrived * receive_step + 2; i++)
        CHECK_EQ(incoming[i], i % receive_step || i / receive_step >= arrived
                                  ? UNTOUCHED
                                  : i / receive_step + round + rank);
}

/* Far more than the transport holds, sent while the receiver is busy sending too. */
static void floods_keep_their_order(void)
{
    enum { MESSAGES = 3000 };
    static MPI_Request requests[MESSAGES];
    for (int i = 0; i < 2 * MOST; i++)
        outgoing[i] = i;
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(outgoing + i, i % 7 ? 1 + i % 300 : 5000, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD,
                  &requests[i]);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(incoming, MOST, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(incoming[0], i);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

/* Few enough messages for the queue's slots, but more bytes than it holds. */
static void long_eager_floods_arrive_whole(void)
{
    enum { MESSAGES = 240, LONGEST = 4096 };
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES + LONGEST; i++)
        outgoing[i] = i;
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(outgoing + i, LONGEST - i, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(incoming, LONGEST, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(incoming, outgoing + i, (LONGEST - i) * sizeof(int)) == 0);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

static void replacing_sends_the_old_data(int count)
{
    for (int i = 0; i < count; i++)
        incoming[2 * i] = i + rank;
    MPI_Sendrecv_replace(incoming, count, every_other, size - 1 - rank, 0, size - 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQ(incoming[2 * i], i + size - 1 - rank);
}

/* Makes the kernel refuse cross-memory attach, as containers do. Root has to give up its rights first. */
static void refuse_attach(void)
{
    if (geteuid() == 0)
        CHECK_EQ(seteuid(65534), 0);
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (argc > 1) {
        exchange(MPI_Isend, MOST, MOST, 1, 1, false);
        refuse_attach();
    }
    send_call *const sends[] = {blocking_send, MPI_Isend, MPI_Issend, MPI_Ibsend, persistent_send};
    const int counts[] = {0, 1, 8, 9, 1000, 4096, 4097, 20001, 65536, MOST - 1};
    for (int c = 0; c < 10; c++) {
        for (int s = 0; s < 5; s++)
            for (int variant = 0; variant<8; variant += counts[c]> 30000 ? 3 : 1)
                exchange(sends[s], counts[c], counts[c] + 1, 1 + variant % 2, 1 + variant / 2 % 2,
                         s && variant >= 4);
        exchange(MPI_Isend, counts[c], counts[c] / 2, 1, 1, true);
        exchange(blocking_send, counts[c], counts[c] / 2, 2, 1, false);
        exchange(MPI_Issend, counts[c], 0, 1, 2, false);
        replacing_sends_the_old_data(counts[c]);
    }
    floods_keep_their_order();
    long_eager_floods_arrive_whole();
    MPI_Type_free(&every_other);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    /* LeakSanitizer attaches to the process as it ends. */
    if (argc > 1)
        CHECK(seteuid(getuid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    return test_finish();
}
