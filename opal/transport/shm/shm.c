#include "opal/transport/shm/shm.h"

#include "opal/base/bulk_copy.h"
#include "opal/base/fatal.h"
#include "opal/base/timed_choice.h"
#include "opal/pm/pm.h"
#include "opal/shmem/segment.h"
#include "opal/transport/backlog.h"
#include "opal/transport/shm/ring.h"
#include "opal/wait/wait.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* How long an unread request waits before we wake the receiver's helper: a few microseconds. */
#define POLLS_BEFORE_NUDGE 192
#define MESSAGES_PER_POLL 64
/* The writer's time leaves out the reader's, who finds streamed data in no cache. */
#define CACHED_ALLOWANCE 2.0f
#define FILLS_PER_TRIAL 512
#define BYTES_BEFORE_POPULATING (64 << 10)

_Static_assert(sizeof(struct ring) <= OPAL_RING_SPACE_BYTES, "the rings lie end to end");

enum { APPLICATION_WANTS_ROOM = 1, HELPER_WANTS_ROOM = 2 };

struct shm_endpoint {
    struct opal_endpoint base;
    struct ring *ring;
    struct opal_proc *proc;
    struct ring_position head_seen;
    struct ring_position claimed;    /* after our latest message */
    struct opal_parcel *reserved;    /* if the open reservation is in the backlog */
    struct opal_timed_choice stores; /* through the cache, or past it */
    size_t early_bytes;              /* of long messages, counted until the ring is populated */
    struct opal_backlog backlog;
    bool requests_in_backlog, replies_in_backlog;
    bool urgent; /* an request of ours may be unread */
    bool tended; /* on the list below */
    struct shm_endpoint *next_tended;
};

struct opal_inbox_hint opal_inbox_hint;

static const struct opal_transport transport;
static struct ring *inbox;
static struct ring_position read_up_to;
static struct shm_endpoint **endpoints; /* by local rank */
static struct shm_endpoint *tended;     /* those with a backlog or an urgent message */
static unsigned polls_since_urgent;

static struct ring *map_ring(int local_rank)
{
    struct ring *ring = opal_segment_map(opal_segment_ring(local_rank), sizeof *ring);
    if (!ring)
        opal_fatal("cannot map a message ring: %s", opal_segment_failure());
    return ring;
}

struct opal_endpoint *opal_shm_open(int rank)
{
    int local_rank = opal_job.local_rank_of[rank];
    if (!endpoints[local_rank]) {
        struct shm_endpoint *endpoint = opal_calloc(1, sizeof *endpoint);
        endpoint->base = (struct opal_endpoint){.transport = &transport, .process = rank};
        endpoint->ring = map_ring(local_rank);
        endpoint->proc = opal_proc_of(rank);
        endpoint->head_seen = atomic_load(&endpoint->ring->head);
        STAILQ_INIT(&endpoint->backlog);
        endpoints[local_rank] = endpoint;
    }
    return &endpoints[local_rank]->base;
}

static void tend(struct shm_endpoint *endpoint)
{
    if (endpoint->tended)
        return;
    endpoint->tended = true;
    endpoint->next_tended = tended;
    tended = endpoint;
}

/* NULL if the ring is full. The compare-and-swap is also the fence before we look at the doorbell:
 * a reader that arms it later sees the moved tail, and stays awake. */
OPAL_INLINE void *claim(struct shm_endpoint *to, size_t bytes)
{
    struct ring *ring = to->ring;
    struct ring_position tail = atomic_load(&ring->tail), after;
    do {
        after = ring_after(tail, bytes);
        /* If others have written since we did, what we saw of the head may be a whole wrap old. */
        if (OPAL_UNLIKELY(tail.slots - to->claimed.slots > RING_SLOTS ||
                          !ring_has_room(to->head_seen, after))) {
            to->head_seen = atomic_load(&ring->head);
            if (!ring_has_room(to->head_seen, after) && (int32_t)(tail.slots - to->head_seen.slots) >= 0)
                return NULL;
        }
    } while (!atomic_compare_exchange_weak(&ring->tail, &tail, after));
    to->claimed = after;
    return ring_message_before(ring, after, bytes);
}

OPAL_INLINE void publish(struct shm_endpoint *to, opal_am_tag tag, size_t bytes)
{
    struct ring_slot *slot = ring_slot_before(to->ring, to->claimed);
    slot->bytes = bytes;
    slot->source = opal_job.rank;
    slot->tag = tag;
    /* Pairs with the acquire in receive. */
    atomic_store_explicit(&slot->stamp, to->claimed.slots, memory_order_release);
    opal_bell_ring(&to->proc->doorbell);
    if (opal_am_flags[tag] & OPAL_AM_IS_REQUEST) {
        if (!tended)
            polls_since_urgent = 0;
        to->urgent = true;
        tend(to);
    }
}

/* Taking lines back from a reader in another cache complex is up to ten times slower than sending them by way
 * of memory. */
static void fill(struct opal_endpoint *endpoint, char *room, const void *data, size_t bytes)
{
    struct shm_endpoint *to = (struct shm_endpoint *)endpoint;
    if (to->reserved) {
        opal_bulk_copy(room, data, bytes);
        return;
    }
    bool streaming = opal_timed_choice_next(&to->stores, CACHED_ALLOWANCE, FILLS_PER_TRIAL);
    uint64_t began = opal_now_ns();
    if (streaming)
        opal_stream_copy(room, data, bytes);
    else
        opal_bulk_copy(room, data, bytes);
    opal_timed_choice_record(&to->stores, streaming, bytes, opal_now_ns() - began);
}

static void ask_for_room(struct shm_endpoint *to)
{
    uint32_t wanted = APPLICATION_WANTS_ROOM | (to->replies_in_backlog ? HELPER_WANTS_ROOM : 0);
    if ((atomic_load(&inbox->wants_room) & wanted) != wanted)
        atomic_fetch_or(&inbox->wants_room, wanted);
    if (!atomic_load(&to->ring->crowded))
        atomic_store(&to->ring->crowded, 1);
}

static int send_backlog(struct shm_endpoint *to)
{
    int sent = 0;
    for (struct opal_parcel *parcel; (parcel = STAILQ_FIRST(&to->backlog)); sent++) {
        void *room = claim(to, parcel->bytes);
        if (!room) {
            ask_for_room(to);
            to->urgent |= to->requests_in_backlog;
            room = claim(to, parcel->bytes);
        }
        if (!room)
            return sent;
        opal_am_fill(&to->base, room, parcel->data, parcel->bytes);
        publish(to, parcel->tag, parcel->bytes);
        opal_backlog_pop(&to->base, &to->backlog);
    }
    to->requests_in_backlog = to->replies_in_backlog = false;
    return sent;
}

/* The receiver polls a slot's first line, and takes it away between any two stores that are far apart.
 * So a message that fits there is built here, and stored in one burst. */
static _Alignas(OPAL_CACHE_LINE) char first_line[OPAL_CACHE_LINE - offsetof(struct ring_slot, data)];

OPAL_INLINE void *find_room(struct opal_endpoint *endpoint, size_t bytes)
{
    struct shm_endpoint *to = (struct shm_endpoint *)endpoint;
    void *room = OPAL_LIKELY(opal_endpoint_has_room(endpoint)) ? claim(to, bytes) : NULL;
    if (OPAL_LIKELY(room))
        return room;
    to->reserved = opal_backlog_push(endpoint, &to->backlog, bytes);
    return to->reserved->data;
}

/* A ring in real use gets its pages at once. One by one they would cost more, and make the ring seem so slow
 * that attach would be preferred for good. */
static OPAL_COLD void count_early_bytes(struct shm_endpoint *to, size_t bytes)
{
    to->early_bytes += bytes;
    if (to->early_bytes >= BYTES_BEFORE_POPULATING)
        madvise(to->ring, sizeof *to->ring, MADV_POPULATE_WRITE);
}

static void *reserve(struct opal_endpoint *endpoint, size_t bytes)
{
    struct shm_endpoint *to = (struct shm_endpoint *)endpoint;
    if (bytes <= sizeof first_line)
        return first_line;
    if (OPAL_UNLIKELY(to->early_bytes < BYTES_BEFORE_POPULATING) && !ring_fits_slot(bytes))
        count_early_bytes(to, bytes);
    return find_room(endpoint, bytes);
}

static void commit(struct opal_endpoint *endpoint, opal_am_tag tag, size_t bytes)
{
    struct shm_endpoint *to = (struct shm_endpoint *)endpoint;
    if (bytes <= sizeof first_line) {
        void *room = find_room(endpoint, bytes);
        if (OPAL_LIKELY(!to->reserved))
            memcpy(room, first_line, sizeof first_line);
        else
            memcpy(room, first_line, bytes);
    }
    if (OPAL_LIKELY(!to->reserved)) {
        publish(to, tag, bytes);
        return;
    }
    to->reserved->tag = tag;
    to->reserved = NULL;
    to->replies_in_backlog |= opal_am_flags[tag] & OPAL_AM_IS_REPLY;
    to->requests_in_backlog |= opal_am_flags[tag] & OPAL_AM_IS_REQUEST;
    tend(to);
    send_backlog(to);
}

/* Wakes the receiver's helper for a request that it has not read. A receiver that is waiting in MPI
 * will get to it, so unless we are about to sleep we look again later. */
static void nudge(struct shm_endpoint *to, bool last_chance)
{
    struct ring_position head = atomic_load(&to->ring->head);
    bool read = (int32_t)(head.slots - to->claimed.slots) >= 0;
    if (read && opal_endpoint_has_room(&to->base)) {
        to->urgent = false;
    } else if (last_chance || !opal_proc_attending(to->proc)) {
        opal_bell_ring(&to->proc->helper_bell);
        to->urgent = false;
    }
}

static OPAL_NOINLINE int tend_endpoints(bool nudging, bool last_chance)
{
    int sent = 0;
    for (struct shm_endpoint **link = &tended, *to; (to = *link);) {
        sent += send_backlog(to);
        if (to->urgent && nudging)
            nudge(to, last_chance);
        to->tended = to->urgent || !opal_endpoint_has_room(&to->base);
        if (to->tended)
            link = &to->next_tended;
        else
            *link = to->next_tended;
    }
    return sent;
}

static OPAL_NOINLINE void announce_room(void)
{
    opal_full_fence();
    if (!atomic_load(&inbox->crowded) || !atomic_exchange(&inbox->crowded, 0))
        return;
    for (int local_rank = 0; local_rank < opal_job.local_size; local_rank++) {
        struct ring *ring = endpoints[local_rank] ? endpoints[local_rank]->ring : map_ring(local_rank);
        uint32_t wanted = atomic_load(&ring->wants_room) ? atomic_exchange(&ring->wants_room, 0) : 0;
        if (wanted)
            opal_bell_ring(&opal_job.proc_table->procs[local_rank].doorbell);
        if (wanted & HELPER_WANTS_ROOM)
            opal_bell_ring(&opal_job.proc_table->procs[local_rank].helper_bell);
        if (!endpoints[local_rank])
            opal_segment_unmap(opal_segment_ring(local_rank), sizeof *ring);
    }
}

OPAL_INLINE struct ring_slot *next_filled_slot(void)
{
    struct ring_slot *slot = &inbox->slots[read_up_to.slots % RING_SLOTS];
    /* Pairs with the release in publish. */
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == read_up_to.slots + 1 ? slot : NULL;
}

static void publish_inbox_hint(void)
{
    OPAL_PUBLISH(opal_inbox_hint.stamp, &inbox->slots[read_up_to.slots % RING_SLOTS].stamp);
    OPAL_PUBLISH(opal_inbox_hint.awaited, read_up_to.slots + 1);
}

static OPAL_NOINLINE int receive(struct ring_slot *slot)
{
    struct ring_position before = read_up_to;
    size_t bytes = slot->bytes;
    read_up_to = ring_after(before, bytes);
    const char *message = ring_message_before(inbox, read_up_to, bytes);
    opal_am_prefetch(message, bytes);
    struct shm_endpoint *from = endpoints[opal_job.local_rank_of[slot->source]];
    opal_am_deliver(from ? &from->base : opal_shm_open(slot->source), slot->tag, message, bytes);
    /* Pairs with the loads of `head` in claim: we are done reading what lies before it. */
    atomic_store_explicit(&inbox->head, read_up_to, memory_order_release);
    if (read_up_to.slots % (RING_SLOTS / 4) == 0 || (before.bulk ^ read_up_to.bulk) >= RING_BULK_BYTES / 4)
        announce_room();
    return 1;
}

static OPAL_NOINLINE int serve_rings(void)
{
    int work = 0;
    for (struct ring_slot *slot; work < MESSAGES_PER_POLL && (slot = next_filled_slot());)
        work += receive(slot);
    if (work)
        publish_inbox_hint();
    if (tended) {
        bool due = opal_job.oversubscribed || ++polls_since_urgent >= POLLS_BEFORE_NUDGE;
        if (due)
            polls_since_urgent = 0;
        if (due || tended->next_tended || !opal_endpoint_has_room(&tended->base))
            work += tend_endpoints(due, false);
    }
    return work;
}

/* Every wait runs this, even in a job whose messages all take a network. */
static int poll_rings(int vci)
{
    (void)vci;
    return next_filled_slot() || tended ? serve_rings() : 0;
}

static bool may_sleep(int vci)
{
    (void)vci;
    if (tend_endpoints(true, true))
        return false;
    struct ring_position tail = atomic_load(&inbox->tail);
    return tail.slots == read_up_to.slots;
}

static const struct opal_transport transport = {.name = "shm",
                                                .max_message = RING_MAX_MESSAGE,
                                                .batch_bytes = 2 << 10,
                                                .reserve = reserve,
                                                .commit = commit,
                                                .fill = fill};
static struct opal_poller poller = {.poll = poll_rings, .may_sleep = may_sleep};

void opal_shm_init(void)
{
    endpoints = opal_calloc(opal_job.local_size, sizeof(struct shm_endpoint *));
    inbox = map_ring(opal_job.local_rank);
    publish_inbox_hint();
    opal_poller_add(&poller, 0);
}

static bool all_sent(void)
{
    for (const struct shm_endpoint *to = tended; to; to = to->next_tended)
        if (!opal_endpoint_has_room(&to->base) && atomic_load(&to->proc->state) != OPAL_RANK_FINALIZED)
            return false;
    return true;
}

void opal_shm_finalize(void)
{
    /* A receiver that has finalized rings no bell. */
    while (!all_sent())
        opal_progress_politely();
    opal_poller_remove(&poller, 0);
    for (int local_rank = 0; local_rank < opal_job.local_size; local_rank++) {
        while (endpoints[local_rank] && !STAILQ_EMPTY(&endpoints[local_rank]->backlog))
            opal_backlog_pop(&endpoints[local_rank]->base, &endpoints[local_rank]->backlog);
        free(endpoints[local_rank]);
    }
    free(endpoints);
}
