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
#include "ompi/mca/osc/lock_word.h"
#include "ompi/op/op.h"
#include "opal/wait/spinlock.h"

#define OMPI_OSC_ALL_RANKS (-1)

/* An element is accumulated under the lock of the block that holds its first byte. */
#define OMPI_OSC_STRIPES 16
#define OMPI_OSC_BLOCK_BYTES (UINT64_C(64) << 10)
struct ompi_osc_stripe {
    _Alignas(OPAL_CACHE_LINE) opal_spinlock lock;
};

OPAL_INLINE opal_spinlock *ompi_osc_lock_of(struct ompi_osc_stripe *stripes, uint64_t offset)
{
    return &stripes[offset / OMPI_OSC_BLOCK_BYTES % OMPI_OSC_STRIPES].lock;
}

#define OMPI_OSC_ALL_STRIPES ((1U << OMPI_OSC_STRIPES) - 1)

/* The stripes of the blocks from `low` up to `high`, as a mask. */
OPAL_INLINE unsigned ompi_osc_stripes_between(uint64_t low, uint64_t high)
{
    unsigned mask = 0;
    for (uint64_t block = low / OMPI_OSC_BLOCK_BYTES;
         block <= (high - 1) / OMPI_OSC_BLOCK_BYTES && mask != OMPI_OSC_ALL_STRIPES; block++)
        mask |= 1U << block % OMPI_OSC_STRIPES;
    return mask;
}

/* Always in the same order, so it cannot deadlock. */
OPAL_INLINE void ompi_osc_lock_stripes(struct ompi_osc_stripe *stripes, unsigned mask)
{
    for (; mask; mask &= mask - 1)
        opal_spin_lock(&stripes[__builtin_ctz(mask)].lock);
}

OPAL_INLINE void ompi_osc_unlock_stripes(struct ompi_osc_stripe *stripes, unsigned mask)
{
    for (; mask; mask &= mask - 1)
        opal_spin_unlock(&stripes[__builtin_ctz(mask)].lock);
}

/* One rank of a window, as its origins see it. The component fills in the direct view: window bytes
 * from `first` to `first + mapped_bytes` lie at `base`. The epoch machine opens and closes it. */
struct ompi_osc_target {
    _Atomic uint64_t open_bytes; /* `mapped_bytes` while loads and stores may go ahead, else 0 */
    _Atomic uint64_t open_words; /* likewise `mapped_words` */
    uint64_t disp_unit;
    uint64_t first;
    char *base;
    struct ompi_osc_stripe *stripes;
    uint64_t mapped_bytes;
    uint64_t mapped_words;    /* 8 bytes are mapped at each displacement below this */
    osc_lock_word *lock_word; /* if origins may take the lock themselves */
    uint64_t size;
    bool has_regions;
    bool unmapped;            /* has neither mapped bytes nor regions that may be mapped */
    _Atomic bool region_open; /* the same gate, for a dynamic window's region */
    _Atomic bool queued;      /* set by the component while a flush needs more than a fence */
    _Atomic uint8_t lock;     /* the type given to MPI_Win_lock, or 0 */
    uint8_t lock_held;        /* the type really held, so 0 under MPI_MODE_NOCHECK */
    bool started;             /* is in the group given to MPI_Win_start */
    bool opened_lazily;
    uint8_t lock_granted;     /* the type of our own lock that this rank holds by message, or 0 */
    uint8_t posts, completes; /* ours to this rank, wrapping; only status queries read them */
};

/* The direct view of a dynamic window's target: the mapped region used last. It holds while
 * `*detaches` equals `detaches_seen`. A sequence lock: `version` is odd while the rest changes. */
struct ompi_osc_region {
    _Atomic uint64_t version, first, bytes, detaches_seen;
    char *_Atomic base;
    const _Atomic uint64_t *detaches;
};

struct ompi_osc_hints {
    bool no_locks, same_size, same_disp_unit, same_op, noncontiguous, share_pages, single_intrinsic;
    unsigned ordering; /* a bit for each of rar, raw, war, waw */
    size_t granularity, alignment;
};

struct ompi_osc_window {
    int direct_size;       /* `size`, or 0 if the direct paths are off */
    _Atomic int unsettled; /* how many targets are `queued` */
    struct ompi_osc_target *targets;
    struct ompi_osc_region *regions; /* one for each target of a dynamic window */
    const struct ompi_osc *osc;
    void *check, *monitoring; /* the layers' own */
    void *module;             /* the component's own */
    MPI_Comm comm;            /* private */
    int rank, size;
    int flavor;
    bool threaded; /* MPI_THREAD_MULTIPLE */
    void *base;    /* the component sets it in the flavours that allocate */
    MPI_Aint bytes, disp_unit;
    struct ompi_osc_hints hints;
    const char *component;
    const char *name;
    char label[MPI_MAX_OBJECT_NAME + 16]; /* for messages: `window`, or `window "name"` */
};

/* Not NULL while a lock has been promised but not acquired: the component must see the next one. */
extern OPAL_HIDDEN struct osc_channel *ompi_osc_deferred_lock;

OPAL_INLINE void ompi_osc_open_view(struct ompi_osc_target *target)
{
    if (OPAL_UNLIKELY(OPAL_OBSERVE(target->queued)))
        return;
    OPAL_PUBLISH(target->open_words, target->mapped_words);
    OPAL_PUBLISH(target->open_bytes, target->mapped_bytes);
    OPAL_PUBLISH(target->region_open, target->has_regions);
}

OPAL_INLINE void ompi_osc_close_view(struct ompi_osc_target *target)
{
    OPAL_PUBLISH(target->open_words, 0);
    OPAL_PUBLISH(target->open_bytes, 0);
    OPAL_PUBLISH(target->region_open, false);
}

enum ompi_rma_action { OMPI_RMA_PUT, OMPI_RMA_GET, OMPI_RMA_ACCUMULATE, OMPI_RMA_COMPARE_AND_SWAP };

/* Any one-sided operation. Datatypes are only borrowed. */
struct ompi_rma {
    enum ompi_rma_action action;
    int rank;
    struct ompi_buffer origin; /* has no type in a get, or with MPI_NO_OP */
    struct ompi_buffer result; /* has no type unless something is fetched */
    struct ompi_buffer target; /* its base is a byte offset into the window */
    size_t skip, bytes;        /* the packed bytes to move; only fetches with no origin skip any */
    uint64_t low, high;        /* the window offsets that `target` spans */
    MPI_Op op;
    const void *compare;
    MPI_Request request; /* NULL, or the component completes it if it returns success */
};

/* The commonest operations, which need no datatype: contiguous on all sides, and with no request. */
struct ompi_plain_rma {
    uint64_t offset;
    size_t bytes;
    const void *origin, *compare; /* NULL where the operation has none */
    void *result;
    int rank;
    uint8_t action;   /* enum ompi_rma_action */
    uint8_t op, kind; /* enum ompi_op_index and enum ompi_kind of an accumulate; else 0 */
};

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
    int count;
};

struct ompi_osc {
    int (*transfer)(struct ompi_osc_window *window, const struct ompi_rma *rma);
    /* A shortcut for targets with no direct view. In a dynamic window, only near ones, whose regions the
     * component checks. It may decline, having done nothing. */
    bool (*transfer_plain)(struct ompi_osc_window *window, const struct ompi_plain_rma *rma);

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

    int (*attach)(struct ompi_osc_window *window, void *base, size_t bytes);
    int (*detach)(struct ompi_osc_window *window, const void *base);
    /* Adds the component's own keys. */
    void (*describe)(struct ompi_osc_window *window, MPI_Info info);
    /* Collective. */
    void (*free)(struct ompi_osc_window *window);
};

struct ompi_osc_component {
    const char *name;
    /* How much it wants the window; negative if it cannot serve it. The same on every rank. */
    int (*priority)(const struct ompi_osc_window *window);
    /* Collective: sets `osc`, `module` and `targets`. `error` is this rank's failure so far. */
    int (*create)(struct ompi_osc_window *window, int error);
};

/* Before the transports start, and after. */
void ompi_osc_init(void);
void ompi_osc_start(bool threaded);
/* Collective, while messages still work; and once no more can arrive. */
void ompi_osc_stop(void);
void ompi_osc_finalize(void);
/* Tells a status query of a lock or a reply that this rank awaits, if there is one. */
void ompi_osc_explain(FILE *text);
/* The job is about to end with an error. */
void ompi_osc_abort(void);

/* Picks a component by priority and by the `osc` parameter, and has it create the window. */
int ompi_osc_create_bare(struct ompi_osc_window *window, int error);
/* The same, and then wraps it in the layers that are on. */
int ompi_osc_create(struct ompi_osc_window *window, int error);
