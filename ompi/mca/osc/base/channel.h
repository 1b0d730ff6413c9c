/* A channel: the messages (wire.h) between this rank and one peer of one window, in both directions.
 *
 * Operations gather in a batch, which leaves when it is full, at synchronization, or at the next
 * progress. Replies come in the order of their requests, so a count of them says what is complete.
 * While a request for the lock is unanswered nothing else leaves, so a target holds back at most one
 * request for each origin. */
#pragma once

#include "ompi/mca/osc/base/module.h"
#include "ompi/mca/osc/base/wire.h"

/* From this size on, the transport takes contiguous data from the user's memory itself. */
#define OSC_SMALLEST_GATHER 4096

/* Where the next fetched bytes go. */
struct osc_fetch {
    size_t bytes;
    MPI_Datatype type; /* retained */
    MPI_Request request;
    struct ompi_cursor result;
};

struct osc_cached_layout {
    struct ompi_layout *layout;
    size_t bytes, received;
};

struct osc_channel {
    struct osc_module *module;
    struct opal_endpoint *endpoint;
    int rank;

    /* As origin: */
    char *batch; /* room for a request header, then entries */
    size_t batch_used, batch_capacity;
    unsigned batch_flags, batch_fetched_bytes;
    unsigned batch_plain_entries; /* how many, while none is a fragment; else UINT_MAX */
    uint64_t replies_asked, replies_seen;
    uint64_t flush_awaits; /* the reply that a flush of all ranks waits for, or 0 */
    bool unconfirmed;      /* requests have left since the last that asked for a reply */
    uint64_t lock_reply;   /* the reply that answers our request for the lock */
    bool lock_refused;
    bool unsent;
    bool bypassed;             /* the component has operations of its own on their way to the peer */
    struct osc_fetch *fetches; /* a ring */
    uint64_t fetches_asked, fetches_seen;
    size_t fetch_capacity, fetch_bytes_due;
    uint64_t *layout_serials; /* what the peer holds in each slot */
    uint64_t bytes_carried;
    LIST_ENTRY(osc_channel) unsettled_link, unsent_link;

    /* As target: */
    struct osc_cached_layout *layouts;
    bool out_of_range;  /* to be told in the next reply */
    bool refusing_rest; /* of an operation whose first fragment was out of range */
    struct osc_request *held_back;
    size_t held_back_bytes;
    uint64_t waiting_since;
    TAILQ_ENTRY(osc_channel) waiting_link;
};

struct osc_channel *osc_channel_open(struct osc_module *module, int rank);
void osc_channel_close(struct osc_channel *channel);

OPAL_INLINE struct osc_channel *osc_channel_to(struct osc_module *module, int rank)
{
    struct osc_channel *channel = module->peers[rank].channel;
    return OPAL_LIKELY(channel) ? channel : osc_channel_open(module, rank);
}

/* The channel on which `from` speaks about a module, or NULL if it has no business there. */
struct osc_channel *osc_channel_from(const struct opal_endpoint *from, uint32_t module_id);

OPAL_INLINE bool osc_channel_awaits_lock(const struct osc_channel *channel)
{
    return channel->replies_seen < channel->lock_reply;
}

/* Whether everything that was given to the channel is known to be complete at the target. */
OPAL_INLINE bool osc_channel_is_idle(const struct osc_channel *channel)
{
    return !(channel->unsent | channel->unconfirmed | channel->batch_flags) &&
           channel->replies_seen == channel->replies_asked;
}

/* Marks the target as queued, until everything has been answered. */
void osc_channel_unsettle(struct osc_channel *channel);
void osc_channel_settle_if_idle(struct osc_channel *channel);

void osc_channel_prepare(struct osc_channel *channel, size_t batch_bytes);

/* Room for `bytes` more in the batch, which will leave at the next progress. */
OPAL_INLINE char *osc_channel_extend(struct osc_channel *channel, size_t bytes)
{
    size_t used = channel->batch_used;
    if (!channel->unsent || used + bytes > channel->batch_capacity)
        osc_channel_prepare(channel, used + bytes);
    channel->batch_used = used + bytes;
    return channel->batch + used;
}

/* Sends the batch now, followed by the next `bytes` of `data`, which end its last entry. */
void osc_channel_send_with(struct osc_channel *channel, struct ompi_cursor *data, size_t bytes);

/* Adds flags and sends the batch as soon as it may leave. Returns the reply that will cover all so far
 * if OSC_REPLY is among the flags. */
uint64_t osc_channel_push(struct osc_channel *channel, unsigned flags);
/* The same, with OSC_REPLY only if something is unconfirmed. */
uint64_t osc_channel_confirm(struct osc_channel *channel);
void osc_channel_await(struct osc_channel *channel, uint64_t reply);

/* Returns once any lock that was deferred is held. */
void osc_channel_hold_lock(struct osc_channel *channel);

/* Makes room for a fetch at the end of the ring. */
struct osc_fetch *osc_channel_expect(struct osc_channel *channel, size_t bytes);
/* Ends the oldest fetch. `data` is NULL if it was refused. */
void osc_channel_fetched(struct osc_channel *channel, const void *data);

/* encode.c: queues an operation. Waits only if too much is on its way already. */
void osc_channel_transfer(struct osc_channel *channel, const struct ompi_rma *rma);
/* Sends the request at once, and returns the reply by which `outcome` will have been filled. */
uint64_t osc_channel_ask_to_reach_back(struct osc_channel *channel, uint64_t offset,
                                       struct osc_reach_back share, char outcome[sizeof share]);

/* reach_in.c: carries out a short batch by cross-memory attach if the near target is not there to do it. */
void osc_channel_reach_in(struct osc_channel *channel);

/* bulk.c: completes a large contiguous put or get on a near target, or returns false. */
bool osc_reach_in_bulk(struct osc_module *module, const struct ompi_rma *rma);
/* The target's part in that. */
bool osc_reach_back(const struct osc_channel *channel, char *memory, struct osc_reach_back share);

/* entries.c: false if the request is malformed. `fetched` has room for what it says it fetches. */
bool osc_serve_entries(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                       char *fetched);
/* Answers a lone large get straight from the window, if the transport can. */
bool osc_reply_from_window(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                           const struct osc_reply *reply);

OPAL_COLD int osc_report_refusal(struct osc_module *module);

/* A refusal that has come in since the last call, as an error. */
OPAL_INLINE int osc_take_late_error(struct osc_module *module)
{
    return OPAL_UNLIKELY(module->refused_by) ? osc_report_refusal(module) : MPI_SUCCESS;
}

opal_am_handler osc_serve_request, osc_take_reply;
