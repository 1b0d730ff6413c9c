#include "ompi/p2p/p2p.h"

#include "ompi/p2p/buffered.h"
#include "ompi/p2p/copy_method.h"
#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/base/handles.h"

#include <stdlib.h>

static struct opal_handles messages;
struct ompi_spare_transfers ompi_spare_transfers[OPAL_VCIS];

void ompi_p2p_init(void)
{
    opal_handles_add(&messages, MPI_MESSAGE_NULL);
    opal_handles_add(&messages, MPI_MESSAGE_NO_PROC);
    ompi_matching_init();
    ompi_matching_open(0);
    ompi_push_init();
    ompi_rendezvous_init();
}

void ompi_p2p_open_vci(int vci, bool for_others)
{
    ompi_matching_open(vci);
    opal_transport_open_vci(vci, for_others);
}

void ompi_p2p_finalize(void)
{
    OPAL_FOR_EACH_VCI (vci, opal_held_vcis()) {
        ompi_send_queues_close(vci);
        ompi_rendezvous_close(vci);
        ompi_push_close(vci);
        ompi_matching_close(vci);
        for (struct ompi_transfer *spare; (spare = ompi_spare_transfers[vci].first); free(spare))
            ompi_spare_transfers[vci].first = spare->next;
    }
    ompi_copy_methods_finalize();
    opal_handles_clear(&messages);
}

static void destroy(MPI_Request request)
{
    struct ompi_transfer *transfer = (struct ompi_transfer *)request;
    struct ompi_transfer **spare = &ompi_spare_transfers[request->comm->vci].first;
    ompi_datatype_release(transfer->buffer.type);
    transfer->next = *spare;
    *spare = transfer;
}

/* A send to MPI_PROC_NULL has no endpoint. */
static int start_send(MPI_Request request)
{
    struct ompi_transfer *send = (struct ompi_transfer *)request;
    if (send->endpoint && send->mode != OMPI_SEND_BUFFERED) {
        ompi_send_start(send);
        return MPI_SUCCESS;
    }
    ompi_request_complete(request, MPI_SUCCESS);
    return send->endpoint ? ompi_buffered_send(request->comm, send) : MPI_SUCCESS;
}

int ompi_p2p_start_receive(MPI_Request request)
{
    struct ompi_transfer *receive = (struct ompi_transfer *)request;
    if (receive->envelope.source == MPI_PROC_NULL) {
        request->status = OMPI_STATUS_PROC_NULL;
        ompi_request_complete(request, MPI_SUCCESS);
    } else {
        ompi_receive_start(request->comm->vci, receive);
    }
    return MPI_SUCCESS;
}

static int cancel_send(MPI_Request request)
{
    ompi_send_cancel((struct ompi_transfer *)request);
    return MPI_SUCCESS;
}

static int cancel_receive(MPI_Request request)
{
    ompi_receive_cancel(request->comm->vci, (struct ompi_transfer *)request);
    return MPI_SUCCESS;
}

static int query_receive(MPI_Request request)
{
    return ompi_transfer_result((struct ompi_transfer *)request);
}

static void explain_send(FILE *text, const struct ompi_request_t *request)
{
    ompi_explain_send(text, (const struct ompi_transfer *)request, request->comm);
}

static void explain_receive(FILE *text, const struct ompi_request_t *request)
{
    ompi_explain_receive(text, (const struct ompi_transfer *)request, request->comm);
}

const struct ompi_request_class ompi_send_classes[] = {
    {.destroy = destroy, .explain = explain_send, .cancel = cancel_send},
    {.destroy = destroy, .explain = explain_send, .cancel = cancel_send, .start = start_send}};
const struct ompi_request_class ompi_receive_classes[] = {
    {.destroy = destroy, .explain = explain_receive, .cancel = cancel_receive, .query = query_receive},
    {.destroy = destroy,
     .explain = explain_receive,
     .cancel = cancel_receive,
     .query = query_receive,
     .start = ompi_p2p_start_receive}};

int ompi_p2p_send_slowly(const struct ompi_buffer *buffer, const struct ompi_party *to,
                         enum ompi_send_mode mode)
{
    struct ompi_transfer *send = ompi_p2p_new_send(*buffer, *to, mode, false);
    send->attended = true;
    int rc = start_send(&send->request);
    ompi_request_await(&send->request);
    ompi_request_destroy(&send->request);
    return rc;
}

int ompi_p2p_start_new_send(struct ompi_transfer *send, MPI_Request *request)
{
    int rc = start_send(&send->request);
    if (rc == MPI_SUCCESS)
        *request = &send->request;
    else
        ompi_request_destroy(&send->request);
    return rc;
}

bool ompi_p2p_probe(struct ompi_party from, MPI_Message *matched, MPI_Status *status)
{
    if (from.rank == MPI_PROC_NULL) {
        if (matched)
            *matched = MPI_MESSAGE_NO_PROC;
        ompi_status_report(status, &OMPI_STATUS_PROC_NULL);
        return true;
    }
    MPI_Message message = ompi_message_find(from.comm->vci, ompi_envelope_from(from), matched);
    if (!message)
        return false;
    ompi_status_report(status, &(MPI_Status){.MPI_SOURCE = message->offer.envelope.source,
                                             .MPI_TAG = message->offer.envelope.tag,
                                             .bytes = message->offer.bytes});
    if (matched) {
        message->comm = ompi_comm_retain(from.comm);
        atomic_init(&message->f_handle, -1);
        *matched = message;
    }
    return true;
}

static bool has_message(const void *party)
{
    const struct ompi_party *from = party;
    return from->rank == MPI_PROC_NULL || ompi_message_peek(from->comm->vci, ompi_envelope_from(*from));
}

void ompi_p2p_await_message(struct ompi_party from, MPI_Message *matched, MPI_Status *status)
{
    opal_wait_for_events(has_message, ompi_explain_arrival, &from);
    ompi_p2p_probe(from, matched, status);
}

/* Whether the first message that matches was sent synchronously after nonblocking barrier `number`. */
static bool follows_barrier(struct ompi_party from, uint32_t number)
{
    const struct ompi_message_t *message = ompi_message_peek(from.comm->vci, ompi_envelope_from(from));
    return message && message->offer.barriers &&
           message->offer.barriers == number % (1U << OMPI_BARRIER_COUNT_BITS);
}

/* Sparse exchanges probe until an MPI_Ibarrier completes. Some, such as DOLFINx's, start the next exchange
 * with the same tag, and would take a faster rank's next message for one of this round. So the program first
 * gets a chance to see the barrier complete, which it must soon be, since it is at the sender. */
static bool is_of_the_next_round(struct ompi_party from)
{
    MPI_Comm comm = from.comm;
    if (comm->barriers_seen == comm->barriers_begun || !follows_barrier(from, comm->barriers_seen + 1))
        return false;
    comm->barriers_seen = comm->barriers_done;
    return true;
}

bool ompi_p2p_poll(struct ompi_party from, MPI_Message *matched, MPI_Status *status)
{
    bool held = is_of_the_next_round(from);
    if (!held && ompi_p2p_probe(from, matched, status))
        return true;
    opal_progress_politely();
    return !held && !is_of_the_next_round(from) && ompi_p2p_probe(from, matched, status);
}

MPI_Request ompi_p2p_receive_matched(struct ompi_buffer buffer, MPI_Message message)
{
    if (message == MPI_MESSAGE_NO_PROC)
        return ompi_p2p_receive_request(buffer, (struct ompi_party){MPI_COMM_SELF, .rank = MPI_PROC_NULL},
                                        false);
    struct ompi_transfer *receive =
        ompi_transfer_new(&ompi_receive_classes[false], false, message->comm, buffer);
    receive->envelope = message->offer.envelope;
    ompi_comm_release(message->comm);
    if (message->f_handle >= 0)
        opal_handles_set(&messages, message->f_handle, NULL);
    ompi_receive_message(receive, message);
    return &receive->request;
}

MPI_Fint ompi_message_c2f(MPI_Message message)
{
    return message == MPI_MESSAGE_NULL      ? 0
           : message == MPI_MESSAGE_NO_PROC ? 1
                                            : opal_handles_name(&messages, message, &message->f_handle);
}

MPI_Message ompi_message_f2c(MPI_Fint handle)
{
    return opal_handles_get(&messages, handle);
}
