#include "ompi/mca/osc/pt2pt/channel.h"

#include "ompi/base/message_tags.h"
#include "ompi/datatype/copy.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BATCH_CAPACITY 256

static struct vci_channels {
    _Alignas(128) LIST_HEAD(, osc_channel) unsent;
    int open;
} channels[OPAL_VCIS];

static int send_unsent(int vci)
{
    int sent = 0;
    for (struct osc_channel *channel = LIST_FIRST(&channels[vci].unsent), *next; channel; channel = next) {
        next = LIST_NEXT(channel, unsent_link);
        if (!osc_channel_awaits_lock(channel)) {
            osc_channel_send_with(channel, NULL, 0);
            sent++;
        }
    }
    return sent;
}

static struct opal_poller poller = {.poll = send_unsent};

static void close_channel(struct osc_route *route)
{
    struct osc_channel *channel = (struct osc_channel *)route;
    for (int slot = 0; channel->layouts && slot < OSC_LAYOUT_SLOTS; slot++)
        free(channel->layouts[slot].layout);
    free(channel->layouts);
    free(channel->layout_serials);
    free(channel->fetches);
    free(channel->batch);
    OPAL_ASSERT(!channel->unsent && !channel->held_back);
    int vci = route->peer->module->vci;
    free(channel);
    if (--channels[vci].open == 0)
        opal_poller_remove(&poller, vci);
}

static uint64_t begin_flush(struct osc_route *route, enum osc_flush_mode mode)
{
    struct osc_channel *channel = (struct osc_channel *)route;
    /* Origin data has been copied, so only fetches keep an operation from being complete locally. */
    if (mode == OSC_FLUSH_LOCALLY && channel->fetches_seen == channel->fetches_asked) {
        if (channel->unsent)
            osc_channel_push(channel, 0);
        return 0;
    }
    bool all_asked = !(channel->unsent | channel->unconfirmed | channel->batch_flags);
    return all_asked ? channel->work_reply : osc_channel_push(channel, OSC_REPLY);
}

static void describe(const struct osc_route *route, MPI_Info info)
{
    const struct osc_channel *channel = (const struct osc_channel *)route;
    osc_describe_route(info, channel->endpoint->transport->name, channel->bytes_carried);
}

static enum osc_awaited awaited(const struct osc_route *route)
{
    const struct osc_channel *channel = (const struct osc_channel *)route;
    if (osc_channel_awaits_lock(channel))
        return OSC_AWAITS_LOCK;
    return route->completed < channel->replies_asked ? OSC_AWAITS_REPLY : OSC_AWAITS_NOTHING;
}

struct osc_route *osc_channel_open(struct osc_peer *peer)
{
    static const struct osc_route_class class = {.kind = OSC_MESSAGES,
                                                 .transfer = osc_channel_transfer,
                                                 .begin_flush = begin_flush,
                                                 .describe = describe,
                                                 .close = close_channel,
                                                 .awaited = awaited,
                                                 .can_hand_over = osc_channel_can_hand_over,
                                                 .hand_over = osc_channel_hand_over};
    const struct osc_module *module = peer->module;
    struct osc_channel *channel = opal_calloc(1, sizeof *channel);
    channel->route = (struct osc_route){.class = &class, .peer = peer};
    channel->endpoint = osc_endpoint_of(peer);
    TAILQ_INIT(&channel->awaiting_lock);
    TAILQ_INIT(&channel->awaiting_reservations);
    TAILQ_INIT(&channel->awaiting_fence);
    channel->window_id = module->window->id;
    channel->fetch_prefix = module->regions ? sizeof(uint64_t) : 0;
    channel->batch = opal_malloc(FIRST_BATCH_CAPACITY);
    channel->batch_capacity = FIRST_BATCH_CAPACITY;
    channel->batch_used = sizeof(struct osc_request);
    if (channels[module->vci].open++ == 0)
        opal_poller_add(&poller, module->vci);
    return &channel->route;
}

struct osc_channel *osc_channel_from(const struct opal_endpoint *from, uint64_t window_id)
{
    struct osc_peer *peer = osc_peer_from(from, window_id);
    return peer ? osc_channel_to(peer) : NULL;
}

void osc_channel_idle_if_done(struct osc_channel *channel)
{
    if (channel->unsent && channel->batch_used == sizeof(struct osc_request) && !channel->batch_flags) {
        channel->unsent = false;
        LIST_REMOVE(channel, unsent_link);
    }
    if (!(channel->unsent | channel->unconfirmed | channel->batch_flags) &&
        channel->route.completed == channel->replies_asked)
        osc_route_set_busy(&channel->route, OSC_MESSAGES, false);
}

static void mark_unsent(struct osc_channel *channel)
{
    if (channel->unsent)
        return;
    channel->unsent = true;
    LIST_INSERT_HEAD(&channels[channel->endpoint->vci].unsent, channel, unsent_link);
    osc_route_set_busy(&channel->route, OSC_MESSAGES, true);
}

void osc_channel_prepare(struct osc_channel *channel, size_t batch_bytes)
{
    if (batch_bytes > channel->batch_capacity) {
        channel->batch_capacity = 2 * batch_bytes;
        channel->batch = opal_realloc(channel->batch, channel->batch_capacity);
    }
    mark_unsent(channel);
}

void osc_channel_send_with(struct osc_channel *channel, struct ompi_cursor *data, size_t bytes)
{
    OPAL_ASSERT(channel->unsent && osc_is_locked(channel->route.peer->module));
    unsigned flags = channel->batch_flags;
    if (channel->batch_fetched_bytes || (flags & OSC_MAY_WAIT))
        flags |= OSC_REPLY;
    *(struct osc_request *)channel->batch =
        (struct osc_request){channel->window_id, flags, channel->batch_fetched_bytes};
    struct opal_endpoint *to = channel->endpoint;
    size_t used = channel->batch_used;
    if (bytes >= OSC_SMALLEST_GATHER && bytes % 8 == 0 && !data->layout) {
        opal_am_send(to, OMPI_AM_REQUEST, channel->batch, used, (const void *)data->at, bytes);
        ompi_cursor_init_bytes(data, (const char *)data->at + bytes, data->left - bytes);
    } else {
        char *message = opal_am_reserve(to, used + osc_padded(bytes));
        if (bytes) {
            memset(message + used + osc_padded(bytes) - 8, 0, 8);
            ompi_cursor_pack(data, message + used, bytes);
        }
        opal_copy(message, channel->batch, used);
        opal_am_commit(to, OMPI_AM_REQUEST, used + osc_padded(bytes));
    }
    channel->unconfirmed = !(flags & OSC_REPLY);
    channel->replies_asked += !channel->unconfirmed;
    if (flags & OSC_MAY_WAIT)
        channel->lock_reply = channel->replies_asked;
    /* A flush must not wait for a lock that another thread has asked for. */
    if (!channel->unconfirmed &&
        (used > sizeof(struct osc_request) ||
         (channel->batch_flags & ~(OSC_LOCK_ANY | OSC_LOCK_AT_ONCE | OSC_LOCK_FIRST))))
        channel->work_reply = channel->replies_asked;
    channel->batch_used = sizeof(struct osc_request);
    channel->batch_flags = channel->batch_fetched_bytes = channel->batch_dense_entries = 0;
    channel->unsent = false;
    LIST_REMOVE(channel, unsent_link);
}

uint64_t osc_channel_push(struct osc_channel *channel, unsigned flags)
{
    channel->batch_flags |= flags;
    mark_unsent(channel);
    if (osc_channel_awaits_lock(channel))
        return channel->replies_asked + 1;
    osc_channel_send_with(channel, NULL, 0);
    return channel->replies_asked;
}

static struct osc_fetch *fetch_at(const struct osc_channel *channel, uint64_t number)
{
    return &channel->fetches[number & (channel->fetch_capacity - 1)];
}

struct osc_fetch *osc_channel_expect(struct osc_channel *channel, size_t bytes)
{
    if (channel->fetches_asked - channel->fetches_seen == channel->fetch_capacity) {
        size_t capacity = OPAL_MAX(2, 2 * channel->fetch_capacity);
        struct osc_fetch *grown = opal_malloc(capacity * sizeof *grown);
        for (uint64_t number = channel->fetches_seen; number < channel->fetches_asked; number++)
            grown[number & (capacity - 1)] = *fetch_at(channel, number);
        free(channel->fetches);
        channel->fetches = grown;
        channel->fetch_capacity = capacity;
    }
    channel->fetch_bytes_due += bytes;
    struct osc_fetch *fetch = fetch_at(channel, channel->fetches_asked++);
    fetch->bytes = bytes;
    return fetch;
}

void osc_channel_fetched(struct osc_channel *channel, const void *data)
{
    struct osc_fetch *fetch = fetch_at(channel, channel->fetches_seen++);
    channel->fetch_bytes_due -= fetch->bytes;
    if (data && !fetch->result.layout)
        ompi_copy_run((void *)fetch->result.at, data, fetch->bytes);
    else if (data)
        ompi_cursor_unpack(&fetch->result, data, fetch->bytes);
    ompi_datatype_release(fetch->type);
    MPI_Request request = fetch->request;
    if (OPAL_UNLIKELY(!data) && request)
        request->status.MPI_ERROR = MPI_ERR_RMA_RANGE;
    if (request ? request->abandoned && request->status.MPI_ERROR : !data)
        osc_note_range_error(channel->route.peer);
    if (request && fetch->is_last)
        ompi_request_complete(request, request->status.MPI_ERROR);
}

bool osc_take_reply(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct osc_reply *reply = message;
    struct osc_channel *channel = bytes >= sizeof *reply ? osc_channel_from(from, reply->window) : NULL;
    if (!channel || channel->route.completed == channel->replies_asked)
        return false;
    size_t prefix = channel->fetch_prefix;
    for (size_t at = sizeof *reply; at < bytes;) {
        if (channel->fetches_seen == channel->fetches_asked)
            return false;
        const char *piece = (const char *)message + at;
        at += prefix + osc_padded(fetch_at(channel, channel->fetches_seen)->bytes);
        if (at > bytes)
            return false;
        osc_channel_fetched(channel, !prefix || *(const uint64_t *)piece ? piece + prefix : NULL);
    }
    if (reply->flags & OSC_OUT_OF_RANGE)
        osc_note_range_error(channel->route.peer);
    if (++channel->route.completed == channel->lock_reply) {
        channel->lock_refused = reply->flags & OSC_LOCK_REFUSED;
        channel->route.peer->lock_pending = false;
    }
    osc_channel_idle_if_done(channel);
    return true;
}
