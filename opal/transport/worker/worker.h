/* What the networks share. Each VCI has a worker, with a helper thread that drives it while the application
 * computes. Its endpoints put messages in order, and learn the addresses of the peers' workers.
 *
 * A network's own worker and endpoint begin with the structures here. The VCI's lock covers them, apart from
 * the atomics and the descriptors. */
#pragma once

#include "opal/pm/pm.h"
#include "opal/transport/network.h"
#include "opal/wait/helper.h"
#include "opal/wait/status_query.h"

struct opal_worker_endpoint {
    struct opal_endpoint base;
    bool is_connected;               /* we know the address of the peer's worker */
    uint32_t sent, delivered;        /* sequence numbers */
    struct opal_held_message *early; /* those that passed an earlier one, or the address, in order */
};

struct opal_worker {
    const struct opal_worker_class *class;
    int vci;
    size_t pending;                          /* work that ends only if somebody polls */
    struct opal_worker_endpoint **endpoints; /* by process */
    struct opal_held_message *held;          /* those that could not be delivered as they came */

    int event_fd;              /* the network's; -1 if it raises no events */
    uint64_t longest_sleep_ns; /* 0 if its events can be relied on */

    pthread_t helper;
    struct opal_parking parking;
    _Atomic bool running;
    bool helper_blocks;
    bool is_armed; /* and no work has been found since */
    uint64_t idle_since_ns;
    int wake_fd;
};

struct opal_worker_class {
    /* Its `poll` ends in opal_worker_end_poll, and its `may_sleep` in opal_worker_may_sleep. */
    struct opal_poller *poller;
    /* Has the next event make `event_fd` readable. False if there is more to poll for first. */
    bool (*arm)(struct opal_worker *worker);
    /* Writes the worker's address, and returns its length. */
    size_t (*get_address)(struct opal_worker *worker, void *address, size_t capacity);
    /* Sets `is_connected`, and sends what has waited for that. */
    void (*connect)(struct opal_worker_endpoint *endpoint, const void *address);
};

/* They change only under every lock. */
extern OPAL_HIDDEN struct opal_worker *opal_workers[OPAL_VCIS];
/* Every rank has finished, so messages and errors no longer matter. */
extern OPAL_HIDDEN bool opal_workers_are_closing;

/* worker.c */

/* The caller has set the class, the VCI and the two fields on events. */
void opal_worker_init(struct opal_worker *worker);
void opal_worker_start(struct opal_worker *worker);
opal_locks opal_vcis_with_workers(void);
/* Has the helper poll soon. It needs no lock. */
void opal_worker_wake(struct opal_worker *worker);
void opal_worker_wake_blocked_helper(struct opal_worker *worker);
bool opal_worker_may_sleep(int vci);

/* A helper that sleeps on the network's descriptor must hear of work that will not wake it. */
OPAL_INLINE void opal_worker_rouse(struct opal_worker *worker)
{
    if (OPAL_UNLIKELY(worker->helper_blocks))
        opal_worker_wake_blocked_helper(worker);
}

OPAL_INLINE void opal_worker_note_pending(struct opal_worker *worker)
{
    worker->pending++;
    opal_worker_rouse(worker);
}

/* Collective over the job. It waits until nothing is pending, has `hang_up` close each worker's connections,
 * waits again, and stops the helpers. */
void opal_workers_stop(void (*hang_up)(struct opal_worker *worker));
/* Frees the worker and its endpoints, which came from malloc. */
void opal_worker_free(struct opal_worker *worker);

/* addresses.c */

/* Whether a VCI has something to do for the exchange of addresses. */
struct opal_address_queue {
    _Alignas(128) struct opal_introduction *_Atomic latest;
};
extern OPAL_HIDDEN struct opal_address_queue opal_address_queues[OPAL_VCIS];

void opal_addresses_init(void);
/* Connects a new endpoint: at once on VCI 0, and otherwise when the peer has answered with its address. */
void opal_worker_connect(struct opal_worker_endpoint *endpoint, const struct opal_network_contact *contact);
int opal_worker_take_addresses(struct opal_worker *worker);
void opal_addresses_finalize(void);

/* order.c */

/* Precedes each message on the wire. */
struct opal_message_header {
    uint32_t rank : 24;
    uint32_t tag : 8;
    uint32_t sequence;
};

OPAL_INLINE struct opal_message_header opal_next_header(struct opal_worker_endpoint *to, opal_am_tag tag)
{
    return (struct opal_message_header){.rank = opal_job.rank, .tag = tag, .sequence = to->sent++};
}

/* The sender's endpoint if the message may be delivered now, or else NULL. The rank is one of the job's. */
OPAL_INLINE struct opal_worker_endpoint *opal_sender_if_due(const struct opal_worker *worker,
                                                            struct opal_message_header header)
{
    struct opal_worker_endpoint *from = worker->endpoints[header.rank];
    return from && from->is_connected && !from->early && header.sequence == from->delivered ? from : NULL;
}

OPAL_INLINE void opal_worker_deliver(struct opal_worker_endpoint *from, unsigned tag, const void *message,
                                     size_t bytes)
{
    from->delivered++;
    opal_am_deliver(&from->base, tag, message, bytes);
}

/* Keeps a copy until the end of the poll, or for as long as an earlier message is missing. */
void opal_worker_hold(struct opal_worker *worker, struct opal_message_header header, const void *message,
                      size_t bytes);
int opal_worker_deliver_held(struct opal_worker *worker);
void opal_worker_deliver_early(struct opal_worker_endpoint *from);
void opal_worker_drop_early(struct opal_worker_endpoint *from);

/* Takes and returns the work that a poll has done. */
OPAL_INLINE int opal_worker_end_poll(struct opal_worker *worker, int work)
{
    opal_parking_note_poll(&worker->parking);
    if (OPAL_UNLIKELY(worker->held))
        work += opal_worker_deliver_held(worker);
    /* This is a hint. Whoever fills the queue also wakes the helper, which then sees it. */
    if (OPAL_UNLIKELY(atomic_load_explicit(&opal_address_queues[worker->vci].latest, memory_order_relaxed)))
        work += opal_worker_take_addresses(worker);
    if (work) {
        worker->idle_since_ns = 0;
        worker->is_armed = false;
    }
    return work;
}
