#include "ompi/p2p/p2p.h"
#include "ompi/mpi/c/comm_checks.h"

OPAL_INLINE struct ompi_party party(MPI_Comm comm, int rank, int tag)
{
    return (struct ompi_party){comm, rank, tag, OMPI_CHANNEL_USER};
}

OPAL_INLINE int check_send(struct ompi_buffer buffer, struct ompi_party to)
{
    if (!ompi_checking())
        return MPI_SUCCESS;
    int rc = ompi_check_tag(to.tag);
    if (rc != MPI_SUCCESS || to.rank == MPI_PROC_NULL)
        return rc;
    rc = ompi_check_peer(to.comm, to.rank, MPI_ERR_RANK, "dest");
    return rc != MPI_SUCCESS ? rc : ompi_buffer_check(buffer);
}

OPAL_INLINE int check_source(struct ompi_party from)
{
    int rc = from.tag == MPI_ANY_TAG ? MPI_SUCCESS : ompi_check_tag(from.tag);
    if (rc != MPI_SUCCESS || from.rank == MPI_PROC_NULL || from.rank == MPI_ANY_SOURCE)
        return rc;
    return ompi_check_peer(from.comm, from.rank, MPI_ERR_RANK, "source");
}

OPAL_INLINE int check_receive(struct ompi_buffer buffer, struct ompi_party from)
{
    if (!ompi_checking())
        return MPI_SUCCESS;
    /* Halo codes leave the datatype null where they have no neighbour. */
    int rc = from.rank == MPI_PROC_NULL && buffer.count == 0 ? MPI_SUCCESS : ompi_datatype_check(buffer.type);
    if (rc == MPI_SUCCESS)
        rc = check_source(from);
    return rc != MPI_SUCCESS || from.rank == MPI_PROC_NULL ? rc : ompi_buffer_check(buffer);
}

OPAL_INLINE int send_now(struct ompi_buffer buffer, struct ompi_party to, enum ompi_send_mode mode)
{
    int rc = check_send(buffer, to);
    return rc != MPI_SUCCESS ? rc : ompi_p2p_send(buffer, to, mode);
}

OPAL_INLINE int send_later(struct ompi_buffer buffer, struct ompi_party to, enum ompi_send_mode mode,
                           bool persistent, MPI_Request *request)
{
    int rc = check_send(buffer, to);
    return rc != MPI_SUCCESS ? rc : ompi_p2p_send_request(buffer, to, mode, persistent, request);
}

static int api_send(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_now(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_STANDARD);
}

static int api_isend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_STANDARD, false,
                      request);
}

static int api_send_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                         MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_STANDARD, true,
                      request);
}

static int api_ssend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm)
{
    return send_now(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_SYNCHRONOUS);
}

static int api_issend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_SYNCHRONOUS,
                      false, request);
}

static int api_ssend_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                          MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_SYNCHRONOUS,
                      true, request);
}

static int api_bsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm)
{
    return send_now(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_BUFFERED);
}

static int api_ibsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_BUFFERED, false,
                      request);
}

static int api_bsend_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                          MPI_Comm comm, MPI_Request *request)
{
    return send_later(ompi_buffer_of(buf, count, datatype), party(comm, dest, tag), OMPI_SEND_BUFFERED, true,
                      request);
}

static int api_recv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                    MPI_Status *status)
{
    struct ompi_buffer buffer = ompi_buffer_of(buf, count, datatype);
    int rc = check_receive(buffer, party(comm, source, tag));
    return rc != MPI_SUCCESS ? rc : ompi_p2p_receive(buffer, party(comm, source, tag), status);
}

OPAL_INLINE int receive_later(struct ompi_buffer buffer, struct ompi_party from, bool persistent,
                              MPI_Request *request)
{
    int rc = check_receive(buffer, from);
    if (rc == MPI_SUCCESS)
        *request = ompi_p2p_receive_request(buffer, from, persistent);
    return rc;
}

static int api_irecv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                     MPI_Request *request)
{
    return receive_later(ompi_buffer_of(buf, count, datatype), party(comm, source, tag), false, request);
}

static int api_recv_init(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                         MPI_Comm comm, MPI_Request *request)
{
    return receive_later(ompi_buffer_of(buf, count, datatype), party(comm, source, tag), true, request);
}

/* Blocks if `request` is NULL. */
static int exchange(struct ompi_exchange *both, MPI_Status *status, MPI_Request *request)
{
    int rc = check_send(both->outgoing, both->to);
    if (rc == MPI_SUCCESS)
        rc = check_receive(both->incoming, both->from);
    if (rc != MPI_SUCCESS)
        return rc;
    /* A buffer for nobody has not been checked, and need not exist. */
    if (both->to.rank == MPI_PROC_NULL)
        both->outgoing.count = 0;
    return request ? ompi_p2p_start_exchange(both, request) : ompi_p2p_exchange(both, status);
}

static int api_sendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                        int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
                        int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct ompi_exchange both = {ompi_buffer_of(sendbuf, sendcount, sendtype),
                                 ompi_buffer_of(recvbuf, recvcount, recvtype), party(comm, dest, sendtag),
                                 party(comm, source, recvtag)};
    return exchange(&both, status, NULL);
}

static int api_isendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                         int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
                         int recvtag, MPI_Comm comm, MPI_Request *request)
{
    struct ompi_exchange both = {ompi_buffer_of(sendbuf, sendcount, sendtype),
                                 ompi_buffer_of(recvbuf, recvcount, recvtype), party(comm, dest, sendtag),
                                 party(comm, source, recvtag)};
    return exchange(&both, NULL, request);
}

static int api_sendrecv_replace(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                                int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    return api_sendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm,
                        status);
}

static int api_isendrecv_replace(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                                 int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    return api_isendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm,
                         request);
}

static int api_mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    struct ompi_party from = party(comm, source, tag);
    int rc = check_source(from);
    if (rc == MPI_SUCCESS)
        ompi_p2p_await_message(from, message, status);
    return rc;
}

static int api_probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return api_mprobe(source, tag, comm, NULL, status);
}

static int api_improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                       MPI_Status *status)
{
    int rc = check_source(party(comm, source, tag));
    if (rc != MPI_SUCCESS)
        return rc;
    *flag = ompi_p2p_poll(party(comm, source, tag), message, status);
    if (message && !*flag)
        *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
}

static int api_iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return api_improbe(source, tag, comm, flag, NULL, status);
}

static int api_imrecv(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                      MPI_Request *request)
{
    struct ompi_buffer buffer = ompi_buffer_of(buf, count, datatype);
    int rc = *message == MPI_MESSAGE_NO_PROC ? MPI_SUCCESS : ompi_buffer_check(buffer);
    if (rc != MPI_SUCCESS)
        return rc;
    *request = ompi_p2p_receive_matched(buffer, *message);
    *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
}

static int api_mrecv(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                     MPI_Status *status)
{
    MPI_Request request;
    int rc = api_imrecv(buf, count, datatype, message, &request);
    return rc != MPI_SUCCESS ? rc : ompi_request_wait(&request, status);
}

static MPI_Fint api_message_c2f(MPI_Message message)
{
    return message ? ompi_message_c2f(message) : -1;
}

static MPI_Message api_message_f2c(MPI_Fint message)
{
    return ompi_message_f2c(message);
}

#include "ompi/mpi/c/p2p.gen.h"
