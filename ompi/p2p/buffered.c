#include "ompi/p2p/buffered.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

struct flush {
    struct flush *next;
    MPI_Request request;
    uint64_t end; /* it waits for the messages with a lower serial */
    size_t left;
};

struct ompi_send_buffer {
    void *base;
    size_t capacity, used, messages;
    uint64_t next_serial;
    struct flush *flushes;
};

struct buffered_message {
    struct ompi_transfer send;
    struct ompi_send_buffer *buffer;
    uint64_t serial;
    char data[];
};

static struct ompi_send_buffer *process_buffer;

static struct ompi_send_buffer **slot_of(MPI_Comm comm)
{
    return comm ? &comm->send_buffer : &process_buffer;
}

int ompi_buffered_attach(MPI_Comm comm, void *base, size_t bytes)
{
    struct ompi_send_buffer **slot = slot_of(comm);
    if (*slot)
        return ompi_fail(MPI_ERR_BUFFER, "a buffer is attached already");
    *slot = opal_malloc(sizeof **slot);
    **slot =
        (struct ompi_send_buffer){.base = base, .capacity = base == MPI_BUFFER_AUTOMATIC ? SIZE_MAX : bytes};
    return MPI_SUCCESS;
}

static void explain_flush(FILE *text, const void *unused)
{
    (void)unused;
    fputs(" for its buffered messages to be received", text);
}

void ompi_buffered_detach(MPI_Comm comm, void **base, MPI_Count *bytes)
{
    struct ompi_send_buffer *buffer = *slot_of(comm);
    *slot_of(comm) = NULL;
    *base = buffer ? buffer->base : NULL;
    *bytes = buffer && buffer->base != MPI_BUFFER_AUTOMATIC ? buffer->capacity : 0;
    OPAL_WAIT_EXPLAINED(!buffer || buffer->used == 0, explain_flush, NULL);
    free(buffer);
}

MPI_Request ompi_buffered_flush(MPI_Comm comm)
{
    struct ompi_send_buffer *buffer = *slot_of(comm);
    MPI_Request request = ompi_request_new_plain();
    if (!buffer || buffer->used == 0) {
        ompi_request_complete(request, MPI_SUCCESS);
        return request;
    }
    struct flush *flush = opal_malloc(sizeof *flush);
    *flush = (struct flush){buffer->flushes, request, buffer->next_serial, buffer->messages};
    buffer->flushes = flush;
    return request;
}

static void release_message(MPI_Request request)
{
    struct buffered_message *message = (struct buffered_message *)request;
    struct ompi_send_buffer *buffer = message->buffer;
    buffer->used -= message->send.buffer.count + MPI_BSEND_OVERHEAD;
    buffer->messages--;
    for (struct flush **link = &buffer->flushes, *flush; (flush = *link);) {
        if (message->serial >= flush->end || --flush->left) {
            link = &flush->next;
            continue;
        }
        *link = flush->next;
        ompi_request_complete(flush->request, MPI_SUCCESS);
        free(flush);
    }
    free(message);
}

int ompi_buffered_send(MPI_Comm comm, struct ompi_transfer *send)
{
    static const struct ompi_request_class buffered = {.destroy = release_message};
    struct ompi_send_buffer *buffer = comm->send_buffer ? comm->send_buffer : process_buffer;
    if (!buffer)
        return ompi_fail(MPI_ERR_BUFFER, "no buffer has been attached with MPI_Buffer_attach");
    size_t bytes = ompi_buffer_bytes(send->buffer), cost = bytes + MPI_BSEND_OVERHEAD;
    while (cost > buffer->capacity - buffer->used)
        if (!opal_progress())
            return ompi_fail(MPI_ERR_BUFFER,
                             "the message needs %zu bytes of the attached buffer, which has %zu free", cost,
                             buffer->capacity - buffer->used);
    struct buffered_message *message = malloc(sizeof *message + bytes);
    if (!message)
        return ompi_fail(MPI_ERR_NO_MEM, "no memory for a copy of the %zu bytes to send", bytes);
    ompi_pack_range(send->buffer, 0, message->data, bytes);
    message->send = (struct ompi_transfer){.envelope = send->envelope,
                                           .buffer = ompi_buffer_of_bytes(message->data, bytes),
                                           .endpoint = send->endpoint};
    ompi_request_begin(&message->send.request, &buffered, ompi_comm_retain(comm));
    message->send.request.abandoned = true;
    message->buffer = buffer;
    message->serial = buffer->next_serial++;
    buffer->messages++;
    buffer->used += cost;
    send->number = send->endpoint->envelopes_sent; /* by which MPI_Cancel names the message */
    ompi_send_start(&message->send);
    return MPI_SUCCESS;
}
