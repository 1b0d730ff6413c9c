/* Turns an operation into entries of a channel's batch. Each entry stands alone, so the target keeps
 * nothing between messages but layouts, and the origin alone limits what is on its way. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/pt2pt/channel.h"
#include "ompi/request/request.h"
#include "opal/base/bulk_copy.h"
#include "opal/base/fatal.h"

#include <limits.h>
#include <string.h>

/* An origin waits once this many fetches, or this many full messages of them, are on their way. That keeps a
 * connection busy and bounds what the target has to buffer. */
#define MAX_FETCHES_DUE 1024
#define MAX_MESSAGES_DUE 6
/* Fragments that leave in one system call. */
#define MAX_BURST 16
/* What a message keeps free for its headers. */
#define HEADROOM 128

static size_t fragment_limit(const struct osc_channel *channel)
{
    const struct opal_transport *transport = channel->endpoint->transport;
    return transport->fragment_bytes ?: transport->max_message - HEADROOM;
}

/* A target whose memory we have mapped has no helper, and may not answer before its next fence. What it is
 * asked for is bounded already (base/delegate.c). */
OPAL_INLINE bool is_delegated(const struct osc_channel *channel)
{
    return ompi_osc_is_all_mapped(&channel->route.peer->core);
}

OPAL_INLINE bool can_take_more(const struct osc_channel *channel, bool fetches)
{
    if (OPAL_UNLIKELY(osc_channel_is_held(channel)))
        return false;
    bool may_fetch = channel->fetches_asked - channel->fetches_seen < MAX_FETCHES_DUE &&
                     channel->fetch_bytes_due < MAX_MESSAGES_DUE * channel->endpoint->transport->max_message;
    return OPAL_LIKELY(opal_endpoint_has_room(channel->endpoint) && (!fetches || may_fetch)) ||
           is_delegated(channel);
}

OPAL_INLINE bool fits_in_message(const struct osc_channel *channel, size_t sent, size_t fetched)
{
    size_t limit = channel->endpoint->transport->max_message;
    return channel->batch_used + sent <= limit &&
           sizeof(struct osc_reply) + channel->batch_fetched_bytes + fetched <= limit;
}

OPAL_INLINE bool may_go_ahead(const struct osc_channel *channel, bool fetches)
{
    return channel->turns_given == channel->turns_ended && can_take_more(channel, fetches);
}

struct turn_wait {
    const struct osc_channel *channel;
    uint32_t turn;
    bool fetches;
};

static bool is_our_turn(const void *subject)
{
    const struct turn_wait *wait = subject;
    return wait->channel->turns_ended == wait->turn && can_take_more(wait->channel, wait->fetches);
}

static bool has_room(const void *endpoint)
{
    return opal_endpoint_has_room(endpoint);
}

OPAL_INLINE bool entry_fits(const struct osc_channel *channel, const struct osc_entry *entry)
{
    return fits_in_message(channel, osc_head_bytes(entry) + osc_payload_bytes(entry),
                           osc_fetched_bytes(channel, entry));
}

/* For a thread that keeps its turn. */
static void make_room_in_turn(struct osc_channel *channel, const struct osc_entry *entry)
{
    for (;;) {
        opal_wait_until(is_our_turn, NULL,
                        &(struct turn_wait){channel, channel->turns_ended, entry->fetches});
        if (entry_fits(channel, entry))
            return;
        osc_channel_send_with(channel, NULL, 0);
    }
}

/* Threads get room in the order in which they came, or a steady sender would starve the others. */
static OPAL_NOINLINE void await_room(struct osc_channel *channel, const struct osc_entry *entry)
{
    opal_wait_until(is_our_turn, NULL, &(struct turn_wait){channel, channel->turns_given++, entry->fetches});
    make_room_in_turn(channel, entry);
    channel->turns_ended++;
}

/* Returns with room for an entry. No other thread can take it until the caller waits again. */
OPAL_INLINE void make_room(struct osc_channel *channel, const struct osc_entry *entry)
{
    if (OPAL_UNLIKELY(!may_go_ahead(channel, entry->fetches) || !entry_fits(channel, entry)))
        await_room(channel, entry);
}

OPAL_INLINE void store_padded(char *to, const void *from, size_t bytes)
{
    memset(to + osc_padded(bytes) - 8, 0, 8);
    ompi_osc_copy(to, from, bytes);
}

/* A fetch of this size leaves at once, so that it can overlap with the origin's own work. */
OPAL_INLINE bool is_long(const struct osc_channel *channel, size_t bytes)
{
    return bytes > 4 * channel->batch_limit;
}

static void append(struct osc_channel *channel, const struct osc_entry *entry, struct osc_fragment fragment,
                   struct ompi_cursor *data, const void *compare)
{
    size_t head = osc_head_bytes(entry), payload = osc_payload_bytes(entry);
    size_t batch_limit = channel->batch_limit;
    bool copied = compare || channel->batch_used + head + payload <= batch_limit;
    char *at = osc_channel_extend(channel, head + (copied ? payload : 0));
    *(struct osc_entry *)at = *entry;
    if (entry->is_fragment)
        *(struct osc_fragment *)(at + sizeof *entry) = fragment;
    channel->batch_fetched_bytes += osc_fetched_bytes(channel, entry);
    if (entry->is_fragment)
        channel->batch_dense_entries = UINT_MAX;
    else if (channel->batch_dense_entries != UINT_MAX)
        channel->batch_dense_entries++;
    if (!copied) {
        osc_channel_send_with(channel, data, payload ? entry->bytes : 0);
        return;
    }
    if (payload) {
        memset(at + head + osc_padded(entry->bytes) - 8, 0, 8);
        ompi_cursor_pack(data, at + head, entry->bytes);
    }
    if (compare)
        store_padded(at + head + osc_padded(entry->bytes), compare, entry->bytes);
    if (channel->batch_used >= batch_limit || channel->batch_fetched_bytes >= channel->fetch_limit ||
        (entry->fetches && is_long(channel, entry->bytes)))
        osc_channel_send_with(channel, NULL, 0);
}

static unsigned slot_of(const struct ompi_layout *layout)
{
    return layout->serial % OSC_LAYOUT_SLOTS;
}

static bool peer_has(const struct osc_channel *channel, const struct ompi_layout *layout)
{
    return channel->layout_serials && channel->layout_serials[slot_of(layout)] == layout->serial + 1;
}

/* Follows make_room for `user`, and ends with room for it again. It takes its turn back meanwhile, or another
 * thread could put a different layout in the slot before this one is used. */
static OPAL_NOINLINE void define_layout(struct osc_channel *channel, const struct ompi_layout *layout,
                                        const struct osc_entry *user)
{
    channel->turns_ended--;
    if (!channel->layout_serials)
        channel->layout_serials = opal_calloc(OSC_LAYOUT_SLOTS, sizeof(uint64_t));
    struct ompi_cursor data;
    ompi_cursor_init_bytes(&data, layout, layout->bytes);
    for (size_t done = 0; done < layout->bytes;) {
        struct osc_entry entry = {.bytes = OPAL_MIN(layout->bytes - done, fragment_limit(channel)),
                                  .action = OSC_DEFINE_LAYOUT,
                                  .is_fragment = true,
                                  .layout = slot_of(layout) + 1};
        make_room_in_turn(channel, &entry);
        append(channel, &entry, (struct osc_fragment){layout->bytes, done}, &data, NULL);
        done += entry.bytes;
    }
    channel->layout_serials[slot_of(layout)] = layout->serial + 1;
    make_room_in_turn(channel, user);
    channel->turns_ended++;
}

static void expect_result(struct osc_channel *channel, const struct ompi_rma *rma, size_t done, size_t bytes)
{
    if (osc_fetches_are_full(channel))
        osc_channel_grow_fetches(channel);
    struct osc_fetch *fetch = osc_channel_expect(channel, bytes);
    fetch->type = rma->result.type;
    ompi_datatype_retain(fetch->type);
    fetch->request = rma->request;
    fetch->is_last = done + bytes == rma->bytes;
    osc_cursor_at(&fetch->result, rma->result, rma->skip + done);
}

/* Sends many fragments in one system call, straight from the user's memory. Returns the bytes sent. */
static size_t send_burst(struct osc_channel *channel, struct osc_entry entry, struct osc_fragment fragment,
                         struct ompi_cursor *data, size_t bytes)
{
    struct opal_endpoint *to = channel->endpoint;
    struct {
        struct osc_request request;
        struct osc_entry entry;
        struct osc_fragment fragment;
    } head = {{.window = channel->window_id}, entry, fragment};
    size_t count = OPAL_MIN(bytes / entry.bytes, MAX_BURST), sent = count * entry.bytes;
    const char *next = (const char *)data->at;
    for (; count; count--, next += entry.bytes, head.fragment.position += entry.bytes)
        to->transport->lend(to, OMPI_AM_REQUEST, &head, sizeof head, next, entry.bytes, count == 1);
    ompi_cursor_init_bytes(data, next, data->left - sent);
    channel->unconfirmed = true;
    osc_route_set_busy(&channel->route, OSC_MESSAGES, true);
    opal_wait_until(has_room, NULL, to);
    return sent;
}

static bool may_burst(const struct osc_channel *channel, const struct osc_entry *entry,
                      const struct ompi_cursor *data, size_t bytes)
{
    return channel->endpoint->transport->lend && !entry->fetches && !data->layout && entry->bytes % 8 == 0 &&
           bytes / entry->bytes > 1 && !channel->unsent && !channel->batch_flags;
}

static void transfer_in_fragments(struct osc_channel *channel, const struct ompi_rma *rma,
                                  struct osc_entry entry, struct ompi_cursor *data)
{
    const struct ompi_layout *layout = rma->target.type->dense_size ? NULL : rma->target.type->layout;
    size_t count = layout ? rma->target.count : ompi_buffer_bytes(rma->target);
    size_t limit = fragment_limit(channel);
    if (entry.action == OMPI_RMA_ACCUMULATE)
        limit -= limit % ompi_kind_size[entry.kind];
    entry.is_fragment = true;
    entry.layout = layout ? slot_of(layout) + 1 : 0;
    for (size_t done = 0; done < rma->bytes;) {
        entry.bytes = OPAL_MIN(rma->bytes - done, limit);
        make_room(channel, &entry);
        if (layout && !peer_has(channel, layout))
            define_layout(channel, layout, &entry);
        struct osc_fragment fragment = {count, rma->skip + done};
        if (may_burst(channel, &entry, data, rma->bytes - done)) {
            done += send_burst(channel, entry, fragment, data, rma->bytes - done);
            continue;
        }
        if (entry.fetches)
            expect_result(channel, rma, done, entry.bytes);
        append(channel, &entry, fragment, data, NULL);
        done += entry.bytes;
    }
}

OPAL_INLINE struct osc_entry entry_for(const struct ompi_rma *rma, enum ompi_rma_action action)
{
    return (struct osc_entry){.offset = (uintptr_t)rma->target.base,
                              .action = action,
                              .fetches = action == OMPI_RMA_ACCUMULATE ? rma->result.type != NULL
                                                                       : action != OMPI_RMA_PUT,
                              .op = action == OMPI_RMA_ACCUMULATE ? rma->op->f_handle : 0,
                              .kind = action >= OMPI_RMA_ACCUMULATE ? rma->target.type->kind : 0};
}

/* The origin's data has been copied, so only a fetch keeps a request open. */
OPAL_INLINE int finish(struct osc_channel *channel, const struct ompi_rma *rma, bool fetches)
{
    channel->bytes_carried += rma->bytes;
    if (!fetches && rma->request)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    return MPI_SUCCESS;
}

/* A lone operation that leaves at once, in one message, is most often flushed next. Asking a near peer for
 * the reply now saves that a message of its own. */
static bool asks_early(const struct osc_channel *channel, const struct ompi_rma *rma)
{
    const struct osc_peer *peer = channel->route.peer;
    return rma->origin.type && rma->bytes > channel->batch_limit && rma->bytes <= fragment_limit(channel) &&
           peer->control && !peer->core.access.started && !osc_route_is_busy(peer, OSC_MESSAGES) &&
           may_go_ahead(channel, false);
}

static OPAL_NOINLINE int transfer_by_cursor(struct osc_channel *channel, const struct ompi_rma *rma)
{
    struct osc_entry entry = entry_for(rma, rma->action);
    struct ompi_cursor data;
    if (rma->origin.type)
        ompi_buffer_cursor(rma->origin, &data);
    else
        ompi_cursor_init_bytes(&data, NULL, 0);
    if (asks_early(channel, rma))
        channel->batch_flags |= OSC_REPLY;
    if (rma->target.type->dense_size && !rma->skip && rma->bytes <= fragment_limit(channel)) {
        entry.bytes = rma->bytes;
        make_room(channel, &entry);
        if (entry.fetches)
            expect_result(channel, rma, 0, entry.bytes);
        append(channel, &entry, (struct osc_fragment){0}, &data, rma->compare);
    } else {
        transfer_in_fragments(channel, rma, entry, &data);
    }
    return finish(channel, rma, entry.fetches);
}

OPAL_INLINE bool is_one_run(struct ompi_buffer buffer, bool all_are)
{
    return all_are || buffer.type->dense_size;
}

/* An operation that only joins the batch is one entry, and needs no waiting. */
OPAL_INLINE int transfer_short(struct osc_channel *channel, const struct ompi_rma *rma,
                               enum ompi_rma_action action, bool is_dense)
{
    struct osc_entry entry = entry_for(rma, action);
    const struct ompi_layout *layout = rma->target.type->layout;
    entry.is_fragment = !is_one_run(rma->target, is_dense);
    size_t bytes = rma->bytes, padded = osc_padded(bytes), head = osc_head_bytes(&entry);
    bool has_origin = action == OMPI_RMA_ACCUMULATE ? rma->origin.type != NULL : action != OMPI_RMA_GET;
    size_t payload = has_origin ? padded << (action == OMPI_RMA_COMPARE_AND_SWAP) : 0;
    size_t at = channel->batch_used, end = at + head + payload;
    size_t fetched = channel->batch_fetched_bytes + channel->fetch_prefix + padded;
    if (OPAL_RARELY(end >= channel->batch_limit) || OPAL_RARELY(end > channel->batch_capacity) ||
        !may_go_ahead(channel, entry.fetches) || (!is_dense && rma->skip) ||
        (entry.is_fragment && !peer_has(channel, layout)) ||
        (entry.fetches &&
         (OPAL_RARELY(fetched >= channel->fetch_limit) || OPAL_RARELY(is_long(channel, bytes)) ||
          OPAL_RARELY(osc_fetches_are_full(channel)))))
        return transfer_by_cursor(channel, rma);
    if (entry.fetches) {
        channel->batch_fetched_bytes = fetched;
        struct osc_fetch *fetch = osc_channel_expect(channel, bytes);
        fetch->request = rma->request;
        fetch->is_last = true;
        if (is_one_run(rma->result, is_dense)) {
            fetch->type = NULL;
            fetch->result.at = (uintptr_t)rma->result.base;
        } else {
            ompi_datatype_retain(fetch->type = rma->result.type);
            ompi_buffer_cursor(rma->result, &fetch->result);
        }
    }
    channel->batch_used = end;
    entry.bytes = bytes;
    char *room = channel->batch + at;
    if (entry.is_fragment) {
        entry.layout = slot_of(layout) + 1;
        *(struct osc_fragment *)(room + sizeof entry) = (struct osc_fragment){.count = rma->target.count};
        channel->batch_dense_entries = UINT_MAX;
    }
    channel->batch_dense_entries += channel->batch_dense_entries != UINT_MAX;
    *(struct osc_entry *)room = entry;
    if (has_origin && is_one_run(rma->origin, is_dense)) {
        store_padded(room + head, rma->origin.base, bytes);
    } else if (has_origin) {
        struct ompi_cursor data;
        ompi_buffer_cursor(rma->origin, &data);
        memset(room + head + padded - 8, 0, 8);
        ompi_cursor_pack(&data, room + head, bytes);
    }
    if (action == OMPI_RMA_COMPARE_AND_SWAP)
        store_padded(room + head + padded, rma->compare, bytes);
    osc_channel_mark_unsent(channel);
    return finish(channel, rma, entry.fetches);
}

static OPAL_NOINLINE int transfer_typed(struct osc_channel *channel, const struct ompi_rma *rma)
{
    if (rma->action == OMPI_RMA_PUT)
        return transfer_short(channel, rma, OMPI_RMA_PUT, false);
    if (rma->action == OMPI_RMA_GET)
        return transfer_short(channel, rma, OMPI_RMA_GET, false);
    OPAL_ASSERT(rma->action == OMPI_RMA_ACCUMULATE);
    return transfer_short(channel, rma, OMPI_RMA_ACCUMULATE, false);
}

int osc_channel_transfer(struct osc_route *route, const struct ompi_rma *rma)
{
    struct osc_channel *channel = (struct osc_channel *)route;
    if (!rma->dense)
        return transfer_typed(channel, rma);
    if (rma->action == OMPI_RMA_PUT)
        return transfer_short(channel, rma, OMPI_RMA_PUT, true);
    if (rma->action == OMPI_RMA_GET)
        return transfer_short(channel, rma, OMPI_RMA_GET, true);
    if (rma->action == OMPI_RMA_ACCUMULATE)
        return transfer_short(channel, rma, OMPI_RMA_ACCUMULATE, true);
    return transfer_short(channel, rma, OMPI_RMA_COMPARE_AND_SWAP, true);
}

int osc_channel_notify(struct osc_peer *peer, int index, bool follows_operation)
{
    struct osc_channel *channel = osc_channel_to(peer);
    struct osc_entry entry = {.offset = index, .action = OSC_NOTIFY, .kind = follows_operation};
    make_room(channel, &entry);
    *(struct osc_entry *)osc_channel_extend(channel, sizeof entry) = entry;
    osc_channel_send_with(channel, NULL, 0);
    /* The notification must leave with no further call of ours, and a backlog would stay while we compute. */
    opal_wait_until(has_room, NULL, channel->endpoint);
    return MPI_SUCCESS;
}
