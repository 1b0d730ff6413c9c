/* The target's side of a channel: locks, replies and the ends of epochs. Nothing in a request is trusted. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/pt2pt/channel.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* Our channels to ourselves, in the windows for whose lock some origin waits. */
static struct {
    _Alignas(128) LIST_HEAD(, osc_channel) channels;
} contended[OPAL_VCIS];

static bool end_epochs(struct osc_channel *channel, unsigned flags)
{
    struct osc_peer *origin = channel->route.peer;
    if (flags & OSC_COMPLETE)
        osc_flip_arrival(origin->arrivals, origin->slot, OSC_COMPLETED);
    if (flags & OSC_UNLOCK) {
        if (!origin->lock_granted)
            return false;
        osc_release_granted_lock(origin);
    }
    return true;
}

static unsigned who_serves(void)
{
    return opal_thread.is_helper ? OSC_BY_HELPER : 0;
}

static unsigned take_reply_flags(struct osc_channel *channel)
{
    bool out_of_range = channel->out_of_range;
    channel->out_of_range = false;
    return (out_of_range ? OSC_OUT_OF_RANGE : 0) | who_serves();
}

/* Judged by the first entry. */
static bool fetches_long_runs(const struct osc_request *request, size_t bytes)
{
    const struct osc_entry *first = (const struct osc_entry *)(request + 1);
    return bytes >= sizeof *request + sizeof *first && !first->layout && first->bytes >= OSC_SMALLEST_GATHER;
}

/* Any lock that the request asks for is held. */
static bool apply_and_reply(struct osc_channel *channel, const struct osc_request *request, size_t bytes)
{
    if (!(request->flags & OSC_REPLY))
        return !request->fetched_bytes && osc_serve_entries(channel, request, bytes, &(char){0}) &&
               end_epochs(channel, request->flags);

    struct opal_endpoint *origin = channel->endpoint;
    struct osc_reply header = {.window = channel->window_id, .flags = who_serves()};
    size_t reply_bytes = sizeof header + request->fetched_bytes;
    if (reply_bytes > origin->transport->max_message)
        return false;
    if (osc_reply_from_window(channel, request, bytes, &header))
        return end_epochs(channel, request->flags);
    struct osc_reply *reply = opal_am_reserve(origin, reply_bytes);
    struct osc_staging staging;
    bool may_stage =
        osc_channel_may_stage(channel, request->fetched_bytes) && !fetches_long_runs(request, bytes);
    char *fetched = (char *)(reply + 1);
    if (may_stage)
        fetched = osc_staging_begin(&staging, channel, fetched, request->fetched_bytes);
    bool sound = osc_serve_entries(channel, request, bytes, fetched) && end_epochs(channel, request->flags);
    if (may_stage)
        osc_staging_end(&staging, channel);
    header.flags = take_reply_flags(channel);
    *reply = header;
    if (sound)
        opal_am_commit(origin, OMPI_AM_REPLY, reply_bytes);
    return sound;
}

OPAL_INLINE void end_serving(struct osc_channel *channel, const struct osc_request *request)
{
    osc_served_peer = NULL;
    /* An accumulate may stop short of the end of its target buffer, but none is half sent at a flush. */
    if (OPAL_UNLIKELY(channel->update.kept) && (request->flags & OSC_REPLY) && !request->fetched_bytes)
        ompi_osc_end_long_update(&channel->update);
}

static bool serve(struct osc_channel *channel, const struct osc_request *request, size_t bytes)
{
    osc_served_peer = channel->route.peer;
    bool sound = apply_and_reply(channel, request, bytes);
    end_serving(channel, request);
    return sound;
}

static bool grant_lock(struct osc_channel *channel, const struct osc_request *request, uint64_t since)
{
    int type = request->flags & OSC_LOCK_EXCLUSIVE ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
    return osc_grant_lock(channel->route.peer, type, since);
}

static int serve_lock_waiters(int vci);
static struct opal_poller poller = {.poll = serve_lock_waiters};

static struct osc_channel *own_channel(const struct osc_module *module)
{
    return osc_channel_to(osc_self(module));
}

static void hold_back(struct osc_channel *channel, const struct osc_request *request, size_t bytes)
{
    OPAL_ASSERT(!channel->held_back);
    channel->held_back = memcpy(opal_malloc(bytes), request, bytes);
    channel->held_back_bytes = bytes;
}

static void serve_first(struct osc_channels *queue)
{
    struct osc_channel *channel = TAILQ_FIRST(queue);
    struct osc_request *request = channel->held_back;
    TAILQ_REMOVE(queue, channel, waiting_link);
    channel->held_back = NULL;
    if (!serve(channel, request, channel->held_back_bytes))
        opal_fatal("rank %d sent a malformed one-sided request", channel->endpoint->process);
    free(request);
}

/* Only the first in the queue is tried, so nobody behind it may hold the word or an older claim. A request
 * that has won the word, and only waits for flags to fall, therefore goes to the front. */
static void join_lock_queue(struct osc_channel *own, struct osc_channel *channel)
{
    /* Nobody spins on the word for a far origin, so near ranks would always beat it. It claims its turn at
     * once. */
    channel->waiting_since = osc_lock_claim_at(opal_now_ns());
    if (channel->route.peer->lock_granted)
        TAILQ_INSERT_HEAD(&own->awaiting_lock, channel, waiting_link);
    else
        TAILQ_INSERT_TAIL(&own->awaiting_lock, channel, waiting_link);
}

static int serve_queue(struct osc_channel *own)
{
    struct osc_control *control = own->route.peer->control;
    struct osc_channel *first;
    while ((first = TAILQ_FIRST(&own->awaiting_reservations)) &&
           !osc_is_reserved(control, first->reservation_period)) {
        TAILQ_REMOVE(&own->awaiting_reservations, first, waiting_link);
        join_lock_queue(own, first);
    }
    int served = 0;
    for (; (first = TAILQ_FIRST(&own->awaiting_lock)) &&
           grant_lock(first, first->held_back, first->waiting_since);
         served++) {
        if (atomic_fetch_sub(&control->far_lock_waits, 1) == 1)
            LIST_REMOVE(own, contended_link);
        serve_first(&own->awaiting_lock);
    }
    return served;
}

static int serve_lock_waiters(int vci)
{
    int served = 0;
    for (struct osc_channel *own = LIST_FIRST(&contended[vci].channels), *next; own; own = next) {
        next = LIST_NEXT(own, contended_link);
        served += serve_queue(own);
    }
    if (LIST_EMPTY(&contended[vci].channels))
        opal_poller_remove(&poller, vci);
    return served;
}

/* Near ranks wake us once they see the count, so the lock is looked at again after it has risen. */
static void await_lock(struct osc_channel *channel, bool is_kept_back)
{
    struct osc_channel *own = own_channel(channel->route.peer->module);
    int vci = channel->route.peer->module->vci;
    if (LIST_EMPTY(&contended[vci].channels))
        opal_poller_add(&poller, vci);
    if (atomic_fetch_add(&own->route.peer->control->far_lock_waits, 1) == 0)
        LIST_INSERT_HEAD(&contended[vci].channels, own, contended_link);
    if (is_kept_back)
        TAILQ_INSERT_TAIL(&own->awaiting_reservations, channel, waiting_link);
    else
        join_lock_queue(own, channel);
    serve_queue(own);
    if (LIST_EMPTY(&contended[vci].channels))
        opal_poller_remove(&poller, vci);
}

static bool serve_after_fence(struct osc_channel *channel, const struct osc_request *request, size_t bytes)
{
    const struct osc_module *module = channel->route.peer->module;
    int16_t ahead = (int16_t)((request->flags >> OSC_FENCE_SHIFT) - OPAL_OBSERVE(module->control->fences));
    if (ahead != 1)
        return (ahead == 0 || ahead == -1) && serve(channel, request, bytes);
    hold_back(channel, request, bytes);
    TAILQ_INSERT_TAIL(&own_channel(module)->awaiting_fence, channel, waiting_link);
    return true;
}

/* No origin gets two fences ahead of us, so every request in the queue has waited for this one. */
void osc_serve_fence_waiters(struct osc_module *module)
{
    struct osc_channel *own = (struct osc_channel *)osc_self(module)->routes[OSC_MESSAGES];
    while (own && !TAILQ_EMPTY(&own->awaiting_fence))
        serve_first(&own->awaiting_fence);
}

static bool serve_with_lock(struct osc_channel *channel, const struct osc_request *request, size_t bytes)
{
    if (channel->route.peer->lock_granted || !(request->flags & OSC_REPLY))
        return false;
    const struct osc_control *control = channel->route.peer->module->control;
    channel->reservation_period = osc_reservation_period(control);
    bool is_kept_back =
        (request->flags & OSC_LOCK_FIRST) && osc_is_reserved(control, channel->reservation_period);
    if (!is_kept_back && grant_lock(channel, request, 0))
        return serve(channel, request, bytes);
    if (request->flags & OSC_LOCK_AT_ONCE) {
        struct osc_reply reply = {.window = channel->window_id, .flags = OSC_LOCK_REFUSED};
        opal_am_send(channel->endpoint, OMPI_AM_REPLY, &reply, sizeof reply, NULL, 0);
        return bytes == sizeof *request;
    }
    hold_back(channel, request, bytes);
    await_lock(channel, is_kept_back);
    return true;
}

static bool serve_reservation(struct osc_peer *origin, bool reserve)
{
    if (origin->has_reserved == reserve)
        return false;
    origin->has_reserved = reserve;
    osc_reserve_near_lock(osc_self(origin->module), reserve);
    return true;
}

bool osc_serve_mailbox(int vci, struct opal_mailbox *box, uint32_t stamp)
{
    struct opal_mail mail;
    if (!opal_mailbox_take(box, stamp, &mail))
        return false;
    const struct osc_request *request = (const struct osc_request *)mail.request;
    struct osc_channel *channel = osc_channel_of(vci, mail.sender, request->window);
    osc_served_peer = channel ? channel->route.peer : NULL;
    if (!channel || request->fetched_bytes > OPAL_MAILBOX_ANSWER_BYTES ||
        !osc_serve_entries(channel, request, mail.bytes,
                           opal_mailbox_answer(box, stamp, request->fetched_bytes)) ||
        (request->flags != OSC_REPLY && !end_epochs(channel, request->flags)))
        opal_fatal("rank %d sent a malformed one-sided request", mail.sender);
    end_serving(channel, request);
    opal_mailbox_finish(box, vci, &mail, take_reply_flags(channel), request->fetched_bytes);
    return true;
}

bool osc_serve_request(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct osc_request *request = message;
    struct osc_channel *channel = bytes >= sizeof *request ? osc_channel_from(from, request->window) : NULL;
    if (!channel)
        return false;
    if (request->flags == OSC_POST) {
        osc_flip_arrival(channel->route.peer->arrivals, channel->route.peer->slot, OSC_POSTED);
        return bytes == sizeof *request;
    }
    if (OPAL_UNLIKELY(request->flags == OSC_RESERVE || request->flags == OSC_END_RESERVATION))
        return bytes == sizeof *request &&
               serve_reservation(channel->route.peer, request->flags == OSC_RESERVE);
    if (channel->held_back)
        return false;
    if (OPAL_UNLIKELY(request->flags & OSC_AFTER_FENCE))
        return serve_after_fence(channel, request, bytes);
    return request->flags & OSC_LOCK_ANY ? serve_with_lock(channel, request, bytes)
                                         : serve(channel, request, bytes);
}
