/* Active messages: a short one is injected, and a longer one is built in a buffer and sent from there. */
#include "opal/transport/ofi/library.h"

#include <string.h>

/* More than this on its way to one peer counts as a backlog. */
#define MAX_BYTES_IN_FLIGHT (256 << 10)
#define HEADER_BYTES sizeof(struct opal_message_header)

static void count_in_flight(struct ofi_endpoint *to, size_t bytes)
{
    to->bytes_in_flight = bytes;
    to->base.backlog_bytes = bytes > MAX_BYTES_IN_FLIGHT ? bytes - MAX_BYTES_IN_FLIGHT : 0;
}

static size_t weight_of(const struct ofi_operation *send)
{
    return sizeof *send + send->local.iov_len;
}

static struct ofi_operation *new_send(struct ofi_endpoint *to, size_t bytes)
{
    struct ofi_operation *send = ofi_operation_new(to, OFI_SEND);
    send->local.iov_len = bytes;
    if (!ofi_operation_take_buffer(send, bytes))
        send->local.iov_base = send->allocation = opal_malloc(bytes);
    return send;
}

void *ofi_reserve(struct opal_endpoint *endpoint, size_t bytes)
{
    struct ofi_endpoint *to = (struct ofi_endpoint *)endpoint;
    struct ofi_worker *worker = to->worker;
    bytes += HEADER_BYTES;
    bool injects = bytes <= ofi.most_injected && to->common.is_connected && !to->is_blocked;
    worker->reserved = injects ? NULL : new_send(to, bytes);
    return (injects ? worker->injected : (char *)worker->reserved->local.iov_base) + HEADER_BYTES;
}

static bool inject(struct ofi_endpoint *to, size_t bytes)
{
    struct ofi_worker *worker = to->worker;
    ssize_t error = fi_inject(worker->ep, worker->injected, bytes, to->address);
    if (error == -FI_EAGAIN)
        return false;
    if (error)
        ofi_lost(to, (int)-error);
    opal_count_network_send(to->base.vci);
    /* The provider may only have queued it. */
    opal_worker_rouse(&worker->base);
    return true;
}

void ofi_commit(struct opal_endpoint *endpoint, opal_am_tag tag, size_t bytes)
{
    struct ofi_endpoint *to = (struct ofi_endpoint *)endpoint;
    struct ofi_worker *worker = to->worker;
    struct ofi_operation *send = worker->reserved;
    struct opal_message_header header = opal_next_header(&to->common, tag);
    bytes += HEADER_BYTES;
    OPAL_ASSERT(!send || (send->peer == to && send->local.iov_len == bytes));
    memcpy(send ? send->local.iov_base : worker->injected, &header, sizeof header);
    if (!send) {
        if (OPAL_LIKELY(inject(to, bytes)))
            return;
        send = new_send(to, bytes);
        memcpy(send->local.iov_base, worker->injected, bytes);
    }
    count_in_flight(to, to->bytes_in_flight + weight_of(send));
    ofi_submit(send);
}

void ofi_message_sent(const struct ofi_operation *send)
{
    count_in_flight(send->peer, send->peer->bytes_in_flight - weight_of(send));
}

void ofi_message_arrived(struct ofi_worker *worker, struct ofi_operation *receive, size_t bytes)
{
    STAILQ_INSERT_HEAD(&worker->unposted_receives, receive, link);
    worker->unposted_count++;
    struct opal_message_header header;
    memcpy(&header, receive->buffer, sizeof header);
    if (opal_workers_are_closing || bytes < sizeof header || header.rank >= opal_job.size)
        return;
    opal_count_network_receive(worker->base.vci);
    struct opal_worker_endpoint *from = opal_sender_if_due(&worker->base, header);
    if (OPAL_LIKELY(from))
        opal_worker_deliver(from, header.tag, receive->buffer + sizeof header, bytes - sizeof header);
    else
        opal_worker_hold(&worker->base, header, receive->buffer + sizeof header, bytes - sizeof header);
}

static bool try_to_post(struct ofi_worker *worker, struct ofi_operation *receive)
{
    ssize_t error = fi_recv(worker->ep, receive->buffer, OFI_MAX_PACKET, worker->buffers.descriptor,
                            FI_ADDR_UNSPEC, receive);
    if (error && error != -FI_EAGAIN)
        opal_fatal("libfabric's %s provider cannot receive: %s", ofi.info->fabric_attr->prov_name,
                   ofi.fi_strerror((int)-error));
    return !error;
}

void ofi_post_receives(struct ofi_worker *worker)
{
    for (; worker->unposted_count && try_to_post(worker, STAILQ_FIRST(&worker->unposted_receives));
         worker->unposted_count--)
        STAILQ_REMOVE_HEAD(&worker->unposted_receives, link);
    worker->base.pending -= worker->refuses_receives;
    worker->refuses_receives = worker->unposted_count;
    if (worker->refuses_receives)
        opal_worker_note_pending(&worker->base);
}
