/* Locks, posts and completes as messages, on the origin's side. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/pt2pt/channel.h"
#include "ompi/request/request.h"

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

/* This is like a deferred lock, which the target grants once it has entered the fence. */
static void follow_fence(struct osc_peer *peer)
{
    const struct osc_module *module = peer->module;
    if (!module->opening_barrier->complete)
        defer(peer, OSC_AFTER_FENCE | (unsigned)OPAL_OBSERVE(module->control->fences) << OSC_FENCE_SHIFT);
}

static void request_lock(struct osc_peer *peer, unsigned flags)
{
    peer->lock_pending = true;
    osc_channel_push(osc_channel_to(peer), flags);
}

static bool is_answered(const void *subject)
{
    return !(*(struct osc_peer *const *)subject)->lock_pending;
}

static void acquire(struct osc_peer *peer, int type, uint64_t hold_ns)
{
    request_lock(peer, lock_flags(peer, type));
    osc_wait_for_lock(is_answered, &peer, hold_ns);
}

/* The request travels with the first operations, which saves a round trip. Among threads it does not, because
 * one thread's deferred lock would hold up another thread's next one. */
static void lock(struct osc_peer *peer, int type)
{
    if (peer->module->window->threaded) {
        acquire(peer, type, 0);
        return;
    }
    OPAL_ASSERT(!ompi_osc_deferred_lock);
    ompi_osc_deferred_lock = &peer->core;
    defer(peer, lock_flags(peer, type));
}

static bool try_lock(struct osc_peer *peer)
{
    request_lock(peer, lock_flags(peer, MPI_LOCK_SHARED) | OSC_LOCK_AT_ONCE);
    return true;
}

static bool await_lock(struct osc_peer *peer)
{
    struct osc_channel *channel = osc_channel_to(peer);
    if (channel->batch_flags & OSC_MAY_WAIT)
        osc_channel_push(channel, 0);
    osc_wait_for_lock(is_answered, &peer, 0);
    return !channel->lock_refused;
}

static bool can_join_lock(struct osc_peer *peer, size_t bytes)
{
    /* Copying this much into the message costs less than the two round trips that it saves. */
    enum { MOST_BYTES = 1024 };
    const struct osc_channel *channel = osc_channel_to(peer);
    return (channel->batch_flags & OSC_LOCK_ANY) &&
           channel->batch_used + channel->batch_fetched_bytes + bytes <= MOST_BYTES;
}

static void unlock(struct osc_peer *peer, int type)
{
    (void)type;
    osc_channel_push(osc_channel_to(peer), OSC_UNLOCK | OSC_REPLY);
}

static void send_alone(struct osc_peer *peer, unsigned flag)
{
    const struct osc_channel *channel = osc_channel_to(peer);
    struct osc_request request = {.window = channel->window_id, .flags = flag};
    opal_am_send(channel->endpoint, OMPI_AM_REQUEST, &request, sizeof request, NULL, 0);
}

static void reserve(struct osc_peer *peer, bool reserves)
{
    send_alone(peer, reserves ? OSC_RESERVE : OSC_END_RESERVATION);
    if (!reserves)
        osc_wake_helper_of(peer);
}

static void post(struct osc_peer *peer)
{
    send_alone(peer, OSC_POST);
}

static void complete(struct osc_peer *peer)
{
    /* Only a far target knows what it has attached, and only a reply can tell us of a range error there. */
    bool may_fail = peer->module->regions && !peer->control && osc_route_is_busy(peer, OSC_MESSAGES);
    osc_channel_push(osc_channel_to(peer), OSC_COMPLETE | (may_fail ? OSC_REPLY : 0));
}

static bool all_is_sent(const void *subject)
{
    const struct osc_channel *channel = subject;
    return !channel->unsent && channel->route.completed >= channel->work_reply &&
           opal_endpoint_has_room(channel->endpoint);
}

void osc_channel_await_sent(struct osc_peer *peer)
{
    opal_wait_until(all_is_sent, NULL, osc_channel_to(peer));
}

const struct osc_sync osc_pt2pt_sync = {.lock = lock,
                                        .acquire = acquire,
                                        .try_lock = try_lock,
                                        .await_lock = await_lock,
                                        .can_join_lock = can_join_lock,
                                        .unlock = unlock,
                                        .reserve = reserve,
                                        .post = post,
                                        .complete = complete,
                                        .follow_fence = follow_fence,
                                        .notify = osc_channel_notify};
