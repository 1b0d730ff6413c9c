/* Linked with the internals. The main thread holds every lock but that of one VCI, while another thread
 * communicates there. The job hangs if an operation needs one of the others. */
#include "check.h"

#include "ompi/win/win.h"
#include "opal/wait/vci.h"

#include <pthread.h>

enum { LONG = 100000 };

static MPI_Comm comm;
static MPI_Win win;
static int out[LONG], in[LONG];

static void *exchange_messages(void *unused)
{
    int peer = 1 - rank, count;
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    for (int length = 1; length <= LONG; length *= 10) {
        MPI_Irecv(in, length, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
        MPI_Issend(out, length, MPI_INT, peer, 0, comm, &requests[1]);
        requests[0] = MPI_Request_f2c(MPI_Request_c2f(requests[0]));
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(in[length - 1], peer + 1);
        MPI_Isend(out, length, MPI_INT, peer, 1, comm, &requests[0]);
        MPI_Mprobe(peer, 1, comm, &message, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(in[length - 1], 3);
        MPI_Ibcast(in, length, MPI_INT, 0, comm, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Barrier(comm);
    }
    return unused;
}

static void *use_the_window(void *unused)
{
    int peer = 1 - rank;
    MPI_Request request;
    for (int length = 1; length <= LONG; length *= 10) {
        MPI_Win_fence(0, win);
        MPI_Put(out, length, MPI_INT, peer, 0, length, MPI_INT, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        MPI_Accumulate(out, length, MPI_INT, peer, 0, length, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(peer, win);
        MPI_Rget(in, length, MPI_INT, peer, 0, length, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(peer, win);
        CHECK_EQ(in[length - 1], 2 * (rank + 1));
    }
    return unused;
}

/* The first run makes the connections, for which VCI 0 is needed, and shows that the peer has all that we
 * sent on other VCIs. */
static void run_locked_out(void *(*work)(void *), int vci)
{
    pthread_t thread;
    work(NULL);
    opal_enter(OPAL_ALL_LOCKS & ~opal_vci_lock(vci));
    CHECK_EQ(pthread_create(&thread, NULL, work, NULL), 0);
    pthread_join(thread, NULL);
    opal_leave();
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    static int memory[LONG];
    for (int i = 0; i < LONG; i++)
        out[i] = rank + 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    CHECK(comm->vci > 0 && win->core.comm->vci > 0 && comm->vci != win->core.comm->vci);
    run_locked_out(exchange_messages, comm->vci);
    run_locked_out(use_the_window, win->core.comm->vci);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
    return test_finish();
}
