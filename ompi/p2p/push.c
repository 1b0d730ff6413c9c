/* Pushing: a message of middle length leaves at once, as a run of fragments that the receiver copies out
 * while the sender copies the next ones in. An offer and its answer would add half as much time again.
 *
 * A message is pushed only if the transport has room for all of it, so its receiver never depends on the
 * sender. A receiver that holds too much for receives that have not been posted says so in a shared word, and
 * its senders make offers meanwhile. */
#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>

#define MOST_HELD_BYTES (1 << 20)
/* When ranks share cores the two copies cannot overlap, and one by attach is soon cheaper. */
#define MOST_PUSHED_BYTES_IF_OVERSUBSCRIBED (32 << 10)
/* A message that waits has room for a power of two of bytes, from twice OMPI_EAGER_BYTES. */
#define SIZE_CLASSES 4
_Static_assert(OMPI_EAGER_BYTES << SIZE_CLASSES == OMPI_PUSHED_BYTES, "the classes cover every length");

/* The fragments of a run have the same length, so the last may be padded. */
struct pushed_fragment {
    struct ompi_envelope envelope;
    uint64_t message_bytes, offset;
    char padding[OPAL_CACHE_LINE - 32]; /* so that the data is whole lines */
    char data[];
};

/* The run that is arriving goes to a receive, or else to a message that will wait for one. */
static struct inflow {
    _Alignas(128) struct opal_endpoint *from; /* NULL between runs */
    struct ompi_transfer *receive;
    MPI_Message message;
    size_t bytes, arrived;
    size_t held_bytes, spare_bytes;
    /* Freed messages. malloc would give their pages back to the kernel, and fault them in for the next. */
    MPI_Message spares[SIZE_CLASSES];
} inflows[OPAL_VCIS];

static _Atomic uint64_t *congestion_word(struct opal_endpoint *peer, bool ours)
{
    return peer->transport->shared_word(peer, ours, OMPI_CONGESTION_WORD);
}

/* The checker's note would have to precede a message that may then not be pushed. */
bool ompi_push(const struct ompi_transfer *send, size_t bytes)
{
    struct opal_endpoint *to = send->endpoint;
    size_t most = opal_job.oversubscribed ? MOST_PUSHED_BYTES_IF_OVERSUBSCRIBED : OMPI_PUSHED_BYTES;
    if (bytes > most || ompi_p2p_observer || !to->transport->begin_run ||
        OPAL_OBSERVE(*congestion_word(to, false)))
        return false;
    if (to->process == opal_job.rank)
        return false; /* there is no trip to save */
    size_t count = OPAL_MAX((bytes - 1) / OMPI_LARGEST_FRAGMENT_BYTES + 1, 2);
    size_t each = opal_align_up((bytes - 1) / count + 1, OPAL_CACHE_LINE);
    size_t fragment_bytes = sizeof(struct pushed_fragment) + each;
    if (!to->transport->begin_run(to, (int)count, fragment_bytes))
        return false;
    ompi_buffer_show_to_asan(send->buffer, bytes, false);
    for (size_t offset = 0; offset < bytes; offset += each) {
        struct pushed_fragment *fragment = opal_am_reserve(to, fragment_bytes);
        *fragment = (struct pushed_fragment){send->envelope, bytes, .offset = offset};
        if (send->buffer.type->dense_size)
            opal_copy(fragment->data, (char *)send->buffer.base + offset, OPAL_MIN(each, bytes - offset));
        else
            ompi_pack_range(send->buffer, offset, fragment->data, OPAL_MIN(each, bytes - offset));
        opal_am_commit(to, OMPI_AM_P2P_PUSH, fragment_bytes);
    }
    to->envelopes_sent++;
    return true;
}

static void set_held_bytes(struct opal_endpoint *from, size_t bytes)
{
    struct inflow *inflow = &inflows[from->vci];
    if ((bytes > MOST_HELD_BYTES) != (inflow->held_bytes > MOST_HELD_BYTES))
        OPAL_PUBLISH(*congestion_word(from, true), bytes > MOST_HELD_BYTES);
    inflow->held_bytes = bytes;
}

static int size_class_of(size_t bytes)
{
    return 31 - __builtin_clz((bytes - 1) / OMPI_EAGER_BYTES);
}

static size_t room_of(int size_class)
{
    return (size_t)2 * OMPI_EAGER_BYTES << size_class;
}

static MPI_Message new_message(struct opal_endpoint *from, const struct ompi_offer *offer)
{
    struct inflow *inflow = &inflows[from->vci];
    int size_class = size_class_of(offer->bytes);
    MPI_Message message = inflow->spares[size_class];
    if (message) {
        inflow->spares[size_class] = message->links[0].next;
        inflow->spare_bytes -= room_of(size_class);
    } else {
        message = opal_malloc(sizeof *message + room_of(size_class));
    }
    *message = (struct ompi_message_t){.from = from, .number = from->envelopes_arrived - 1, .offer = *offer};
    set_held_bytes(from, inflow->held_bytes + offer->bytes);
    return message;
}

void ompi_push_free_message(MPI_Message message)
{
    struct inflow *inflow = &inflows[message->from->vci];
    int size_class = size_class_of(message->offer.bytes);
    set_held_bytes(message->from, inflow->held_bytes - message->offer.bytes);
    if (inflow->spare_bytes >= (size_t)2 * MOST_HELD_BYTES) {
        free(message);
        return;
    }
    message->links[0].next = inflow->spares[size_class];
    inflow->spares[size_class] = message;
    inflow->spare_bytes += room_of(size_class);
}

static bool begin(struct inflow *inflow, struct opal_endpoint *from, const struct pushed_fragment *first)
{
    if (first->message_bytes <= OMPI_EAGER_BYTES || first->message_bytes > OMPI_PUSHED_BYTES ||
        first->envelope.source < 0 || !from->transport->begin_run)
        return false;
    inflow->from = from;
    inflow->bytes = first->message_bytes;
    inflow->arrived = 0;
    struct ompi_offer offer = {first->envelope, inflow->bytes, .send_id = -1};
    inflow->receive = ompi_matching_begin(from, &offer);
    if (!inflow->receive)
        inflow->message = new_message(from, &offer);
    return true;
}

static bool on_fragment(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct pushed_fragment *fragment = message;
    struct inflow *inflow = &inflows[from->vci];
    if (bytes < sizeof *fragment || (!inflow->from && !begin(inflow, from, fragment)) ||
        inflow->from != from || fragment->offset != inflow->arrived)
        return false;
    struct ompi_transfer *receive = inflow->receive;
    size_t offset = inflow->arrived, wanted = receive ? OMPI_STATUS_BYTES(&receive->request.status) : 0;
    inflow->arrived = OPAL_MIN(offset + bytes - sizeof *fragment, inflow->bytes);
    if (!receive)
        opal_copy(inflow->message->data + offset, fragment->data, inflow->arrived - offset);
    else if (offset < wanted)
        ompi_receive_part(receive, offset, fragment->data, OPAL_MIN(inflow->arrived, wanted) - offset);
    if (inflow->arrived < inflow->bytes)
        return true;
    inflow->from = NULL;
    if (!receive) {
        ompi_matching_end(inflow->message);
        return true;
    }
    /* The sender's next message would need a buffer and one more copy if we read it before its receive. */
    from->is_ahead = !ompi_matching_awaits(from->vci, fragment->envelope);
    ompi_request_complete(&receive->request, receive->request.status.MPI_ERROR);
    return true;
}

void ompi_push_init(void)
{
    opal_am_register(OMPI_AM_P2P_PUSH, on_fragment, 0);
}

void ompi_push_close(int vci)
{
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++)
        for (MPI_Message spare; (spare = inflows[vci].spares[size_class]); free(spare))
            inflows[vci].spares[size_class] = spare->links[0].next;
}
