/* What the direct path (ompi/win/direct.h) sees of a window's peers.
 *
 * A component fills in where a peer's memory, lock and counters are mapped. The epoch machine opens the
 * peer's view for as long as an epoch allows operations on it. Readers hold no lock. */
#pragma once

#include "ompi/mca/osc/lock_word.h"
#include "ompi/mca/osc/stripes.h"

/* The region of a dynamic window that was used last, and where it is mapped. It is valid while `*detaches`
 * equals `detaches_seen`. `version` is a sequence lock, which is odd while the other fields change. */
struct ompi_osc_region {
    _Atomic uint64_t version, first, bytes, detaches_seen;
    char *_Atomic base;
    const _Atomic uint64_t *detaches; /* NULL if the peer has no regions that could be mapped */
};

enum ompi_osc_flush_gate {
    OMPI_OSC_FLUSH_CLOSED,
    OMPI_OSC_FLUSH_OPEN,  /* a flush needs no more than a fence */
    OMPI_OSC_FLUSH_POLLS, /* the same, but the peer is ourselves, and others may be waiting for us */
};

/* The direct view of a peer: its window bytes from `first` to `first + mapped_bytes` lie at `base`. */
struct ompi_osc_view {
    _Atomic uint64_t open_bytes; /* `mapped_bytes` while loads and stores may go ahead, else 0 */
    uint64_t disp_unit;
    uint64_t first;
    char *base;
    struct ompi_osc_stripe *stripes;
    _Atomic uint64_t mapped_bytes; /* written last, and at most once */
    _Atomic bool region_open;
    _Atomic uint8_t flush_gate;
    struct ompi_osc_region region;
};

/* What the epoch machine keeps for a peer. */
struct ompi_osc_access {
    _Atomic uint8_t lock; /* the type given to MPI_Win_lock, or 0 */
    bool started;         /* is in the group given to MPI_Win_start */
    _Atomic bool listed;  /* is among those whose views close when a fence or lock_all epoch ends */
    struct ompi_osc_peer *next_listed;
};

/* One rank of a window, as this one sees it. */
struct ompi_osc_peer {
    struct ompi_osc_view view;
    osc_lock_word *lock_word; /* if we may take its lock ourselves */
    ompi_osc_counter *counters;
    _Atomic uint16_t *lock_note; /* holds `note` while we hold its lock, for whoever explains a hang */
    uint16_t note;
    uint64_t size;
    int rank;
    _Atomic int mapped_counters; /* how many lie at `counters`: all or none */
    struct ompi_osc_access access;
    uint8_t lock_held;  /* the type really held, so 0 under MPI_MODE_NOCHECK */
    uint8_t flush_gate; /* what the view's opens to in a passive epoch */
    bool mapped_late;  /* its pages moved after the window was made, so the program gets no pointer to them */
    bool is_by_xpmem;  /* nor does it get one then, since a system call or a card could not use it */
    _Atomic bool busy; /* set by the component while a flush needs more than a fence */
    /* Optional, with the window's lock: starts a dense put or get that has passed every check and has no
     * request. It never waits, and returns false, with nothing done, for what needs the vtable's `transfer`.
     */
    bool (*start_copy)(struct ompi_osc_peer *peer, bool is_get, uint64_t offset, void *local, size_t bytes);
};

/* Whether the peer has window memory, and we have mapped all of it. */
OPAL_INLINE bool ompi_osc_is_all_mapped(const struct ompi_osc_peer *peer)
{
    uint64_t mapped = OPAL_OBSERVE(peer->view.mapped_bytes);
    return mapped && mapped == peer->size;
}

/* Stands for every peer that is not connected yet. Its view is closed, and nobody writes to it. */
extern OPAL_HIDDEN struct ompi_osc_peer ompi_osc_unconnected_peer;

/* Does not connect to the peer, so it may return the unconnected one. */
OPAL_INLINE struct ompi_osc_peer *ompi_osc_peek(const struct ompi_osc_window *window, int rank)
{
    return OPAL_OBSERVE(window->peers[(unsigned)rank]);
}

/* With the window's lock. It only makes local state, and neither waits nor fails. */
struct ompi_osc_peer *ompi_osc_connect_peer(struct ompi_osc_window *window, int rank);

OPAL_INLINE struct ompi_osc_peer *ompi_osc_peer_of(struct ompi_osc_window *window, int rank)
{
    struct ompi_osc_peer *peer = ompi_osc_peek(window, rank);
    return OPAL_LIKELY(peer != &ompi_osc_unconnected_peer) ? peer : ompi_osc_connect_peer(window, rank);
}

/* The size and the displacement unit of one rank's part of a window. */
struct ompi_osc_part {
    uint64_t size, disp_unit;
};

/* Does not connect to the peer. */
struct ompi_osc_part ompi_osc_part_of(const struct ompi_osc_window *window, int rank);

OPAL_INLINE int ompi_osc_counters_of(const struct ompi_osc_window *window, int rank)
{
    return window->counters.counts ? window->counters.counts[rank] : window->counters.count;
}

void ompi_osc_wake_counter(const struct ompi_osc_peer *owner, ompi_osc_counter *counter);

OPAL_INLINE void ompi_osc_notify_mapped(const struct ompi_osc_peer *owner, int index)
{
    if (ompi_osc_counter_add(&owner->counters[index]))
        ompi_osc_wake_counter(owner, &owner->counters[index]);
}

/* The peer whose lock MPI_Win_lock has promised but not yet acquired, or NULL. While there is one, the next
 * lock on any window must reach the component, which acquires this one first. Locks are never deferred under
 * MPI_THREAD_MULTIPLE, so only one thread at a time uses the variable. */
extern OPAL_HIDDEN struct ompi_osc_peer *ompi_osc_deferred_lock;

/* `type` is 0 once the lock is given up. */
/* The note is a hint, and orders nothing. */
OPAL_INLINE void ompi_osc_note_lock(const struct ompi_osc_peer *peer, bool is_held)
{
    atomic_store_explicit(peer->lock_note, is_held ? peer->note : 0, memory_order_relaxed);
}

OPAL_INLINE void ompi_osc_set_lock_held(struct ompi_osc_peer *peer, int type)
{
    peer->lock_held = type;
    ompi_osc_note_lock(peer, type);
}

OPAL_INLINE void ompi_osc_open_view(struct ompi_osc_peer *peer, bool passive)
{
    if (OPAL_UNLIKELY(OPAL_OBSERVE(peer->busy)))
        return;
    OPAL_PUBLISH(peer->view.open_bytes, OPAL_OBSERVE(peer->view.mapped_bytes));
    if (peer->view.region.detaches)
        OPAL_PUBLISH(peer->view.region_open, true);
    OPAL_PUBLISH(peer->view.flush_gate, passive ? peer->flush_gate : OMPI_OSC_FLUSH_CLOSED);
}

OPAL_INLINE void ompi_osc_close_view(struct ompi_osc_peer *peer)
{
    OPAL_PUBLISH(peer->view.open_bytes, 0);
    if (peer->view.region.detaches)
        OPAL_PUBLISH(peer->view.region_open, false);
    OPAL_PUBLISH(peer->view.flush_gate, OMPI_OSC_FLUSH_CLOSED);
}
