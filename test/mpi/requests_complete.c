// RUN: ranks=1
/* The wait and test family, cancellation, persistent, buffered and generalized requests. */
#include "check.h"

#define SELF MPI_COMM_SELF

static int values[4];

static void send_value(int tag)
{
    MPI_Send(&(int){100 + tag}, 1, MPI_INT, 0, tag, SELF);
}

static void any_some_and_all(void)
{
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    int index, flag, count, indices[4];
    for (int tag = 1; tag < 4; tag++)
        MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, SELF, &requests[tag]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    send_value(2);
    do
        MPI_Request_get_status_any(4, requests, &index, &flag, statuses);
    while (!flag);
    CHECK(index == 2 && requests[2] != MPI_REQUEST_NULL);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 2 && statuses[0].MPI_TAG == 2 && values[2] == 102 && requests[2] == MPI_REQUEST_NULL);
    send_value(3);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 3 && statuses[0].MPI_TAG == 3);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 1, SELF);
    CHECK_CLASS(MPI_Waitall(4, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
    CHECK_EQ(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
}

static int wait_for_cancel(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void only_unmatched_operations_cancel(void)
{
    MPI_Request request;
    int flag;
    MPI_Issend(values, 1, MPI_INT, 0, 0, SELF, &request);
    CHECK(wait_for_cancel(&request));
    MPI_Send(&(int){8}, 1, MPI_INT, 0, 0, SELF);
    MPI_Isend(&(int){9}, 1, MPI_INT, 0, 0, SELF, &request);
    CHECK(wait_for_cancel(&request));
    MPI_Recv(values, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
    CHECK_EQ(values[0], 8);
    MPI_Isend(values + 1, 1, MPI_INT, 0, 0, SELF, &request);
    MPI_Recv(values, 1, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
    CHECK(!wait_for_cancel(&request));
    MPI_Iprobe(0, 0, SELF, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Recv_init(values, 1, MPI_INT, 0, 0, SELF, &request);
    MPI_Start(&request);
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK(wait_for_cancel(&request));
    MPI_Start(&request);
    MPI_Ssend(&(int){5}, 1, MPI_INT, 0, 0, SELF);
    CHECK(!wait_for_cancel(&request) && values[0] == 5);
    CHECK(MPI_Request_f2c(MPI_Request_c2f(request)) == request);
    MPI_Request_free(&request);
}

static void buffers_are_a_budget(void)
{
    static char space[40000 + MPI_BSEND_OVERHEAD], data[40000];
    MPI_Request flush;
    void *base;
    int bytes, flag;
    CHECK_CLASS(MPI_Bsend(data, 1, MPI_CHAR, 0, 0, SELF), MPI_ERR_BUFFER);
    MPI_Comm_attach_buffer(SELF, space, sizeof space);
    data[39999] = 1;
    CHECK_CLASS(MPI_Bsend(data, 40000, MPI_CHAR, 0, 0, SELF), MPI_SUCCESS);
    data[39999] = 2;
    CHECK_CLASS(MPI_Bsend(data, MPI_BSEND_OVERHEAD, MPI_CHAR, 0, 0, SELF), MPI_ERR_BUFFER);
    MPI_Comm_iflush_buffer(SELF, &flush);
    MPI_Test(&flush, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Recv(data, 40000, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(SELF, &base, &bytes);
    CHECK(data[39999] == 1 && base == space && bytes == sizeof space);
}

static void a_flush_ignores_later_messages(void)
{
    static char data[40000];
    MPI_Request flush;
    void *base;
    int bytes;
    MPI_Comm_attach_buffer(SELF, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, sizeof data, MPI_CHAR, 0, 1, SELF);
    MPI_Comm_iflush_buffer(SELF, &flush);
    MPI_Bsend(data, sizeof data, MPI_CHAR, 0, 2, SELF);
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 1, SELF, MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 2, SELF, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(SELF, &base, &bytes);
}

static int query(void *calls, MPI_Status *status)
{
    strcat(calls, "query ");
    status->MPI_TAG = 42;
    return MPI_SUCCESS;
}

static int release(void *calls)
{
    strcat(calls, "free ");
    return MPI_SUCCESS;
}

static int cancel(void *calls, int complete)
{
    strcat(calls, complete ? "late " : "cancel ");
    return MPI_SUCCESS;
}

static void generalized_requests_call_back(void)
{
    char calls[64] = "";
    MPI_Request request, copy;
    MPI_Status status;
    MPI_Grequest_start(query, release, cancel, calls, &request);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK_EQ(status.MPI_TAG, 42);
    MPI_Grequest_start(query, release, cancel, calls, &request);
    copy = request;
    MPI_Request_free(&request);
    CHECK_STR(calls, "cancel query free ");
    MPI_Grequest_complete(copy);
    CHECK_STR(calls, "cancel query free free ");
}

/* A rank at the edge of a grid may have no halo buffers at all. */
static void nothing_is_read_for_an_absent_peer(void)
{
    MPI_Request request;
    CHECK_CLASS(MPI_Sendrecv(NULL, 1 << 20, MPI_INT, MPI_PROC_NULL, 0, NULL, 1 << 20, MPI_INT, MPI_PROC_NULL,
                             0, SELF, MPI_STATUS_IGNORE),
                MPI_SUCCESS);
    MPI_Isendrecv_replace(NULL, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, SELF, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void absent_peers_and_bad_arguments(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Isendrecv(values, 1, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, SELF,
                  &request);
    MPI_Wait(&request, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Mprobe(MPI_PROC_NULL, 0, SELF, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(values, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
    CHECK_CLASS(MPI_Send(values, 1, MPI_INT, 1, 0, SELF), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Send(values, 1, MPI_INT, 0, MPI_ANY_TAG, SELF), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, 0, 0, SELF), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Recv(values, -1, MPI_INT, 0, 0, SELF, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Recv(values, 1, MPI_DATATYPE_NULL, 0, 0, SELF, &status), MPI_ERR_TYPE);
}

int main(void)
{
    test_init();
    /* The world's errors stay fatal here, so these must reach the request's communicator. */
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    any_some_and_all();
    buffers_are_a_budget();
    a_flush_ignores_later_messages();
    absent_peers_and_bad_arguments();
    nothing_is_read_for_an_absent_peer();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    only_unmatched_operations_cancel();
    generalized_requests_call_back();
    return test_finish();
}
