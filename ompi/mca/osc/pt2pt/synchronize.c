/* Locks, posts and completes as messages, on the origin's side. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/pt2pt/channel.h"

static unsigned lock_flags(const struct osc_peer *peer, int type)
{
    return (type == MPI_LOCK_EXCLUSIVE ? OSC_LOCK_EXCLUSIVE : OSC_LOCK_SHARED) |
           (osc_is_first_lock(peer->module->window) ? OSC_LOCK_FIRST : 0);
}

static void defer(struct osc_peer *peer, unsigned flags)
{
    struct osc_channel *channel = osc_channel_to(peer);
    channel->batch_flags |= flags;
    peer->lock_pending = true;
    osc_route_set_busy(&channel->route, OSC_MESSAGES, true);
}

void osc_messages_defer_lock(struct osc_peer *peer, int type)
{
    defer(peer, lock_flags(peer, type));
}

void osc_messages_defer_to_fence(struct osc_peer *peer)
{
    defer(peer, OSC_AFTER_FENCE | (unsigned)OPAL_OBSERVE(peer->module->control->fences) << OSC_FENCE_SHIFT);
}

void osc_messages_ask_for_lock(struct osc_peer *peer, int type, bool at_once)
{
    peer->lock_pending = true;
    osc_channel_push(osc_channel_to(peer), lock_flags(peer, type) | (at_once ? OSC_LOCK_AT_ONCE : 0));
}

bool osc_messages_await_lock(struct osc_peer *peer)
{
    struct osc_channel *channel = osc_channel_to(peer);
    if (channel->batch_flags & OSC_MAY_WAIT)
        osc_channel_push(channel, 0);
    OPAL_WAIT_EXPLAINED(!peer->lock_pending, osc_explain_lock, peer);
    return !channel->lock_refused;
}

bool osc_messages_ride_with_lock(struct osc_peer *peer, size_t bytes)
{
    enum { MOST_BYTES = 1024 };
    const struct osc_channel *channel = osc_channel_to(peer);
    return (channel->batch_flags & OSC_LOCK_ANY) &&
           channel->batch_used + channel->batch_fetched_bytes + bytes <= MOST_BYTES;
}

void osc_messages_unlock(struct osc_peer *peer)
{
    osc_channel_push(osc_channel_to(peer), OSC_UNLOCK | OSC_REPLY);
}

static void send_alone(struct osc_peer *peer, unsigned flag)
{
    const struct osc_channel *channel = osc_channel_to(peer);
    struct osc_request request = {.window = channel->window_id, .flags = flag};
    opal_am_send(channel->endpoint, OMPI_AM_REQUEST, &request, sizeof request, NULL, 0);
}

void osc_messages_reserve(struct osc_peer *peer, bool reserve)
{
    send_alone(peer, reserve ? OSC_RESERVE : OSC_END_RESERVATION);
    if (!reserve)
        osc_wake_helper_of(peer);
}

void osc_messages_post(struct osc_peer *peer)
{
    send_alone(peer, OSC_POST);
}

void osc_messages_complete(struct osc_peer *peer)
{
    /* Only a reply can tell of an operation that a far dynamic target refuses. */
    bool may_refuse = peer->module->regions && !peer->control && osc_route_is_busy(peer, OSC_MESSAGES);
    osc_channel_push(osc_channel_to(peer), OSC_COMPLETE | (may_refuse ? OSC_REPLY : 0));
}

void osc_messages_await_departure(struct osc_peer *peer)
{
    const struct osc_channel *channel = osc_channel_to(peer);
    OPAL_WAIT_UNTIL(!channel->unsent && channel->route.completed >= channel->work_reply &&
                    opal_endpoint_has_room(channel->endpoint));
}

bool osc_messages_await_answer(const struct osc_peer *peer)
{
    const struct osc_channel *channel = (const struct osc_channel *)peer->routes[OSC_MESSAGES];
    return channel && channel->route.completed < channel->replies_asked;
}

bool osc_messages_await_grant(const struct osc_peer *peer)
{
    const struct osc_channel *channel = (const struct osc_channel *)peer->routes[OSC_MESSAGES];
    return channel && osc_channel_awaits_lock(channel);
}
