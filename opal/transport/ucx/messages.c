/* Ordered active messages over UCP's unordered ones: each carries a sequence number. */
#include "opal/base/bulk_copy.h"
#include "opal/transport/ucx/operation.h"

#include <stdlib.h>
#include <string.h>

/* More than this on its way to one peer counts as a backlog. */
#define MAX_BYTES_IN_FLIGHT (256 << 10)
#define SMALL_PACKET 256

struct ucx_packet {
    struct opal_rdma_batch batch;
    struct ucx_packet *next; /* among the unsent */
    struct ucx_endpoint *to;
    size_t bytes;
    ucp_dt_iov_t parts[2]; /* of a message whose data is borrowed */
    struct opal_message_header header;
    char message[];
};

static void count_in_flight(struct ucx_endpoint *to, size_t bytes)
{
    to->bytes_in_flight = bytes;
    to->base.backlog_bytes = bytes > MAX_BYTES_IN_FLIGHT ? bytes - MAX_BYTES_IN_FLIGHT : 0;
    to->base.backlog_bytes += to->borrowed_bytes;
}

/* Small packets count as large ones would, since each holds a UCP request. */
static size_t weight_of(const struct ucx_packet *packet)
{
    return OPAL_MAX(packet->bytes, SMALL_PACKET);
}

/* A worker's spare packet holds SMALL_PACKET bytes. */
static void recycle(struct ucx_packet *packet)
{
    struct ucx_worker *worker = packet->to->worker;
    if (!worker->spare && packet->bytes <= SMALL_PACKET)
        worker->spare = packet;
    else
        free(packet);
}

static void packet_sent(struct opal_rdma_batch *batch)
{
    struct ucx_packet *packet = (struct ucx_packet *)batch;
    count_in_flight(packet->to, packet->to->bytes_in_flight - weight_of(packet));
    recycle(packet);
}

static void *reserve(struct opal_endpoint *to, size_t bytes)
{
    struct ucx_worker *worker = ((struct ucx_endpoint *)to)->worker;
    struct ucx_packet *packet = worker->spare;
    if (packet && bytes <= SMALL_PACKET)
        worker->spare = NULL;
    else
        packet = opal_malloc(sizeof *packet + OPAL_MAX(bytes, SMALL_PACKET));
    packet->to = (struct ucx_endpoint *)to;
    packet->bytes = bytes;
    worker->reserved = packet;
    return packet->message;
}

OPAL_INLINE void send_packet(struct ucx_packet *packet)
{
    struct ucx_endpoint *to = packet->to;
    opal_count_network_send(to->base.vci);
    packet->batch = (struct opal_rdma_batch){.emptied = packet_sent};
    ucx_send(&to->base, &packet->header, sizeof packet->header + packet->bytes, &packet->batch);
    if (packet->batch.pending)
        count_in_flight(to, to->bytes_in_flight + weight_of(packet));
    else
        recycle(packet);
}

static void commit(struct opal_endpoint *endpoint, opal_am_tag tag, size_t bytes)
{
    struct ucx_endpoint *to = (struct ucx_endpoint *)endpoint;
    struct ucx_packet *packet = to->worker->reserved;
    OPAL_ASSERT(packet->to == to && packet->bytes == bytes);
    packet->header = opal_next_header(&to->common, tag);
    if (OPAL_LIKELY(to->ep)) {
        send_packet(packet);
        return;
    }
    packet->next = to->unsent;
    to->unsent = packet;
    count_in_flight(to, to->bytes_in_flight + weight_of(packet));
}

static void loan_returned(struct opal_rdma_batch *batch)
{
    struct ucx_packet *packet = (struct ucx_packet *)batch;
    packet->to->borrowed_bytes -= packet->parts[1].length;
    packet_sent(batch);
}

/* UCP copies the data into its segments anyway, so a copy into a packet would be a second one. */
static void lend(struct opal_endpoint *endpoint, opal_am_tag tag, const void *header, size_t header_bytes,
                 const void *data, size_t data_bytes, bool last)
{
    (void)last;
    struct ucx_endpoint *to = (struct ucx_endpoint *)endpoint;
    if (OPAL_UNLIKELY(!to->ep)) {
        opal_am_send(endpoint, tag, header, header_bytes, data, data_bytes);
        return;
    }
    memcpy(reserve(endpoint, header_bytes), header, header_bytes);
    struct ucx_packet *packet = to->worker->reserved;
    packet->header = opal_next_header(&to->common, tag);
    packet->parts[0] = (ucp_dt_iov_t){&packet->header, sizeof packet->header + header_bytes};
    packet->parts[1] = (ucp_dt_iov_t){(void *)data, data_bytes};
    packet->batch = (struct opal_rdma_batch){.emptied = loan_returned};
    opal_count_network_send(endpoint->vci);
    ucx_send_parts(endpoint, packet->parts, OPAL_COUNT_OF(packet->parts), &packet->batch);
    if (packet->batch.pending) {
        to->borrowed_bytes += data_bytes;
        count_in_flight(to, to->bytes_in_flight + weight_of(packet));
    } else {
        recycle(packet);
    }
}

/* Runs inside UCP's progress, where making an endpoint or unpacking a key is best left alone, or inside a
 * send to ourselves, where no handler may run. */
static ucs_status_t receive(void *argument, const void *no_header, size_t no_header_bytes, void *data,
                            size_t bytes, const ucp_am_recv_param_t *about)
{
    (void)no_header, (void)no_header_bytes;
    struct ucx_worker *worker = argument;
    opal_am_prefetch(data, bytes);
    struct opal_message_header header;
    if (opal_workers_are_closing || bytes < sizeof header || (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        return UCS_OK;
    memcpy(&header, data, sizeof header);
    if (header.rank >= opal_job.size)
        return UCS_OK;
    const char *message = (const char *)data + sizeof header;
    bytes -= sizeof header;
    opal_count_network_receive(worker->base.vci);
    struct opal_worker_endpoint *from = opal_sender_if_due(&worker->base, header);
    if (from && bytes <= UCX_MAX_MESSAGE && header.tag < OPAL_AM_TAGS &&
        !(opal_am_flags[header.tag] & OPAL_AM_USES_NETWORK) && header.rank != opal_job.rank) {
        if ((uintptr_t)message % 8) {
            opal_copy(worker->aligned, message, bytes);
            message = worker->aligned;
        }
        opal_worker_deliver(from, header.tag, message, bytes);
    } else {
        opal_worker_hold(&worker->base, header, message, bytes);
    }
    return UCS_OK;
}

void ucx_resume_messages(struct ucx_endpoint *endpoint)
{
    struct ucx_packet *oldest = NULL;
    for (struct ucx_packet *packet; (packet = endpoint->unsent); oldest = packet) {
        endpoint->unsent = packet->next;
        packet->next = oldest;
    }
    count_in_flight(endpoint, 0);
    for (struct ucx_packet *packet; (packet = oldest); send_packet(packet))
        oldest = packet->next;
}

#define ENTRIES                                                                                              \
    .name = "ucx", .max_message = UCX_MAX_MESSAGE, .reserve = reserve, .commit = commit, .rdma = &ucx_rdma
const struct opal_transport ucx_over_tcp = {ENTRIES, .batch_bytes = 32 << 10};
/* UCX's shared-memory and RC transports have segments of 8,256 bytes. A longer message is copied once more,
 * to join its parts, and nothing of it is served until all has arrived. */
const struct opal_transport ucx_over_segments = {ENTRIES, .lend = lend, .fragment_bytes = 8 << 10,
                                                 .batch_bytes = 4 << 10};

void ucx_messages_init(struct ucx_worker *worker)
{
    worker->aligned = opal_malloc(UCX_MAX_MESSAGE);
    ucp_am_handler_param_t handler = {.field_mask =
                                          UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                          UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                      .id = UCX_AM_ID,
                                      .flags = UCP_AM_FLAG_WHOLE_MSG,
                                      .cb = receive,
                                      .arg = worker};
    ucx_insist(ucx.ucp_worker_set_am_recv_handler(worker->handle, &handler), "take active messages");
}

/* Messages that nobody has waited for may be left on an endpoint that never got its connection. */
void ucx_messages_finalize(struct ucx_worker *worker)
{
    for (int process = 0; process < opal_job.size; process++) {
        struct ucx_endpoint *endpoint = (struct ucx_endpoint *)worker->base.endpoints[process];
        for (struct ucx_packet *packet; endpoint && (packet = endpoint->unsent); free(packet))
            endpoint->unsent = packet->next;
    }
    free(worker->spare);
    free(worker->aligned);
}
