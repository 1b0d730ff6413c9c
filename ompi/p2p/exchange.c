/* Send-receive: two transfers behind one request. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/p2p/p2p.h"

#include <stdlib.h>

struct pair {
    struct ompi_request_t request;
    struct ompi_transfer send, receive;
    int unfinished;
    char copy[]; /* of the outgoing data, if the incoming data replaces it */
};

static void finish_part(struct pair *pair)
{
    if (--pair->unfinished)
        return;
    pair->request.status = pair->receive.request.status;
    ompi_request_complete(&pair->request, pair->request.status.MPI_ERROR);
}

static void finish_send(MPI_Request request)
{
    finish_part(OPAL_CONTAINER_OF(request, struct pair, send));
}

static void finish_receive(MPI_Request request)
{
    finish_part(OPAL_CONTAINER_OF(request, struct pair, receive));
}

static int query(MPI_Request request)
{
    return ompi_transfer_result(&((struct pair *)request)->receive);
}

static void explain(FILE *text, const struct ompi_request_t *request)
{
    const struct pair *pair = (const struct pair *)request;
    if (pair->receive.request.complete || pair->receive.request.status.MPI_SOURCE == MPI_PROC_NULL)
        ompi_explain_send(text, &pair->send, request->comm);
    else
        ompi_explain_receive(text, &pair->receive, request->comm);
}

static void destroy(MPI_Request request)
{
    struct pair *pair = (struct pair *)request;
    ompi_datatype_release(pair->send.buffer.type);
    ompi_datatype_release(pair->receive.buffer.type);
    free(pair);
}

/* The parts are abandoned from the start, so that their `destroy` tells of their completion. */
static void begin_part(struct ompi_transfer *part, const struct ompi_request_class *class,
                       struct ompi_buffer buffer)
{
    ompi_request_begin(&part->request, class, NULL);
    part->request.abandoned = true;
    part->buffer = buffer;
    ompi_datatype_retain(buffer.type);
}

static int start(const struct ompi_exchange *exchange, bool attended, MPI_Request *request)
{
    static const struct ompi_request_class whole = {.destroy = destroy, .query = query, .explain = explain},
                                           sending = {.destroy = finish_send},
                                           receiving = {.destroy = finish_receive};
    struct ompi_buffer outgoing = exchange->outgoing;
    size_t copied = outgoing.base == exchange->incoming.base ? ompi_buffer_bytes(outgoing) : 0;
    struct pair *pair = malloc(sizeof *pair + copied);
    if (!pair)
        return ompi_fail(MPI_ERR_NO_MEM, "no memory for a copy of the %zu bytes to send", copied);
    if (copied) {
        ompi_pack_range(outgoing, 0, pair->copy, copied);
        outgoing = ompi_buffer_of_bytes(pair->copy, copied);
    }
    ompi_request_begin(&pair->request, &whole, ompi_comm_retain(exchange->to.comm));
    *request = &pair->request;
    pair->unfinished = 2;
    begin_part(&pair->send, &sending, outgoing);
    begin_part(&pair->receive, &receiving, exchange->incoming);
    if (exchange->to.rank == MPI_PROC_NULL) {
        finish_part(pair);
    } else {
        pair->send.envelope = ompi_envelope_to(exchange->to);
        pair->send.endpoint = ompi_party_endpoint(exchange->to);
        pair->send.mode = OMPI_SEND_STANDARD;
        pair->send.attended = attended;
        ompi_send_start(&pair->send);
    }
    if (exchange->from.rank == MPI_PROC_NULL) {
        pair->receive.request.status = OMPI_STATUS_PROC_NULL;
        finish_part(pair);
    } else {
        pair->receive.envelope = ompi_envelope_from(exchange->from);
        ompi_receive_start(exchange->from.comm->vci, &pair->receive);
    }
    return MPI_SUCCESS;
}

int ompi_p2p_start_exchange(const struct ompi_exchange *exchange, MPI_Request *request)
{
    return start(exchange, false, request);
}

int ompi_p2p_exchange(const struct ompi_exchange *exchange, MPI_Status *status)
{
    if (ompi_buffer_bytes(exchange->outgoing) <= OMPI_EAGER_BYTES) {
        /* The send may wait for room, and another thread free the datatype meanwhile. */
        MPI_Datatype type = exchange->incoming.count ? exchange->incoming.type : MPI_BYTE;
        ompi_datatype_retain(type);
        ompi_p2p_send(exchange->outgoing, exchange->to, OMPI_SEND_STANDARD);
        int rc = ompi_p2p_receive(ompi_buffer_of(exchange->incoming.base, exchange->incoming.count, type),
                                  exchange->from, status);
        ompi_datatype_release(type);
        return rc;
    }
    MPI_Request request = NULL;
    int rc = start(exchange, true, &request);
    if (rc != MPI_SUCCESS)
        return rc;
    ompi_request_await(request);
    ompi_status_report(status, &request->status);
    rc = query(request);
    ompi_request_destroy(request);
    return rc;
}
