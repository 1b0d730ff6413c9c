/* A channel: the messages (wire.h) between this rank and one peer of one window, in both directions.
 *
 * Operations gather in a batch, which leaves when it is full, at synchronization, or at the next progress.
 * Replies come in the order of their requests, so a count of them says what is complete. As an origin, a
 * channel is idle or in any mix of the other states, and its route is busy unless it is idle:
 *
 *            defer                   operation
 *     idle --------> lock deferred -------------> unsent <------- operation, from any state
 *       ^                  |                        | |
 *       |                  | flush, or another lock | | sent, with no reply asked for
 *       |                  v                        | v
 *       +-- reply -- awaiting the lock <-- sent ----+ unconfirmed
 *       |                                           | |
 *       +-- reply -- awaiting replies <--- sent ----+-+ flush
 *
 * While it awaits the lock nothing else leaves, so a target holds back at most one request for each origin.
 * A request that must follow a fence of the target's goes through the same states. A batch that awaits its
 * reply in a near peer's mailbox holds the channel in the same way (shortcuts.c).
 */
#pragma once

#include "ompi/mca/osc/base/providers.h"
#include "ompi/mca/osc/pt2pt/wire.h"
#include "opal/base/timed_choice.h"
#include "opal/shmem/mailbox.h"

/* From this size on, the transport takes contiguous data from the user's memory itself. */
#define OSC_SMALLEST_GATHER 4096

/* Where the next fetched bytes go. */
struct osc_fetch {
    size_t bytes;
    MPI_Datatype type; /* retained; NULL if the bytes go to `result.at`, and the rest of that is not set */
    MPI_Request request;
    bool is_last; /* of its operation */
    struct ompi_cursor result;
};

struct osc_cached_layout {
    struct ompi_layout *layout;
    size_t bytes, received;
};

struct osc_channel {
    struct osc_route route; /* its tickets count replies */
    struct opal_endpoint *endpoint;
    uint64_t window_id;
    int process;
    size_t fetch_prefix;
    size_t batch_limit, fetch_limit; /* a batch leaves once it has, or fetches, this many bytes */

    struct opal_timed_choice staging;

    /* As origin: */
    char *batch; /* room for a request header, then entries */
    size_t batch_used, batch_capacity;
    bool unsent;
    unsigned batch_flags, batch_fetched_bytes;
    unsigned batch_dense_entries; /* how many, while none is a fragment; else UINT_MAX */
    uint64_t replies_asked;
    uint64_t work_reply; /* the latest reply that covers more than a request for the lock */
    uint64_t lock_reply; /* the one that answers our request for the lock */
    bool lock_refused;
    bool unconfirmed;                  /* requests have left since the last that asked for a reply */
    uint32_t turns_given, turns_ended; /* among threads that wait for room */
    struct osc_fetch *fetches;         /* a ring */
    uint64_t fetches_asked, fetches_seen;
    size_t fetch_capacity, fetch_bytes_due;
    uint64_t *layout_serials; /* what the peer holds in each slot */
    uint64_t bytes_carried;
    bool is_pending; /* it is listed for the poller, as it must be while it is unsent or in the mailbox */
    LIST_ENTRY(osc_channel) pending_link;

    /* As origin, to a near peer (shortcuts.c): */
    struct opal_mailbox *mailbox; /* NULL if the peer has none */
    uint64_t mailbox_offset;
    struct opal_proc *proc;
    uint32_t in_mailbox;             /* the batch's number there, or 0 */
    unsigned polls_left;             /* until it is withdrawn */
    unsigned times_late, skips_left; /* in a row, on our core; and batches that will not wait for it */
    bool may_stand_in;               /* for the batch in the mailbox */
    bool peer_was_polling;           /* it answered the latest one there */

    /* As target: */
    struct osc_cached_layout *layouts;
    bool out_of_range; /* to be told in the next reply */
    bool latest_was_out_of_range;
    bool rest_is_out_of_range;          /* of an operation whose first fragment was out of range */
    struct ompi_osc_long_update update; /* of the accumulate whose fragments are arriving */
    struct osc_request *held_back;
    size_t held_back_bytes;
    uint64_t waiting_since;
    uint32_t reservation_period;
    TAILQ_ENTRY(osc_channel) waiting_link;

    /* In the channel to ourselves, for the whole window: */
    TAILQ_HEAD(osc_channels, osc_channel) awaiting_lock, awaiting_reservations, awaiting_fence;
    LIST_ENTRY(osc_channel) contended_link;
};

OPAL_INLINE struct osc_channel *osc_channel_to(struct osc_peer *peer)
{
    return (struct osc_channel *)osc_messages_to(peer);
}

/* What the channels of a VCI share. */
struct osc_vci_channels {
    _Alignas(128) LIST_HEAD(, osc_channel) pending;
    struct osc_channel *latest; /* on which a message arrived */
    int open;
    char *stage;
};
extern OPAL_HIDDEN struct osc_vci_channels osc_vci_channels[OPAL_VCIS];

struct osc_channel *osc_channel_find(int vci, int process, uint64_t window_id);

/* The channel on which a process speaks about a window, or NULL if it has no business there. */
OPAL_INLINE struct osc_channel *osc_channel_of(int vci, int process, uint64_t window_id)
{
    struct osc_channel *latest = osc_vci_channels[vci].latest;
    return OPAL_LIKELY(latest && latest->window_id == window_id && latest->process == process)
               ? latest
               : osc_channel_find(vci, process, window_id);
}

OPAL_INLINE struct osc_channel *osc_channel_from(const struct opal_endpoint *from, uint64_t window_id)
{
    return osc_channel_of(from->vci, from->process, window_id);
}

OPAL_INLINE bool osc_channel_awaits_lock(const struct osc_channel *channel)
{
    return channel->route.completed < channel->lock_reply;
}

/* Whether nothing may be added to the batch, nor sent. */
OPAL_INLINE bool osc_channel_is_held(const struct osc_channel *channel)
{
    return channel->in_mailbox || osc_channel_awaits_lock(channel);
}

OPAL_INLINE bool osc_batch_is_empty(const struct osc_channel *channel)
{
    return channel->batch_used == sizeof(struct osc_request);
}

OPAL_INLINE void osc_batch_clear(struct osc_channel *channel)
{
    channel->batch_used = sizeof(struct osc_request);
    channel->batch_fetched_bytes = channel->batch_dense_entries = 0;
}

OPAL_INLINE size_t osc_fetched_bytes(const struct osc_channel *channel, const struct osc_entry *entry)
{
    return entry->fetches ? channel->fetch_prefix + osc_padded(entry->bytes) : 0;
}

void osc_channel_list(struct osc_channel *channel);

OPAL_INLINE void osc_channel_mark_unsent(struct osc_channel *channel)
{
    if (channel->unsent)
        return;
    channel->unsent = true;
    osc_route_set_busy(&channel->route, OSC_MESSAGES, true);
    if (OPAL_UNLIKELY(!channel->is_pending))
        osc_channel_list(channel);
}

void osc_channel_grow_batch(struct osc_channel *channel, size_t bytes);

/* Room for `bytes` more in the batch, which will leave at the next progress. */
OPAL_INLINE char *osc_channel_extend(struct osc_channel *channel, size_t bytes)
{
    size_t used = channel->batch_used;
    if (OPAL_UNLIKELY(used + bytes > channel->batch_capacity))
        osc_channel_grow_batch(channel, used + bytes);
    osc_channel_mark_unsent(channel);
    channel->batch_used = used + bytes;
    return channel->batch + used;
}

/* staging.c */
struct osc_staging {
    char *room, *place;
    size_t bytes;
    uint64_t began_ns; /* 0 unless it is timed */
};

OPAL_INLINE bool osc_channel_may_stage(const struct osc_channel *channel, size_t bytes)
{
    return bytes >= OSC_SMALLEST_GATHER && channel->route.peer->control;
}

/* Returns where to write the short rows that are meant for `room`. They are there after the second call. */
char *osc_staging_begin(struct osc_staging *staging, struct osc_channel *channel, char *room, size_t bytes);
void osc_staging_end(const struct osc_staging *staging, struct osc_channel *channel);

/* Sends the batch now, followed by the next `bytes` of `data`, which end its last entry. */
void osc_channel_send_with(struct osc_channel *channel, struct ompi_cursor *data, size_t bytes);

/* Adds flags and sends the batch as soon as it may leave. Returns the reply that will cover all so far
 * if OSC_REPLY is among the flags. */
uint64_t osc_channel_push(struct osc_channel *channel, unsigned flags);

OPAL_INLINE struct osc_fetch *osc_fetch_at(const struct osc_channel *channel, uint64_t number)
{
    return &channel->fetches[number & (channel->fetch_capacity - 1)];
}

OPAL_INLINE bool osc_fetches_are_full(const struct osc_channel *channel)
{
    return channel->fetches_asked - channel->fetches_seen == channel->fetch_capacity;
}

void osc_channel_grow_fetches(struct osc_channel *channel);

/* Adds a fetch at the end of the ring, which is not full. */
OPAL_INLINE struct osc_fetch *osc_channel_expect(struct osc_channel *channel, size_t bytes)
{
    channel->fetch_bytes_due += bytes;
    struct osc_fetch *fetch = osc_fetch_at(channel, channel->fetches_asked++);
    fetch->bytes = bytes;
    return fetch;
}

/* Ends the oldest fetch. `data` is NULL if it was out of range. */
void osc_channel_fetched(struct osc_channel *channel, const void *data);

/* Takes the flags and the fetched bytes of the next reply. False if they are malformed. */
bool osc_channel_take_results(struct osc_channel *channel, uint64_t flags, const char *fetched, size_t bytes);

/* shortcuts.c */
/* Nobody would read what leaves early for a peer that is away, so longer operations then stay in the batch
 * too, where the stand-in finds them. */
OPAL_INLINE void osc_channel_note_absence(struct osc_channel *channel, bool is_away)
{
    channel->batch_limit = is_away ? 2 * OSC_LARGEST_HANDED_OVER : channel->endpoint->transport->batch_bytes;
    channel->peer_was_polling &= !is_away;
    channel->route.peer->was_away = is_away;
}

void osc_channel_map_mailbox(struct osc_channel *channel);
void osc_channel_unmap_mailbox(const struct osc_channel *channel);
/* True if the batch is in the mailbox, has been carried out, or has been sent. */
bool osc_channel_take_shortcut(struct osc_channel *channel, bool peer_will_come);
/* True once the batch has left the mailbox, in either way. */
bool osc_channel_check_mailbox(struct osc_channel *channel);

/* serve.c: answers the request that `stamp` showed, unless it has been withdrawn. */
bool osc_serve_mailbox(int vci, struct opal_mailbox *box, uint32_t stamp);

/* encode.c: queues an operation. Waits only if too much is on its way already. */
int osc_channel_transfer(struct osc_route *route, const struct ompi_rma *rma);

/* entries.c: false if the request is malformed. `fetched` has room for what it says it fetches. */
bool osc_serve_entries(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                       char *fetched);
/* Answers a lone large get straight from the window, if the transport can. */
bool osc_reply_from_window(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                           const struct osc_reply *reply);

opal_am_handler osc_serve_request, osc_take_reply;

/* The entries of the tables in base/providers.h, base/route.h and base/sync.h. */
extern OPAL_HIDDEN const struct osc_sync osc_pt2pt_sync;
struct osc_route *osc_channel_open(struct osc_peer *peer);
void osc_channel_await_sent(struct osc_peer *peer);
void osc_serve_fence_waiters(struct osc_module *module);
int osc_channel_notify(struct osc_peer *peer, int index, bool follows_operation);
void osc_channel_listen(struct osc_module *module);
void osc_channel_hand_over(struct osc_route *route,
                           bool (*carry_out)(struct osc_peer *peer, const struct ompi_osc_run *run));
