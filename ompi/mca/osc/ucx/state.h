/* What osc/ucx adds to a base module: remote keys, and the UCP operations that are on their way. */
#pragma once

#include "ompi/mca/osc/base/channel.h"
#include "opal/transport/ucx/ucx.h"

/* Addresses of a target, and the key that reaches them, which is NULL if it could not register them. */
struct osc_ucx_key {
    uint64_t low, high;
    void *key;
};

/* Made on first use. */
struct osc_ucx_peer {
    struct osc_channel *channel;
    struct opal_ucx_batch batch;
    struct opal_ucx_place window; /* once its key is known, unless the window is dynamic */
    struct osc_ucx_key latest;    /* a copy of the key used last */
    void *keys;                   /* a tree of struct osc_ucx_key */
    uint64_t keys_asked, keys_answered;
    bool has_unflushed_puts;
    bool listed;
    struct osc_ucx_peer *next_active;
};

struct osc_ucx_state {
    struct osc_ucx_peer **peers;
    struct osc_ucx_peer *active; /* those used since the last flush of all */
    size_t flushing_threads;
    void *exposed;                      /* a tree of our own registered regions */
    struct opal_ucx_memory *allocation; /* if UCX allocated the window */
    uint64_t revocations_due;
    uint64_t bytes_by_rma, bytes_by_atomics;
};

OPAL_INLINE struct osc_ucx_state *osc_ucx_state_of(const struct ompi_osc_window *window)
{
    return ((struct osc_module *)window->module)->component_state;
}

/* rma.c */
struct osc_ucx_peer *osc_ucx_peer_of(struct osc_module *module, int rank);
int osc_ucx_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma);
bool osc_ucx_transfer_plain(struct ompi_osc_window *window, const struct ompi_plain_rma *rma);
int osc_ucx_flush(struct ompi_osc_window *window, int rank, bool only_locally);
/* Waits for the UCP operations on `rank`, which may be OMPI_OSC_ALL_RANKS, but not for messages. */
void osc_ucx_complete(struct ompi_osc_window *window, int rank, bool only_locally);

/* keys.c: finds the key for the target's window offsets `low` up to `high`, asking the target if need
 * be. False if no one key covers them. `place->address` is left at offset 0. */
bool osc_ucx_locate(struct osc_module *module, struct osc_ucx_peer *peer, uint64_t low, uint64_t high,
                    struct opal_ucx_place *place);
/* Returns once no origin holds a key to the region that starts at `base`. */
void osc_ucx_revoke(struct osc_module *module, const void *base);
void osc_ucx_drop_keys(struct osc_ucx_state *state, int size);
opal_am_handler osc_ucx_take_key_message;

/* atomics.c: an accumulate or compare-and-swap under acc_single_intrinsic. */
int osc_ucx_accumulate(struct ompi_osc_window *window, const struct ompi_rma *rma);
