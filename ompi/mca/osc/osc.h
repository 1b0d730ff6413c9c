/* The contract between a window and the component that serves it.
 *
 * Above the vtable, arguments, epochs and ranges have been checked, and MPI_PROC_NULL and empty
 * transfers are gone. Every call holds the guard. Below it, a component promises that:
 *  - passive-target calls complete while the target computes outside MPI;
 *  - accumulates are atomic per element whatever their route, and keep their order from one origin;
 *  - the memory model is unified: completing an operation orders it before later loads;
 *  - neither readers nor writers starve for a lock;
 *  - if one rank cannot create its part, all fail.
 * A layer is a vtable that wraps another. It sets `direct_size` to 0, and then sees every call. */
#pragma once

#include "ompi/communicator/communicator.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/counter.h"
#include "ompi/mca/osc/lock_word.h"
#include "ompi/mca/osc/stripes.h"
#include "opal/base/stack.h"

#define OMPI_OSC_ALL_RANKS (-1)
#define OMPI_OSC_ALL_ORDERINGS 15

/* The part of a dynamic window's view that changes: the mapped region used last. It holds while
 * `*detaches` equals `detaches_seen`. A sequence lock: `version` is odd while the rest changes. */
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

/* The direct view of a peer: its window bytes from `first` to `first + mapped_bytes` lie at `base`.
 * A route fills it in. The epoch machine opens and closes it, and readers hold no guard. */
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
    bool listed;          /* is among those whose views close when a fence or lock_all epoch ends */
    struct ompi_osc_peer *next_listed;
};

/* One rank of a window, as this one sees it. */
struct ompi_osc_peer {
    struct ompi_osc_view view;
    osc_lock_word *lock_word; /* if we may take its lock ourselves */
    ompi_osc_counter *counters;
    uint64_t size;
    int rank;
    _Atomic int mapped_counters; /* how many lie at `counters`: all or none */
    struct ompi_osc_access access;
    uint8_t lock_held;  /* the type really held, so 0 under MPI_MODE_NOCHECK */
    uint8_t flush_gate; /* what the view's opens to in a passive epoch */
    bool mapped_late;  /* its pages moved after the window was made, so the program gets no pointer to them */
    _Atomic bool busy; /* set by the component while a flush needs more than a fence */
};

/* Stands for every far peer that has not been used. Its view is closed, and nobody writes to it. */
extern OPAL_HIDDEN struct ompi_osc_peer ompi_osc_stranger;

struct ompi_osc_extent {
    uint64_t size, disp_unit;
};

enum ompi_osc_sharing { OMPI_OSC_SHARE_NEVER, OMPI_OSC_SHARE_AT_ONCE, OMPI_OSC_SHARE_WHEN_BUSY };
/* The info key oriel_unmoved_because, of pages that might have moved otherwise. */
#define OMPI_OSC_NOT_ASKED_TO_SHARE "oriel_share_pages is false"

struct ompi_osc_hints {
    bool no_locks, same_size, same_disp_unit, same_op, noncontiguous, single_intrinsic;
    enum ompi_osc_sharing share_pages;
    unsigned ordering; /* a bit for each of rar, raw, war, waw */
    size_t granularity, alignment;
};

/* While `*allowed` is set, a rank holds every shared lock by setting `*own` (base/lock_all.c). */
struct ompi_osc_lock_all {
    _Atomic bool *own;
    const _Atomic bool *allowed;
    bool spans_nodes; /* so no rank can make the others pass a fence, and each passes its own */
    bool counted;     /* it holds them one by one instead */
};

struct ompi_osc_counters {
    ompi_osc_counter *own;
    int count;
    int *counts; /* by rank; NULL if every rank has `count` */
};

struct ompi_osc_window {
    int direct_size;                      /* `size`, or 0 if the direct path is off */
    _Atomic int busy_peers;               /* how many are `busy` */
    struct ompi_osc_peer *_Atomic *peers; /* room for `size` of them, from whoever makes the window */
    _Atomic int locks;                    /* single targets that are locked, or are being locked */
    struct ompi_osc_lock_all lock_all;
    struct ompi_osc_counters counters;
    bool gets_messages; /* some peer needs this rank's help to reach its memory or its lock */
    bool gave_pointers; /* the program may load and store in other ranks' parts */
    bool threaded;      /* MPI_THREAD_MULTIPLE */
    bool internal;      /* the library's own, which must be made whatever the `osc` parameter says */
    const struct ompi_osc *osc;
    void *check, *monitoring; /* the layers' own */
    void *module;             /* the component's own */
    MPI_Comm comm;            /* private */
    uint64_t id;              /* the same on every rank, and never reused */
    int rank, size;
    int flavor;
    void *base; /* the component sets it in the flavours that allocate */
    MPI_Aint bytes, disp_unit;
    struct ompi_osc_hints hints;
    const char *component;
    const char *name;
    struct opal_stack *made_at;
};

OPAL_INLINE const char *ompi_osc_label(const struct ompi_osc_window *window)
{
    return ompi_window_label(window->name, *window->name ? "" : opal_stack_location(window->made_at));
}

/* May be the stranger. */
OPAL_INLINE struct ompi_osc_peer *ompi_osc_peek(const struct ompi_osc_window *window, int rank)
{
    return OPAL_OBSERVE(window->peers[(unsigned)rank]);
}

struct ompi_osc_peer *ompi_osc_meet(struct ompi_osc_window *window, int rank);

OPAL_INLINE struct ompi_osc_peer *ompi_osc_peer_of(struct ompi_osc_window *window, int rank)
{
    struct ompi_osc_peer *peer = ompi_osc_peek(window, rank);
    return OPAL_LIKELY(peer != &ompi_osc_stranger) ? peer : ompi_osc_meet(window, rank);
}

/* Meets nobody. */
struct ompi_osc_extent ompi_osc_extent_of(const struct ompi_osc_window *window, int rank);

OPAL_INLINE int ompi_osc_counters_of(const struct ompi_osc_window *window, int rank)
{
    return window->counters.counts ? window->counters.counts[rank] : window->counters.count;
}

/* These two need no guard. */
void ompi_osc_wake_counter(const struct ompi_osc_peer *owner, ompi_osc_counter *counter);

OPAL_INLINE void ompi_osc_notify_mapped(const struct ompi_osc_peer *owner, int index)
{
    if (ompi_osc_counter_add(&owner->counters[index]))
        ompi_osc_wake_counter(owner, &owner->counters[index]);
}

/* Wakes those who have forbidden flags and wait for ours. Needs no guard. */
void ompi_osc_flag_fell_late(const struct ompi_osc_window *window);

/* Between a change of our flag and a look at whether flags are allowed. */
OPAL_INLINE void ompi_osc_flag_fence(const struct ompi_osc_window *window)
{
    if (OPAL_UNLIKELY(window->lock_all.spans_nodes))
        opal_full_fence();
    atomic_signal_fence(memory_order_seq_cst); /* pairs with opal_node_fence */
}

OPAL_INLINE void ompi_osc_lower_flag(const struct ompi_osc_window *window)
{
    if (!OPAL_OBSERVE(*window->lock_all.own))
        return;
    OPAL_PUBLISH(*window->lock_all.own, false);
    ompi_osc_flag_fence(window);
    if (OPAL_UNLIKELY(!OPAL_OBSERVE(*window->lock_all.allowed)))
        ompi_osc_flag_fell_late(window);
}

/* The holder's side of the protocol in base/lock_all.c. */
OPAL_INLINE bool ompi_osc_raise_flag(const struct ompi_osc_window *window)
{
    if (!OPAL_OBSERVE(*window->lock_all.allowed))
        return false;
    OPAL_PUBLISH(*window->lock_all.own, true);
    ompi_osc_flag_fence(window);
    if (OPAL_LIKELY(OPAL_OBSERVE(*window->lock_all.allowed)))
        return true;
    ompi_osc_lower_flag(window);
    return false;
}

/* Not NULL while a lock has been promised but not acquired: the component must see the next one. */
extern OPAL_HIDDEN struct ompi_osc_peer *ompi_osc_deferred_lock;

OPAL_INLINE void ompi_osc_open_view(struct ompi_osc_peer *peer, bool passive)
{
    if (OPAL_UNLIKELY(OPAL_OBSERVE(peer->busy)))
        return;
    OPAL_PUBLISH(peer->view.open_bytes, OPAL_OBSERVE(peer->view.mapped_bytes));
    OPAL_PUBLISH(peer->view.region_open, peer->view.region.detaches != NULL);
    OPAL_PUBLISH(peer->view.flush_gate, passive ? peer->flush_gate : OMPI_OSC_FLUSH_CLOSED);
}

OPAL_INLINE void ompi_osc_close_view(struct ompi_osc_peer *peer)
{
    OPAL_PUBLISH(peer->view.open_bytes, 0);
    OPAL_PUBLISH(peer->view.region_open, false);
    OPAL_PUBLISH(peer->view.flush_gate, OMPI_OSC_FLUSH_CLOSED);
}

/* Any one-sided operation. Datatypes are only borrowed. */
struct ompi_rma {
    enum ompi_rma_action action;
    int rank;
    bool dense;                /* each buffer is one run of exactly `bytes` */
    bool notifies;             /* a notification follows it */
    struct ompi_buffer origin; /* all zeroes in a get, or with MPI_NO_OP */
    struct ompi_buffer result; /* all zeroes unless something is fetched */
    struct ompi_buffer target; /* its base is a byte offset into the window */
    size_t skip, bytes;        /* the packed bytes to move; only fetches with no origin skip any */
    uint64_t low, high;        /* the window offsets that `target` spans */
    MPI_Op op;
    const void *compare;
    MPI_Request request; /* NULL, or the component completes it if it returns success */
};

/* What a dense operation is at its target. */
OPAL_INLINE struct ompi_osc_run ompi_osc_run_of(const struct ompi_rma *rma)
{
    return (struct ompi_osc_run){.action = rma->action,
                                 .kind = rma->target.type->kind,
                                 .op = rma->op,
                                 .offset = rma->low,
                                 .bytes = rma->bytes,
                                 .origin = rma->origin.base,
                                 .compare = rma->compare,
                                 .result = rma->result.base};
}

/* The offsets spanned by `count` (not 0) elements at `offset`. False if they start below 0 or overflow. */
OPAL_INLINE bool ompi_osc_span(int64_t offset, uint64_t count, int64_t extent, int64_t true_lb,
                               int64_t true_ub, uint64_t *low, uint64_t *high)
{
    int64_t last, from, to;
    if (__builtin_mul_overflow(count - 1, extent, &last) || __builtin_add_overflow(offset, true_lb, &from) ||
        __builtin_add_overflow(offset, true_ub, &to) ||
        __builtin_add_overflow(from, OPAL_MIN(last, 0), &from) ||
        __builtin_add_overflow(to, OPAL_MAX(last, 0), &to))
        return false;
    *low = from;
    *high = to;
    return from >= 0;
}

/* Ranks of the window. */
struct ompi_osc_ranks {
    int *ranks;
    int count, capacity;
};

struct ompi_osc {
    int (*transfer)(struct ompi_osc_window *window, const struct ompi_rma *rma);

    int (*fence)(struct ompi_osc_window *window, int assertions);
    int (*post)(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions);
    int (*start)(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions);
    int (*complete)(struct ompi_osc_window *window, struct ompi_osc_ranks targets);
    /* Whether every origin has completed; with `block`, waits until they have. */
    bool (*wait)(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block);

    /* `rank` may be OMPI_OSC_ALL_RANKS. */
    int (*lock)(struct ompi_osc_window *window, int rank, int type, int assertions);
    int (*unlock)(struct ompi_osc_window *window, int rank);
    int (*flush)(struct ompi_osc_window *window, int rank, bool only_locally);
    /* These two are optional, and for layers. The second is told of an operation outside any epoch. */
    void (*sync)(struct ompi_osc_window *window);
    void (*refused)(struct ompi_osc_window *window);

    /* Collective. `error` is this rank's failure so far; if any has one, the counters stay as they are. */
    int (*set_counters)(struct ompi_osc_window *window, int count, int error);
    /* Adds to a counter of `rank` once our operations on it so far are complete there, with no further call
     * of ours; but not if it `follows_operation` and the target refuses that one. */
    int (*notify)(struct ompi_osc_window *window, int rank, int index, bool follows_operation);
    /* One of our own: either waits until it has reached `at_least`, or resets it. */
    int64_t (*read_counter)(struct ompi_osc_window *window, int index, int64_t at_least, bool reset);

    int (*attach)(struct ompi_osc_window *window, void *base, size_t bytes);
    int (*detach)(struct ompi_osc_window *window, const void *base);
    /* Adds the component's own keys. */
    void (*describe)(struct ompi_osc_window *window, MPI_Info info);
    /* Collective. */
    void (*free)(struct ompi_osc_window *window);
};

struct ompi_osc_component {
    const char *name;
    /* How much it wants the window; negative if it cannot serve it. The least of the ranks' counts. */
    int (*priority)(const struct ompi_osc_window *window);
    void (*init)(void); /* before the transports start */
    /* Collective: sets `osc`, `module` and `peers`. `error` is this rank's failure so far. */
    int (*create)(struct ompi_osc_window *window, int error);
};

/* Set once a Fortran program has put a scalar, which may be a temporary that is gone after the call. */
extern OPAL_HIDDEN bool ompi_osc_copies_short_puts;

/* Before the transports start, and after. */
void ompi_osc_init(void);
void ompi_osc_start(bool threaded);
/* Collective, while messages still work: before the job's last barrier, and after it. */
void ompi_osc_stop(void);
void ompi_osc_drain(void);
/* Tells a status query of a lock or a reply that this rank awaits, if there is one. */
void ompi_osc_explain(FILE *text);
/* Tells the checker, if it is on, that the present call is not portable. */
void ompi_osc_mention(const char *deed, const char *advice);
/* The time that it takes to move that much of a window's own memory into shared pages, and back. */
uint64_t ompi_osc_price_of_moving_ns(uint64_t bytes);
/* Frees the address space that shows what peers have detached from dynamic windows. */
void ompi_osc_unmap_detached(void);
/* The job is about to end with an error. */
void ompi_osc_abort(void);

/* Collective. Picks a component by priority and by the `osc` parameter, and has it create the window. */
int ompi_osc_create_bare(struct ompi_osc_window *window, int error);
/* The same, and then wraps it in the layers that are on. */
int ompi_osc_create(struct ompi_osc_window *window, int error);
