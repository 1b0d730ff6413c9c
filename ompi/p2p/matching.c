/* Matching arrivals to receives, each in the order they came. */
#include "ompi/base/message_tags.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/transport/ucx/ucx.h"

#include <stdlib.h>

#define BUCKET_BITS 7

const struct ompi_p2p_observer *ompi_p2p_observer;

/* Contexts are hashed, so a message can wait here before its communicator exists. */
static struct bucket {
    struct ompi_transfer *receives, **receives_end;
    MPI_Message messages, *messages_end;
} buckets[1 << BUCKET_BITS];

/* Where there are no wildcards, each source has a queue that a faster one cannot bury. */
OPAL_INLINE struct bucket *bucket_of(struct ompi_envelope envelope)
{
    uint32_t source = envelope.context % OMPI_CHANNELS == OMPI_CHANNEL_USER ? 0 : envelope.source;
    uint64_t hash = envelope.context * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
    return &buckets[(hash + source) % OPAL_COUNT_OF(buckets)];
}

OPAL_INLINE bool matches(struct ompi_envelope pattern, struct ompi_envelope message)
{
    return pattern.context == message.context &&
           (pattern.source == message.source || pattern.source == MPI_ANY_SOURCE) &&
           (pattern.tag == message.tag || pattern.tag == MPI_ANY_TAG);
}

OPAL_INLINE struct ompi_transfer *unlink_receive(struct bucket *bucket, struct ompi_transfer **link)
{
    struct ompi_transfer *receive = *link;
    if (!(*link = receive->next))
        bucket->receives_end = link;
    return receive;
}

OPAL_INLINE MPI_Message unlink_message(struct bucket *bucket, MPI_Message *link)
{
    MPI_Message message = *link;
    if (!(*link = message->next))
        bucket->messages_end = link;
    return message;
}

void ompi_pack_range(struct ompi_buffer buffer, size_t offset, void *to, size_t bytes)
{
    struct ompi_cursor cursor;
    ompi_buffer_cursor(buffer, &cursor);
    if (offset)
        ompi_cursor_seek(&cursor, offset);
    ompi_cursor_pack(&cursor, to, bytes);
}

void ompi_unpack_range(struct ompi_buffer buffer, size_t offset, const void *from, size_t bytes)
{
    struct ompi_cursor cursor;
    ompi_buffer_cursor(buffer, &cursor);
    if (offset)
        ompi_cursor_seek(&cursor, offset);
    ompi_cursor_unpack(&cursor, from, bytes);
}

int ompi_receive_explain(const struct ompi_transfer *receive)
{
    return ompi_fail(
        MPI_ERR_TRUNCATE, "a message of %zu bytes from rank %d does not fit in a buffer of %zu bytes",
        receive->offered, receive->request.status.MPI_SOURCE, ompi_buffer_bytes(receive->buffer));
}

static OPAL_COLD void hand_over_note(void *note, void *reader, struct opal_endpoint *from)
{
    if (ompi_p2p_observer)
        ompi_p2p_observer->on_match(note, reader, from);
    free(note);
}

static void discard(MPI_Message message)
{
    free(message->note);
    free(message);
}

OPAL_INLINE void deliver(struct ompi_transfer *receive, struct opal_endpoint *from,
                         const struct ompi_offer *offer, const void *data)
{
    size_t bytes = OPAL_MIN(offer->bytes, ompi_buffer_bytes(receive->buffer));
    receive->offered = offer->bytes;
    receive->request.status = (MPI_Status){.MPI_SOURCE = offer->envelope.source,
                                           .MPI_TAG = offer->envelope.tag,
                                           .MPI_ERROR = bytes < offer->bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS,
                                           .bytes = bytes};
    if (OPAL_UNLIKELY(offer->failed))
        receive->request.status.MPI_ERROR = MPI_ERR_NO_MEM;
    ompi_buffer_show_to_asan(receive->buffer, bytes, true);
    if (offer->bytes <= OMPI_EAGER_BYTES) {
        if (OPAL_LIKELY(receive->buffer.type->dense_size))
            ompi_copy_run(receive->buffer.base, data, bytes);
        else
            ompi_unpack_range(receive->buffer, 0, data, bytes);
    }
    if (offer->send_id < 0) {
        ompi_request_complete(&receive->request, receive->request.status.MPI_ERROR);
    } else {
        receive->endpoint = from;
        ompi_rendezvous_accept(receive, offer, data, bytes);
    }
}

OPAL_INLINE void arrive(struct opal_endpoint *from, const struct ompi_offer *offer, const void *data,
                        size_t data_bytes)
{
    void *note = OPAL_UNLIKELY(ompi_p2p_observer) ? ompi_p2p_observer->on_arrival(from) : NULL;
    uint32_t number = from->envelopes_arrived++;
    struct bucket *bucket = bucket_of(offer->envelope);
    for (struct ompi_transfer **link = &bucket->receives; *link; link = &(*link)->next) {
        if (matches((*link)->envelope, offer->envelope)) {
            if (OPAL_UNLIKELY(note))
                hand_over_note(note, (*link)->reader, from);
            deliver(unlink_receive(bucket, link), from, offer, data);
            return;
        }
    }
    MPI_Message message = opal_malloc(sizeof *message + data_bytes);
    message->next = NULL;
    message->from = from;
    message->number = number;
    message->note = note;
    message->offer = *offer;
    ompi_copy_run(message->data, data, data_bytes);
    *bucket->messages_end = message;
    bucket->messages_end = &message->next;
}

static bool on_eager(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct ompi_envelope *envelope = message;
    size_t data_bytes = bytes - sizeof *envelope;
    if (data_bytes > OMPI_EAGER_BYTES || envelope->source < 0)
        return false;
    arrive(from, &(struct ompi_offer){*envelope, .bytes = data_bytes, .send_id = -1}, envelope + 1,
           data_bytes);
    return true;
}

static bool on_offer(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct ompi_offer *offer = message;
    if (bytes < sizeof *offer || (offer->failed ? offer->bytes > 0 : offer->send_id < 0) ||
        offer->envelope.source < 0 || offer->bytes > INT64_MAX)
        return false;
    size_t attached = bytes - sizeof *offer;
    bool is_long = offer->bytes > OMPI_EAGER_BYTES;
    if (offer->keyed ? !is_long || !attached || !opal_ucx_reads_remotely(from)
                     : attached != (is_long ? 0 : offer->bytes))
        return false;
    arrive(from, offer, offer + 1, attached);
    return true;
}

OPAL_INLINE MPI_Message find(struct bucket *bucket, struct ompi_envelope pattern, bool take)
{
    for (MPI_Message *link = &bucket->messages; *link; link = &(*link)->next)
        if (matches(pattern, (*link)->offer.envelope))
            return take ? unlink_message(bucket, link) : *link;
    return NULL;
}

bool ompi_message_follows_barrier(struct ompi_envelope pattern, uint32_t number)
{
    MPI_Message message = find(bucket_of(pattern), pattern, false);
    return message && message->offer.barriers &&
           message->offer.barriers == number % (1u << OMPI_BARRIER_COUNT_BITS);
}

MPI_Message ompi_message_find(struct ompi_envelope pattern, bool take)
{
    MPI_Message message = find(bucket_of(pattern), pattern, take);
    if (message && message->note && ompi_p2p_observer)
        ompi_p2p_observer->on_match(message->note, NULL, NULL);
    return message;
}

OPAL_INLINE void take_message(struct ompi_transfer *receive, MPI_Message message)
{
    if (OPAL_UNLIKELY(message->note))
        hand_over_note(message->note, NULL, message->from);
    deliver(receive, message->from, &message->offer, message->data);
    free(message);
}

void ompi_receive_message(struct ompi_transfer *receive, MPI_Message message)
{
    receive->kernel = NULL;
    take_message(receive, message);
}

OPAL_INLINE void post(struct ompi_transfer *receive)
{
    struct bucket *bucket = bucket_of(receive->envelope);
    MPI_Message message = find(bucket, receive->envelope, true);
    if (message) {
        take_message(receive, message);
        return;
    }
    receive->next = NULL;
    receive->reader = OPAL_UNLIKELY(ompi_p2p_observer) ? ompi_p2p_observer->current_reader() : NULL;
    *bucket->receives_end = receive;
    bucket->receives_end = &receive->next;
}

void ompi_receive_start(struct ompi_transfer *receive)
{
    receive->kernel = NULL;
    post(receive);
}

void ompi_receive_start_combining(struct ompi_transfer *receive, ompi_kernel *kernel, const void *operand)
{
    receive->kernel = kernel;
    receive->operand = operand;
    post(receive);
}

void ompi_receive_cancel(struct ompi_transfer *receive)
{
    struct bucket *bucket = bucket_of(receive->envelope);
    for (struct ompi_transfer **link = &bucket->receives; *link; link = &(*link)->next) {
        if (*link == receive) {
            unlink_receive(bucket, link);
            OMPI_STATUS_CANCELLED(&receive->request.status) = true;
            ompi_request_complete(&receive->request, MPI_SUCCESS);
            return;
        }
    }
}

bool ompi_matching_withdraw(struct opal_endpoint *from, struct ompi_envelope envelope, uint32_t number,
                            int *send_id)
{
    struct bucket *bucket = bucket_of(envelope);
    for (MPI_Message *link = &bucket->messages; *link; link = &(*link)->next) {
        if ((*link)->from->process == from->process && (*link)->number == number) {
            *send_id = (*link)->offer.send_id;
            discard(unlink_message(bucket, link));
            return true;
        }
    }
    return false;
}

void ompi_matching_init(void)
{
    for (struct bucket *bucket = buckets; bucket < buckets + OPAL_COUNT_OF(buckets); bucket++)
        *bucket = (struct bucket){.receives_end = &bucket->receives, .messages_end = &bucket->messages};
    opal_am_register(OMPI_AM_P2P_EAGER, on_eager, 0);
    opal_am_register(OMPI_AM_P2P_OFFER, on_offer, 0);
}

void ompi_matching_finalize(void)
{
    for (struct bucket *bucket = buckets; bucket < buckets + OPAL_COUNT_OF(buckets); bucket++)
        while (bucket->messages)
            discard(unlink_message(bucket, &bucket->messages));
}
