/* Outlets: for each endpoint, the transfers that wait for it to have room. */
#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

/* In shared memory the receiver unpacks one fragment while we pack the next, so there are several. */
#define PIPELINE_DEPTH 8
#define SMALLEST_FRAGMENT_BYTES 8192
#define LARGEST_FRAGMENT_BYTES 32768
#define FRAGMENTS_PER_POLL 8

struct stream {
    struct stream *next;
    struct ompi_transfer *transfer;
    int receive_id;
    size_t offset, end;
    size_t amount; /* settled once all is sent */
};

/* Only endpoints that something waits for have one. */
static struct outlet {
    struct outlet *next;
    struct opal_endpoint *endpoint;
    struct stream *first, **end;
} * outlets;

static int poll_outlets(void);
static bool may_sleep(void);
/* Registered only while there are outlets. */
static struct opal_poller poller = {.poll = poll_outlets, .may_sleep = may_sleep};

static void enqueue(struct stream stream)
{
    struct outlet *outlet = outlets;
    while (outlet && outlet->endpoint != stream.transfer->endpoint)
        outlet = outlet->next;
    if (!outlets)
        opal_poller_add(&poller);
    if (!outlet) {
        outlet = opal_malloc(sizeof *outlet);
        *outlet = (struct outlet){outlets, stream.transfer->endpoint, NULL, &outlet->first};
        outlets = outlet;
    }
    struct stream *queued = opal_malloc(sizeof stream);
    *queued = stream;
    *outlet->end = queued;
    outlet->end = &queued->next;
}

void ompi_outlet_stream(struct ompi_transfer *send, int receive_id, size_t bytes)
{
    enqueue((struct stream){NULL, send, receive_id, 0, bytes, bytes});
}

void ompi_outlet_hold(struct ompi_transfer *transfer)
{
    if (opal_endpoint_has_room(transfer->endpoint))
        return;
    transfer->outstanding++;
    enqueue((struct stream){.transfer = transfer, .amount = 1});
}

static void send_fragment(struct opal_endpoint *to, struct stream *stream)
{
    struct ompi_fragment header = {stream->offset, stream->receive_id};
    struct ompi_buffer buffer = stream->transfer->buffer;
    size_t most = to->transport->max_message;
    if (to->transport->fragment_bytes)
        most = sizeof header + to->transport->fragment_bytes;
    else if (opal_shares_memory_with(to->rank))
        most = OPAL_MIN(LARGEST_FRAGMENT_BYTES,
                        opal_align_up(stream->end / PIPELINE_DEPTH + sizeof header, SMALLEST_FRAGMENT_BYTES));
    size_t bytes = OPAL_MIN(stream->end - stream->offset, most - sizeof header);
    if (buffer.type->dense_size) {
        opal_am_send(to, OPAL_AM_P2P_DATA, &header, sizeof header, (char *)buffer.base + stream->offset,
                     bytes);
    } else {
        struct ompi_fragment *fragment = opal_am_reserve(to, sizeof header + bytes);
        *fragment = header;
        ompi_pack_range(buffer, stream->offset, fragment + 1, bytes);
        opal_am_commit(to, OPAL_AM_P2P_DATA, sizeof header + bytes);
    }
    stream->offset += bytes;
}

static int drain(struct outlet *outlet)
{
    int sent = 0, finished = 0;
    while (outlet->first && sent < FRAGMENTS_PER_POLL && opal_endpoint_has_room(outlet->endpoint)) {
        struct stream *stream = outlet->first;
        if (stream->offset < stream->end) {
            send_fragment(outlet->endpoint, stream);
            sent++;
            continue;
        }
        outlet->first = stream->next;
        ompi_transfer_settle(stream->transfer, stream->amount);
        free(stream);
        finished++;
    }
    return sent + finished;
}

static int poll_outlets(void)
{
    int work = 0;
    for (struct outlet **link = &outlets, *outlet; (outlet = *link);) {
        work += drain(outlet);
        if (outlet->first) {
            link = &outlet->next;
        } else {
            *link = outlet->next;
            free(outlet);
        }
    }
    if (!outlets)
        opal_poller_remove(&poller);
    return work;
}

static bool may_sleep(void)
{
    for (const struct outlet *outlet = outlets; outlet; outlet = outlet->next)
        if (opal_endpoint_has_room(outlet->endpoint))
            return false;
    return true;
}

void ompi_outlets_finalize(void)
{
    opal_poller_remove(&poller);
    for (struct outlet *outlet; (outlet = outlets); free(outlet)) {
        outlets = outlet->next;
        for (struct stream *stream; (stream = outlet->first); free(stream))
            outlet->first = stream->next;
    }
}
