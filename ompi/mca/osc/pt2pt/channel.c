#include "ompi/mca/osc/pt2pt/channel.h"

#include "ompi/base/message_tags.h"
#include "ompi/datatype/copy.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BATCH_CAPACITY 256

struct osc_vci_channels osc_vci_channels[OPAL_VCIS];

/* Makes the route idle if all that it was given is known to be complete at the target. */
OPAL_INLINE void idle_if_done(struct osc_channel *channel)
{
    if (!(channel->unsent | channel->unconfirmed | channel->batch_flags) &&
        channel->route.completed == channel->replies_asked)
        osc_route_set_busy(&channel->route, OSC_MESSAGES, false);
}

void osc_channel_list(struct osc_channel *channel)
{
    channel->is_pending = true;
    LIST_INSERT_HEAD(&osc_vci_channels[channel->endpoint->vci].pending, channel, pending_link);
}

static void unlist(struct osc_channel *channel)
{
    channel->is_pending = false;
    LIST_REMOVE(channel, pending_link);
}

/* `peer_will_come` says that the peer makes the call that we are in, too. */
OPAL_INLINE void send_batch(struct osc_channel *channel, bool peer_will_come)
{
    if (channel->route.peer->control &&
        ((channel->batch_flags & OSC_REPLY) || channel->batch_fetched_bytes) && !channel->unconfirmed &&
        channel->route.completed == channel->replies_asked &&
        osc_channel_take_shortcut(channel, peer_will_come)) {
        channel->unsent = false;
        if (!channel->in_mailbox)
            idle_if_done(channel);
    } else {
        osc_channel_send_with(channel, NULL, 0);
    }
}

OPAL_INLINE uint64_t push(struct osc_channel *channel, unsigned flags, bool peer_will_come)
{
    channel->batch_flags |= flags;
    osc_channel_mark_unsent(channel);
    if (osc_channel_is_held(channel))
        return channel->replies_asked + 1;
    send_batch(channel, peer_will_come);
    return channel->replies_asked;
}

static OPAL_NOINLINE int tend_pending(int vci)
{
    int work = 0;
    for (struct osc_channel *channel = LIST_FIRST(&osc_vci_channels[vci].pending), *next; channel;
         channel = next) {
        next = LIST_NEXT(channel, pending_link);
        if (!(channel->in_mailbox | channel->unsent)) {
            unlist(channel);
        } else if (channel->in_mailbox) {
            if (!osc_channel_check_mailbox(channel))
                continue;
            idle_if_done(channel);
            work++;
        }
        if (channel->unsent && !osc_channel_awaits_lock(channel)) {
            /* A ticket for these flags counts on a reply, which the stand-in would not give. */
            if (channel->batch_flags)
                osc_channel_send_with(channel, NULL, 0);
            else
                send_batch(channel, false);
            work++;
        }
    }
    return work;
}

static OPAL_NOINLINE int serve_and_tend(int vci)
{
    int work = 0;
    const struct opal_mailboxes *own = &opal_mailboxes[vci];
    for (int left = OPAL_OBSERVE(own->count); left--;) {
        uint32_t stamp = OPAL_OBSERVE(own->boxes[left].stamp);
        if (stamp & 1)
            work += osc_serve_mailbox(vci, &own->boxes[left], stamp);
    }
    return LIST_EMPTY(&osc_vci_channels[vci].pending) ? work : work + tend_pending(vci);
}

/* Every wait runs this, so it saves no registers unless there is work. */
static int poll_channels(int vci)
{
    opal_mailboxes_watch(&opal_mailboxes[vci]);
    if (opal_mailboxes_have_mail(vci))
        return serve_and_tend(vci);
    return LIST_EMPTY(&osc_vci_channels[vci].pending) ? 0 : tend_pending(vci);
}

/* An answer rings no doorbell, so we stay awake while a batch is in a mailbox, and have the next poll
 * withdraw it. Completing it here would wake none of the threads that wait for it. */
static bool may_sleep(int vci)
{
    bool is_quiet = opal_mailboxes_are_quiet(vci);
    for (struct osc_channel *channel = LIST_FIRST(&osc_vci_channels[vci].pending); channel;
         channel = LIST_NEXT(channel, pending_link)) {
        channel->polls_left = 1;
        is_quiet &= !channel->in_mailbox;
    }
    return is_quiet;
}

static struct opal_poller poller = {.poll = poll_channels, .may_sleep = may_sleep};

static void close_channel(struct osc_route *route)
{
    struct osc_channel *channel = (struct osc_channel *)route;
    for (int slot = 0; channel->layouts && slot < OSC_LAYOUT_SLOTS; slot++)
        free(channel->layouts[slot].layout);
    free(channel->layouts);
    free(channel->layout_serials);
    free(channel->fetches);
    free(channel->batch);
    osc_channel_unmap_mailbox(channel);
    if (channel->is_pending)
        unlist(channel);
    OPAL_ASSERT(!channel->unsent && !channel->in_mailbox && !channel->held_back);
    int vci = route->peer->module->vci;
    free(channel);
    osc_vci_channels[vci].latest = NULL;
    if (--osc_vci_channels[vci].open)
        return;
    opal_poller_remove(&poller, vci);
    free(osc_vci_channels[vci].stage);
    osc_vci_channels[vci].stage = NULL;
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
    return all_asked ? channel->work_reply : push(channel, OSC_REPLY, mode == OSC_FLUSH_TOGETHER);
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
                                                 .hand_over = osc_channel_hand_over};
    const struct osc_module *module = peer->module;
    struct osc_channel *channel = opal_calloc(1, sizeof *channel);
    channel->route = (struct osc_route){.class = &class, .peer = peer};
    channel->endpoint = osc_endpoint_of(peer);
    TAILQ_INIT(&channel->awaiting_lock);
    TAILQ_INIT(&channel->awaiting_reservations);
    TAILQ_INIT(&channel->awaiting_fence);
    channel->process = osc_process_of(peer);
    channel->window_id = module->window->id;
    channel->fetch_prefix = module->regions ? sizeof(uint64_t) : 0;
    const struct opal_transport *transport = channel->endpoint->transport;
    channel->batch_limit = transport->batch_bytes;
    /* Nothing is copied twice for a longer reply, and each message has its cost. */
    channel->fetch_limit = OPAL_MIN(8 * transport->batch_bytes, transport->max_message / 4 * 3);
    channel->batch = opal_malloc(FIRST_BATCH_CAPACITY);
    channel->batch_capacity = FIRST_BATCH_CAPACITY;
    channel->batch_used = sizeof(struct osc_request);
    osc_channel_map_mailbox(channel);
    if (osc_vci_channels[module->vci].open++ == 0)
        opal_poller_add(&poller, module->vci);
    return &channel->route;
}

/* The channel to ourselves keeps the poller there for as long as the window. */
void osc_channel_listen(struct osc_module *module)
{
    module->control->mailboxes_offset = opal_mailboxes_open(module->vci);
    osc_messages_to(osc_self(module));
}

struct osc_channel *osc_channel_find(int vci, int process, uint64_t window_id)
{
    struct osc_peer *peer = osc_peer_from(&(struct opal_endpoint){.process = process, .vci = vci}, window_id);
    return osc_vci_channels[vci].latest = peer ? osc_channel_to(peer) : NULL;
}

void osc_channel_grow_batch(struct osc_channel *channel, size_t bytes)
{
    channel->batch_capacity = 2 * bytes;
    channel->batch = opal_realloc(channel->batch, channel->batch_capacity);
}

static void pack(struct osc_channel *channel, struct ompi_cursor *data, char *room, size_t bytes)
{
    struct osc_staging staging;
    bool may_stage = data->layout && osc_channel_may_stage(channel, bytes);
    memset(room + osc_padded(bytes) - 8, 0, 8);
    ompi_cursor_pack(data, may_stage ? osc_staging_begin(&staging, channel, room, bytes) : room, bytes);
    if (may_stage)
        osc_staging_end(&staging, channel);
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
        if (bytes)
            pack(channel, data, message + used, bytes);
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
    osc_batch_clear(channel);
    channel->batch_flags = 0;
    channel->unsent = false;
}

uint64_t osc_channel_push(struct osc_channel *channel, unsigned flags)
{
    return push(channel, flags, false);
}

void osc_channel_grow_fetches(struct osc_channel *channel)
{
    size_t capacity = OPAL_MAX(2, 4 * channel->fetch_capacity);
    struct osc_fetch *grown = opal_malloc(capacity * sizeof *grown);
    for (uint64_t number = channel->fetches_seen; number < channel->fetches_asked; number++)
        grown[number & (capacity - 1)] = *osc_fetch_at(channel, number);
    free(channel->fetches);
    channel->fetches = grown;
    channel->fetch_capacity = capacity;
}

OPAL_INLINE void end_fetch(struct osc_channel *channel, struct osc_fetch *fetch, const void *data)
{
    channel->fetches_seen++;
    channel->fetch_bytes_due -= fetch->bytes;
    if (OPAL_LIKELY(data) && (!fetch->type || !fetch->result.layout))
        ompi_osc_copy((void *)fetch->result.at, data, fetch->bytes);
    else if (data)
        ompi_cursor_unpack(&fetch->result, data, fetch->bytes);
    if (fetch->type)
        ompi_datatype_release(fetch->type);
    MPI_Request request = fetch->request;
    if (OPAL_UNLIKELY(!data) && request)
        request->status.MPI_ERROR = MPI_ERR_RMA_RANGE;
    if (request ? request->abandoned && request->status.MPI_ERROR : !data)
        osc_note_range_error(channel->route.peer);
    if (request && fetch->is_last)
        ompi_request_complete(request, request->status.MPI_ERROR);
}

void osc_channel_fetched(struct osc_channel *channel, const void *data)
{
    end_fetch(channel, osc_fetch_at(channel, channel->fetches_seen), data);
}

bool osc_channel_take_results(struct osc_channel *channel, uint64_t flags, const char *fetched, size_t bytes)
{
    size_t prefix = channel->fetch_prefix;
    for (size_t at = 0; at < bytes;) {
        if (channel->fetches_seen == channel->fetches_asked)
            return false;
        const char *piece = fetched + at;
        struct osc_fetch *fetch = osc_fetch_at(channel, channel->fetches_seen);
        at += prefix + osc_padded(fetch->bytes);
        if (at > bytes)
            return false;
        end_fetch(channel, fetch, !prefix || *(const uint64_t *)piece ? piece + prefix : NULL);
    }
    if (channel->route.peer->control)
        osc_channel_note_absence(channel, flags & OSC_BY_HELPER);
    if (flags & OSC_OUT_OF_RANGE)
        osc_note_range_error(channel->route.peer);
    if (++channel->route.completed == channel->lock_reply) {
        channel->lock_refused = flags & OSC_LOCK_REFUSED;
        channel->route.peer->lock_pending = false;
    }
    return true;
}

bool osc_take_reply(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct osc_reply *reply = message;
    struct osc_channel *channel = bytes >= sizeof *reply ? osc_channel_from(from, reply->window) : NULL;
    if (!channel || channel->route.completed == channel->replies_asked || channel->in_mailbox ||
        !osc_channel_take_results(channel, reply->flags, (const char *)(reply + 1), bytes - sizeof *reply))
        return false;
    idle_if_done(channel);
    return true;
}
