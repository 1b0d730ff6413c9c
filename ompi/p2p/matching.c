/* Matching arrivals to receives, each in the order they came. */
#include "ompi/base/message_tags.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/p2p/protocol.h"
#include "ompi/p2p/queues.h"
#include "opal/base/fatal.h"
#include "opal/transport/rdma.h"

#include <stdlib.h>

const struct ompi_p2p_observer *ompi_p2p_observer;

/* Queues are found by context, so a message can wait here before its communicator exists. */
static struct matching {
    _Alignas(128) struct ompi_queues queues;
    uint64_t receives_posted;
    size_t receives_from_any; /* that are waiting */
    opal_event arrival;       /* of a message that no receive awaits */
} matchings[OPAL_VCIS];

OPAL_INLINE bool has_tag(int pattern, int tag)
{
    return pattern == tag || pattern == MPI_ANY_TAG;
}

OPAL_INLINE bool has_wildcards(uint64_t context)
{
    return context % OMPI_CHANNELS == OMPI_CHANNEL_USER;
}

OPAL_INLINE struct ompi_queue *queue_of(struct matching *matching, uint64_t context, int source)
{
    return ompi_queues_place(&matching->queues, context, source);
}

/* A posted receive, and what comes before it in its queue. */
struct posted {
    struct ompi_queue *queue;
    struct ompi_transfer *previous, *receive;
};

OPAL_INLINE struct posted first_receive_for(struct ompi_queue *queue, int tag)
{
    struct posted posted = {queue, NULL, queue->first_receive};
    while (posted.receive && !has_tag(posted.receive->envelope.tag, tag)) {
        posted.previous = posted.receive;
        posted.receive = posted.receive->next;
    }
    return posted;
}

OPAL_INLINE void unlink_receive(struct matching *matching, struct posted posted)
{
    *(posted.previous ? &posted.previous->next : &posted.queue->first_receive) = posted.receive->next;
    if (!posted.receive->next)
        posted.queue->last_receive = posted.previous;
    if (OPAL_UNLIKELY(posted.queue->source == MPI_ANY_SOURCE))
        matching->receives_from_any--;
}

OPAL_INLINE void link_message(struct matching *matching, struct ompi_queue *queue, MPI_Message message,
                              enum ompi_message_list list)
{
    struct ompi_envelope envelope = message->offer.envelope;
    ompi_queues_take(&matching->queues, queue, envelope.context,
                     list == OMPI_BY_SOURCE ? envelope.source : MPI_ANY_SOURCE);
    message->links[list] = (struct ompi_message_link){queue->last_message, NULL};
    *(queue->last_message ? &queue->last_message->links[list].next : &queue->first_message) = message;
    queue->last_message = message;
}

/* Only a message at an end of its list needs the queue looked up. */
OPAL_INLINE void unlink_from(struct matching *matching, MPI_Message message, enum ompi_message_list list,
                             struct ompi_queue *queue)
{
    struct ompi_message_link link = message->links[list];
    struct ompi_envelope envelope = message->offer.envelope;
    if (!queue && !(link.previous && link.next))
        queue =
            queue_of(matching, envelope.context, list == OMPI_BY_SOURCE ? envelope.source : MPI_ANY_SOURCE);
    *(link.previous ? &link.previous->links[list].next : &queue->first_message) = link.next;
    *(link.next ? &link.next->links[list].previous : &queue->last_message) = link.previous;
}

/* `queue` is either of the two that it is in. */
OPAL_INLINE void unlink_message(struct matching *matching, struct ompi_queue *queue, MPI_Message message)
{
    bool by_source = queue->source != MPI_ANY_SOURCE;
    unlink_from(matching, message, OMPI_BY_SOURCE, by_source ? queue : NULL);
    if (has_wildcards(queue->context))
        unlink_from(matching, message, OMPI_BY_CONTEXT, by_source ? NULL : queue);
}

OPAL_INLINE MPI_Message first_message_for(const struct ompi_queue *queue, int tag)
{
    enum ompi_message_list list = queue->source == MPI_ANY_SOURCE ? OMPI_BY_CONTEXT : OMPI_BY_SOURCE;
    MPI_Message message = queue->first_message;
    while (message && !has_tag(tag, message->offer.envelope.tag))
        message = message->links[list].next;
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

OPAL_INLINE bool is_pushed(const struct ompi_offer *offer)
{
    return offer->bytes > OMPI_EAGER_BYTES && offer->send_id < 0;
}

OPAL_INLINE void free_message(MPI_Message message)
{
    if (is_pushed(&message->offer))
        ompi_push_free_message(message);
    else
        free(message);
}

/* Returns the bytes that the receive takes. */
OPAL_INLINE size_t set_status(struct ompi_transfer *receive, const struct ompi_offer *offer)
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
    return bytes;
}

OPAL_INLINE void deliver(struct ompi_transfer *receive, struct opal_endpoint *from,
                         const struct ompi_offer *offer, const void *data)
{
    size_t bytes = set_status(receive, offer);
    if (offer->bytes <= OMPI_EAGER_BYTES) {
        if (OPAL_LIKELY(receive->buffer.type->dense_size))
            ompi_copy_run(receive->buffer.base, data, bytes);
        else
            ompi_unpack_range(receive->buffer, 0, data, bytes);
    } else if (is_pushed(offer) && bytes) {
        ompi_receive_part(receive, 0, data, bytes);
    }
    if (offer->send_id < 0) {
        ompi_request_complete(&receive->request, receive->request.status.MPI_ERROR);
    } else {
        receive->endpoint = from;
        ompi_rendezvous_accept(receive, offer, data, bytes);
    }
}

OPAL_INLINE void take_message(struct ompi_transfer *receive, MPI_Message message)
{
    if (OPAL_UNLIKELY(message->note))
        hand_over_note(message->note, NULL, message->from);
    deliver(receive, message->from, &message->offer, message->data);
    free_message(message);
}

OPAL_INLINE void keep(struct matching *matching, struct ompi_queue *queue, MPI_Message message)
{
    uint64_t context = message->offer.envelope.context;
    link_message(matching, queue, message, OMPI_BY_SOURCE);
    if (has_wildcards(context))
        link_message(matching, queue_of(matching, context, MPI_ANY_SOURCE), message, OMPI_BY_CONTEXT);
    ompi_queues_keep_room(&matching->queues);
    opal_event_fire(&matching->arrival);
    matching->arrival = 0;
}

/* Takes the oldest receive that matches out of its queue, if there is one. `queue` is the source's. */
OPAL_INLINE struct ompi_transfer *take_receive(struct matching *matching, struct ompi_queue *queue,
                                               struct ompi_envelope envelope)
{
    struct posted posted = first_receive_for(queue, envelope.tag);
    if (matching->receives_from_any) {
        struct posted any =
            first_receive_for(queue_of(matching, envelope.context, MPI_ANY_SOURCE), envelope.tag);
        if (any.receive && (!posted.receive || any.receive->sequence < posted.receive->sequence))
            posted = any;
    }
    if (posted.receive)
        unlink_receive(matching, posted);
    return posted.receive;
}

OPAL_INLINE void arrive(struct opal_endpoint *from, const struct ompi_offer *offer, const void *data,
                        size_t data_bytes)
{
    void *note = OPAL_UNLIKELY(ompi_p2p_observer) ? ompi_p2p_observer->on_arrival(from) : NULL;
    uint32_t number = from->envelopes_arrived++;
    struct matching *matching = &matchings[from->vci];
    struct ompi_queue *queue = queue_of(matching, offer->envelope.context, offer->envelope.source);
    struct ompi_transfer *receive = take_receive(matching, queue, offer->envelope);
    if (receive) {
        if (OPAL_UNLIKELY(note))
            hand_over_note(note, receive->reader, from);
        deliver(receive, from, offer, data);
        return;
    }
    MPI_Message message = opal_malloc(sizeof *message + data_bytes);
    message->from = from;
    message->number = number;
    message->note = note;
    message->offer = *offer;
    ompi_copy_run(message->data, data, data_bytes);
    keep(matching, queue, message);
}

struct ompi_transfer *ompi_matching_begin(struct opal_endpoint *from, const struct ompi_offer *offer)
{
    struct matching *matching = &matchings[from->vci];
    struct ompi_queue *queue = queue_of(matching, offer->envelope.context, offer->envelope.source);
    from->envelopes_arrived++;
    struct ompi_transfer *receive = take_receive(matching, queue, offer->envelope);
    if (receive)
        set_status(receive, offer);
    return receive;
}

void ompi_matching_end(MPI_Message message)
{
    struct matching *matching = &matchings[message->from->vci];
    struct ompi_envelope envelope = message->offer.envelope;
    struct ompi_queue *queue = queue_of(matching, envelope.context, envelope.source);
    struct ompi_transfer *receive = take_receive(matching, queue, envelope);
    if (receive)
        take_message(receive, message);
    else
        keep(matching, queue, message);
}

bool ompi_matching_awaits(int vci, struct ompi_envelope envelope)
{
    struct matching *matching = &matchings[vci];
    return matching->receives_from_any ||
           queue_of(matching, envelope.context, envelope.source)->first_receive;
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
    if (offer->keyed ? !is_long || !attached || !opal_rdma_prefers_gets(from)
                     : attached != (is_long ? 0 : offer->bytes))
        return false;
    arrive(from, offer, offer + 1, attached);
    return true;
}

const struct ompi_message_t *ompi_message_peek(int vci, struct ompi_envelope pattern)
{
    struct matching *matching = &matchings[vci];
    opal_event_listen(&matching->arrival);
    return first_message_for(queue_of(matching, pattern.context, pattern.source), pattern.tag);
}

MPI_Message ompi_message_find(int vci, struct ompi_envelope pattern, bool take)
{
    struct ompi_queue *queue = queue_of(&matchings[vci], pattern.context, pattern.source);
    MPI_Message message = first_message_for(queue, pattern.tag);
    if (message && take)
        unlink_message(&matchings[vci], queue, message);
    if (message && message->note && ompi_p2p_observer)
        ompi_p2p_observer->on_match(message->note, NULL, NULL);
    return message;
}

void ompi_receive_message(struct ompi_transfer *receive, MPI_Message message)
{
    receive->kernel = NULL;
    take_message(receive, message);
}

OPAL_INLINE void post(int vci, struct ompi_transfer *receive)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    struct matching *matching = &matchings[vci];
    struct ompi_envelope pattern = receive->envelope;
    struct ompi_queue *queue = queue_of(matching, pattern.context, pattern.source);
    MPI_Message message = first_message_for(queue, pattern.tag);
    if (message) {
        unlink_message(matching, queue, message);
        take_message(receive, message);
        return;
    }
    receive->next = NULL;
    receive->sequence = matching->receives_posted++;
    receive->reader = OPAL_UNLIKELY(ompi_p2p_observer) ? ompi_p2p_observer->current_reader() : NULL;
    ompi_queues_take(&matching->queues, queue, pattern.context, pattern.source);
    *(queue->last_receive ? &queue->last_receive->next : &queue->first_receive) = receive;
    queue->last_receive = receive;
    if (OPAL_UNLIKELY(pattern.source == MPI_ANY_SOURCE))
        matching->receives_from_any++;
    ompi_queues_keep_room(&matching->queues);
}

void ompi_receive_start(int vci, struct ompi_transfer *receive)
{
    receive->kernel = NULL;
    post(vci, receive);
}

void ompi_receive_start_combining(int vci, struct ompi_transfer *receive, ompi_kernel *kernel,
                                  const void *operand)
{
    receive->kernel = kernel;
    receive->operand = operand;
    post(vci, receive);
}

void ompi_receive_cancel(int vci, struct ompi_transfer *receive)
{
    struct ompi_queue *queue = queue_of(&matchings[vci], receive->envelope.context, receive->envelope.source);
    struct posted posted = {queue, NULL, queue->first_receive};
    for (; posted.receive && posted.receive != receive; posted.receive = posted.receive->next)
        posted.previous = posted.receive;
    if (!posted.receive)
        return;
    unlink_receive(&matchings[vci], posted);
    OMPI_STATUS_CANCELLED(&receive->request.status) = true;
    ompi_request_complete(&receive->request, MPI_SUCCESS);
}

bool ompi_matching_withdraw(struct opal_endpoint *from, struct ompi_envelope envelope, uint32_t number,
                            int *send_id)
{
    struct matching *matching = &matchings[from->vci];
    struct ompi_queue *queue = queue_of(matching, envelope.context, envelope.source);
    for (MPI_Message message = envelope.source < 0 ? NULL : queue->first_message; message;
         message = message->links[OMPI_BY_SOURCE].next) {
        if (message->from->process == from->process && message->number == number) {
            *send_id = message->offer.send_id;
            unlink_message(matching, queue, message);
            free(message->note);
            free_message(message);
            return true;
        }
    }
    return false;
}

void ompi_matching_init(void)
{
    opal_am_register(OMPI_AM_P2P_EAGER, on_eager, 0);
    opal_am_register(OMPI_AM_P2P_OFFER, on_offer, 0);
}

void ompi_matching_open(int vci)
{
    if (!matchings[vci].queues.table)
        ompi_queues_make_room(&matchings[vci].queues);
}

void ompi_p2p_note_context_ended(int vci)
{
    matchings[vci].queues.has_dead_queues = true;
}

void ompi_matching_close(int vci)
{
    struct ompi_queues *queues = &matchings[vci].queues;
    for (struct ompi_queue *queue = queues->table; queue <= queues->table + queues->mask; queue++) {
        for (MPI_Message message = queue->source < 0 ? NULL : queue->first_message, next; message;
             message = next) {
            next = message->links[OMPI_BY_SOURCE].next;
            free(message->note);
            free(message);
        }
    }
    free(queues->table);
}
