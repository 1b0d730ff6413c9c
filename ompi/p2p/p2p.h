/* Point-to-point operations in terms of a communicator's ranks. Arguments have been checked, and a
 * peer may be MPI_PROC_NULL. */
#pragma once

#include "ompi/p2p/transfer.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

/* The other end of an operation. */
struct ompi_party {
    MPI_Comm comm;
    int rank, tag;
    enum ompi_channel channel;
};

OPAL_INLINE struct opal_endpoint *ompi_party_endpoint(struct ompi_party party)
{
    return opal_endpoint_of(party.comm->vci, ompi_group_process(party.comm->peers, party.rank));
}

OPAL_INLINE struct ompi_envelope ompi_envelope_to(struct ompi_party party)
{
    return (struct ompi_envelope){party.comm->context + party.channel, party.comm->rank, party.tag};
}

OPAL_INLINE struct ompi_envelope ompi_envelope_from(struct ompi_party party)
{
    return (struct ompi_envelope){party.comm->context + party.channel, party.rank, party.tag};
}

/* For status queries. The first is an opal_explainer of the party that a message is to come from. */
void ompi_explain_arrival(FILE *text, const void *party);
void ompi_explain_receive(FILE *text, const struct ompi_transfer *receive, MPI_Comm comm);
void ompi_explain_send(FILE *text, const struct ompi_transfer *send, MPI_Comm comm);
/* An opal_explainer of a receive whose request has only its communicator set. */
void ompi_explain_bare_receive(FILE *text, const void *receive);

int ompi_p2p_send_slowly(const struct ompi_buffer *buffer, const struct ompi_party *to,
                         enum ompi_send_mode mode);

OPAL_INLINE bool ompi_p2p_is_eager(struct ompi_buffer buffer, struct ompi_party to, enum ompi_send_mode mode)
{
    return mode == OMPI_SEND_STANDARD && to.rank != MPI_PROC_NULL &&
           ompi_buffer_bytes(buffer) <= OMPI_EAGER_BYTES;
}

OPAL_INLINE int ompi_p2p_send(struct ompi_buffer buffer, struct ompi_party to, enum ompi_send_mode mode)
{
    if (!ompi_p2p_is_eager(buffer, to, mode))
        return ompi_p2p_send_slowly(&(struct ompi_buffer){buffer.base, buffer.count, buffer.type},
                                    &(struct ompi_party){to.comm, to.rank, to.tag, to.channel}, mode);
    struct opal_endpoint *endpoint = ompi_party_endpoint(to);
    ompi_send_eagerly(endpoint, ompi_envelope_to(to), buffer);
    if (OPAL_UNLIKELY(!opal_endpoint_has_room(endpoint)))
        opal_endpoint_await_room(endpoint);
    return MPI_SUCCESS;
}

/* Waits for a receive that has no handle. */
OPAL_INLINE int ompi_p2p_finish_receive(struct ompi_transfer *receive, MPI_Status *status)
{
    opal_wait_for_events(ompi_request_is_complete, ompi_explain_bare_receive, receive);
    ompi_status_report(status, &receive->request.status);
    return ompi_transfer_result(receive);
}

OPAL_INLINE int ompi_p2p_receive(struct ompi_buffer buffer, struct ompi_party from, MPI_Status *status)
{
    if (from.rank == MPI_PROC_NULL) {
        ompi_status_report(status, &OMPI_STATUS_PROC_NULL);
        return MPI_SUCCESS;
    }
    struct ompi_transfer receive;
    ompi_request_begin_bare(&receive.request);
    receive.request.comm = from.comm;
    receive.envelope = ompi_envelope_from(from);
    receive.buffer = buffer;
    /* Another thread may free the datatype while we wait. */
    ompi_datatype_retain(buffer.type);
    ompi_receive_start(from.comm->vci, &receive);
    int rc = ompi_p2p_finish_receive(&receive, status);
    ompi_datatype_release(buffer.type);
    return rc;
}

/* A send and a receive at once. `outgoing` may be the same buffer as `incoming`. */
struct ompi_exchange {
    struct ompi_buffer outgoing, incoming;
    struct ompi_party to, from;
};

int ompi_p2p_exchange(const struct ompi_exchange *exchange, MPI_Status *status);
int ompi_p2p_start_exchange(const struct ompi_exchange *exchange, MPI_Request *request);

/* Making a request is inline, since a buffer or a party that is passed through memory stalls the processor.
 */

struct ompi_spare_transfers {
    _Alignas(128) struct ompi_transfer *first;
};
extern OPAL_HIDDEN struct ompi_spare_transfers ompi_spare_transfers[OPAL_VCIS];
/* By whether they are persistent. */
extern OPAL_HIDDEN const struct ompi_request_class ompi_send_classes[2], ompi_receive_classes[2];

OPAL_INLINE struct ompi_transfer *ompi_transfer_new(const struct ompi_request_class *class, bool persistent,
                                                    MPI_Comm comm, struct ompi_buffer buffer)
{
    struct ompi_transfer **spare = &ompi_spare_transfers[comm->vci].first, *transfer = *spare;
    if (OPAL_LIKELY(transfer))
        *spare = transfer->next;
    else
        transfer = opal_calloc_lines(sizeof *transfer);
    ompi_request_begin(&transfer->request, class, ompi_comm_retain(comm));
    transfer->request.active = !persistent;
    transfer->buffer = buffer;
    ompi_datatype_retain(buffer.type);
    return transfer;
}

/* A send to MPI_PROC_NULL has no endpoint. */
OPAL_INLINE struct ompi_transfer *ompi_p2p_new_send(struct ompi_buffer buffer, struct ompi_party to,
                                                    enum ompi_send_mode mode, bool persistent)
{
    struct ompi_transfer *send =
        ompi_transfer_new(&ompi_send_classes[persistent], persistent, to.comm, buffer);
    send->envelope = ompi_envelope_to(to);
    send->endpoint = to.rank == MPI_PROC_NULL ? NULL : ompi_party_endpoint(to);
    send->mode = mode;
    send->attended = false;
    return send;
}

/* Gives out the request, or destroys it on failure. */
int ompi_p2p_start_new_send(struct ompi_transfer *send, MPI_Request *request);
int ompi_p2p_start_receive(MPI_Request request);

/* A persistent request is returned inactive; any other, started. */
OPAL_INLINE int ompi_p2p_send_request(struct ompi_buffer buffer, struct ompi_party to,
                                      enum ompi_send_mode mode, bool persistent, MPI_Request *request)
{
    /* A short message leaves first, and its request is made while it travels. */
    bool has_left = !persistent && ompi_p2p_is_eager(buffer, to, mode);
    if (has_left)
        ompi_send_eagerly(ompi_party_endpoint(to), ompi_envelope_to(to), buffer);
    struct ompi_transfer *send = ompi_p2p_new_send(buffer, to, mode, persistent);
    if (!has_left && !persistent)
        return ompi_p2p_start_new_send(send, request);
    if (has_left)
        ompi_send_complete_when_gone(send);
    *request = &send->request;
    return MPI_SUCCESS;
}

OPAL_INLINE MPI_Request ompi_p2p_receive_request(struct ompi_buffer buffer, struct ompi_party from,
                                                 bool persistent)
{
    struct ompi_transfer *receive =
        ompi_transfer_new(&ompi_receive_classes[persistent], persistent, from.comm, buffer);
    receive->envelope = ompi_envelope_from(from);
    if (!persistent && OPAL_LIKELY(from.rank != MPI_PROC_NULL))
        ompi_receive_start(from.comm->vci, receive);
    else if (!persistent)
        ompi_p2p_start_receive(&receive->request);
    return &receive->request;
}

/* Returns whether there is a message. With `matched`, it is taken and stored there. */
bool ompi_p2p_probe(struct ompi_party from, MPI_Message *matched, MPI_Status *status);
/* The same, but waits for one. */
void ompi_p2p_await_message(struct ompi_party from, MPI_Message *matched, MPI_Status *status);
/* The same, for MPI_Iprobe: drives progress once if it finds nothing. */
bool ompi_p2p_poll(struct ompi_party from, MPI_Message *matched, MPI_Status *status);
MPI_Request ompi_p2p_receive_matched(struct ompi_buffer buffer, MPI_Message message);

MPI_Fint ompi_message_c2f(MPI_Message message);
/* NULL for an unknown handle. */
MPI_Message ompi_message_f2c(MPI_Fint handle);
