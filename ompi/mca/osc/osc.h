/* The contract between a window and the component that serves it.
 *
 * Above the vtable, arguments, epochs and ranges have been checked, and MPI_PROC_NULL and empty transfers are
 * gone. Every call holds the lock of the window's VCI; create, free, attach and detach hold every lock.
 * Below it, a component promises that:
 *  - passive-target calls complete while the target computes outside MPI;
 *  - accumulates are atomic per element whatever their route, and keep their order from one origin;
 *  - the memory model is unified: completing an operation orders it before later loads;
 *  - neither readers nor writers starve for a lock;
 *  - if one rank cannot create its part, all fail. */
#pragma once

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/datatype.h"
#include "ompi/mca/osc/counter.h"
#include "ompi/mca/osc/lock_all_flag.h"

#define OMPI_OSC_ALL_RANKS (-1)
#define OMPI_OSC_ALL_ORDERINGS 15

enum ompi_osc_sharing { OMPI_OSC_SHARE_NEVER, OMPI_OSC_SHARE_AT_ONCE, OMPI_OSC_SHARE_WHEN_BUSY };

struct ompi_osc_hints {
    bool no_locks, same_size, same_disp_unit, same_op, noncontiguous, single_intrinsic;
    enum ompi_osc_sharing share_pages;
    unsigned ordering; /* a bit for each of rar, raw, war, waw */
    size_t granularity, alignment;
};

/* The fields up to `counters` are what the direct path reads without a lock (peer.h). */
struct ompi_osc_window {
    int direct_size;                      /* `size`, or 0 if every call must reach the vtable */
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
    void *module;  /* the component's own */
    MPI_Comm comm; /* private */
    uint64_t id;   /* the same on every rank, and never reused */
    int rank, size, flavor;
    void *base; /* the component sets it in the flavours that allocate */
    MPI_Aint bytes, disp_unit;
    struct ompi_osc_hints hints;
    const char *component, *name;
    struct opal_stack *made_at;
};

enum ompi_rma_action { OMPI_RMA_PUT, OMPI_RMA_GET, OMPI_RMA_ACCUMULATE, OMPI_RMA_COMPARE_AND_SWAP };

/* Any one-sided operation. Datatypes are only borrowed. */
struct ompi_rma {
    enum ompi_rma_action action;
    int rank;
    bool dense;                /* each buffer is one run of exactly `bytes` */
    bool notifies;             /* a notification follows it */
    bool may_delegate;         /* sparse rows or a long get, which only the next fence completes */
    struct ompi_buffer origin; /* all zeroes in a get, or with MPI_NO_OP */
    struct ompi_buffer result; /* all zeroes unless something is fetched */
    struct ompi_buffer target; /* its base is a byte offset into the window */
    size_t skip, bytes;        /* the packed bytes to move; only fetches with no origin skip any */
    uint64_t low, high;        /* the window offsets that `target` spans */
    MPI_Op op;
    const void *compare;
    MPI_Request request; /* NULL, or the component completes it if it returns success */
};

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
    void (*sync)(struct ompi_osc_window *window);

    /* Collective. `error` is this rank's failure so far; if any has one, the counters stay as they are. */
    int (*set_counters)(struct ompi_osc_window *window, int count, int error);
    /* Adds to a counter of `rank` once our operations on it so far are complete there, with no further call
     * of ours. With `follows_operation`, it does so only if the latest of those was in range. */
    int (*notify)(struct ompi_osc_window *window, int rank, int index, bool follows_operation);
    /* Reads one of our own counters, after waiting until it has reached `at_least`; or reads and resets it.
     */
    int64_t (*read_counter)(struct ompi_osc_window *window, int index, int64_t at_least, bool reset);

    int (*attach)(struct ompi_osc_window *window, void *base, size_t bytes);
    int (*detach)(struct ompi_osc_window *window, const void *base);
    void (*describe)(struct ompi_osc_window *window, MPI_Info info); /* adds the component's own keys */
    void (*free)(struct ompi_osc_window *window);                    /* collective */
};

struct ompi_osc_component {
    const char *name;
    /* How well it suits the window, or -1 if it cannot serve it; `*reason` says why. The least answer among
     * the ranks counts. */
    int (*priority)(const struct ompi_osc_window *window, const char **reason);
    void (*init)(void); /* optional; before the transports start */
    /* Collective: sets `osc`, `module` and `peers`. `error` is this rank's failure so far. */
    int (*create)(struct ompi_osc_window *window, int error);
};
