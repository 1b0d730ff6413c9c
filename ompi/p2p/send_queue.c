/* Send queues: for each endpoint, the transfers that wait for it to have room. */
#include "ompi/base/message_tags.h"
#include "ompi/p2p/protocol.h"
#include "ompi/p2p/takeover.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

#define FRAGMENTS_PER_POLL 8

struct stream {
    struct stream *next;
    struct ompi_transfer *transfer;
    int receive_id;
    uint32_t race;
    size_t offset, end;
};

/* Only endpoints that something waits for have one. */
struct send_queue {
    struct send_queue *next;
    struct opal_endpoint *endpoint;
    struct stream *first, **end;
};

static struct {
    _Alignas(128) struct send_queue *first;
} queues[OPAL_VCIS];

static int poll_queues(int vci);
static bool may_sleep(int vci);
/* Registered only while there are queues. */
static struct opal_poller poller = {.poll = poll_queues, .may_sleep = may_sleep};

static void enqueue(struct stream stream)
{
    int vci = stream.transfer->endpoint->vci;
    struct send_queue *queue = queues[vci].first;
    while (queue && queue->endpoint != stream.transfer->endpoint)
        queue = queue->next;
    if (!queues[vci].first)
        opal_poller_add(&poller, vci);
    if (!queue) {
        queue = opal_malloc(sizeof *queue);
        *queue = (struct send_queue){queues[vci].first, stream.transfer->endpoint, NULL, &queue->first};
        queues[vci].first = queue;
    }
    struct stream *queued = opal_malloc(sizeof stream);
    *queued = stream;
    *queue->end = queued;
    queue->end = &queued->next;
}

void ompi_send_queue_stream(struct ompi_transfer *send, int receive_id, uint32_t race, size_t bytes)
{
    /* The stream holds the send, whose bytes a receiver that takes over may settle first. */
    send->outstanding++;
    enqueue((struct stream){NULL, send, receive_id, race, 0, bytes});
}

void ompi_send_queue_hold(struct ompi_transfer *transfer)
{
    if (opal_endpoint_has_room(transfer->endpoint))
        return;
    transfer->outstanding++;
    enqueue((struct stream){.transfer = transfer});
}

static void send_fragment(struct opal_endpoint *to, struct stream *stream)
{
    struct ompi_fragment header = {stream->offset, stream->receive_id, stream->race};
    struct ompi_buffer buffer = stream->transfer->buffer;
    size_t most = to->transport->max_message;
    if (to->transport->fragment_bytes)
        most = sizeof header + to->transport->fragment_bytes;
    else if (opal_shares_memory_with(to->process))
        most = OMPI_LARGEST_FRAGMENT_BYTES; /* the receiver unpacks one while we pack the next */
    size_t bytes = OPAL_MIN(stream->end - stream->offset, (most - sizeof header) & -OMPI_FRAGMENT_UNIT);
    if (buffer.type->dense_size) {
        opal_am_send(to, OMPI_AM_P2P_DATA, &header, sizeof header, (char *)buffer.base + stream->offset,
                     bytes);
    } else {
        struct ompi_fragment *fragment = opal_am_reserve(to, sizeof header + bytes);
        *fragment = header;
        ompi_pack_range(buffer, stream->offset, fragment + 1, bytes);
        opal_am_commit(to, OMPI_AM_P2P_DATA, sizeof header + bytes);
    }
    stream->offset += bytes;
}

static int drain(struct send_queue *queue)
{
    int sent = 0, finished = 0;
    while (queue->first && sent < FRAGMENTS_PER_POLL && opal_endpoint_has_room(queue->endpoint)) {
        struct stream *stream = queue->first;
        if (stream->offset < stream->end && !(stream->race && ompi_takeover_has_happened(stream->transfer))) {
            send_fragment(queue->endpoint, stream);
            sent++;
            continue;
        }
        queue->first = stream->next;
        bool has_sent_all = !stream->race || ompi_takeover_forestall(stream->transfer);
        ompi_transfer_settle(stream->transfer, 1 + (has_sent_all ? stream->end : 0));
        free(stream);
        finished++;
    }
    return sent + finished;
}

static int poll_queues(int vci)
{
    int work = 0;
    for (struct send_queue **link = &queues[vci].first, *queue; (queue = *link);) {
        work += drain(queue);
        if (queue->first) {
            link = &queue->next;
        } else {
            *link = queue->next;
            free(queue);
        }
    }
    if (!queues[vci].first)
        opal_poller_remove(&poller, vci);
    return work;
}

static bool may_sleep(int vci)
{
    for (const struct send_queue *queue = queues[vci].first; queue; queue = queue->next)
        if (opal_endpoint_has_room(queue->endpoint))
            return false;
    return true;
}

void ompi_send_queues_close(int vci)
{
    opal_poller_remove(&poller, vci);
    for (struct send_queue *queue; (queue = queues[vci].first); free(queue)) {
        queues[vci].first = queue->next;
        for (struct stream *stream; (stream = queue->first); free(stream))
            queue->first = stream->next;
    }
}
