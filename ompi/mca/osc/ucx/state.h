/* The RDMA route: UCP operations on a peer's registered memory, and the remote keys that they need. */
#pragma once

#include "ompi/mca/osc/base/providers.h"
#include "opal/transport/ucx/ucx.h"

/* Window offsets of a target, and the key that reaches them, which is NULL if none does. */
struct osc_ucx_key {
    uint64_t low, high;
    void *key;
    bool registered; /* the target has a key, even if we cannot use it */
};

/* The operations that were issued between two flushes. A ticket counts the generations that are closed. */
struct osc_ucx_generation {
    struct opal_ucx_batch batch;
    struct osc_ucx_route *route;
    STAILQ_ENTRY(osc_ucx_generation) link;
};

struct osc_ucx_route {
    struct osc_route route;
    struct opal_ucx_place place; /* offset 0 of the window, with the key used last; no owner until used */
    struct osc_ucx_key latest;
    void *keys; /* a tree of struct osc_ucx_key */
    uint64_t keys_asked, keys_answered;
    struct osc_ucx_generation *open, *spare;
    STAILQ_HEAD(, osc_ucx_generation) closed;
    uint64_t generations_closed;
    bool has_unflushed_puts;
    bool by_card;
    uint64_t bytes_by_rma, bytes_by_atomics;
};

/* What a window has beside its routes. */
struct osc_ucx_state {
    void *exposed;                      /* a tree of our own registered regions */
    struct opal_ucx_memory *allocation; /* if UCX allocated the window */
    uint64_t revocations_due;
};

/* rma.c */
struct osc_route *osc_ucx_open_route(struct osc_peer *peer);

/* keys.c */
void osc_ucx_find_key(struct osc_ucx_route *route, uint64_t offset);

/* Makes `route->place` reach the window offsets `low` up to `high`, asking the target if need be. False if no
 * one key does; `route->latest` then holds `low` if the target exposes that. */
OPAL_INLINE bool osc_ucx_locate(struct osc_ucx_route *route, uint64_t low, uint64_t high)
{
    if (OPAL_UNLIKELY(low - route->latest.low >= route->latest.high - route->latest.low))
        osc_ucx_find_key(route, low);
    return high <= route->latest.high && route->latest.key;
}

/* Registers the region around a window offset, unless that is done. */
void osc_ucx_register(struct osc_module *module, uint64_t offset);
/* Returns once no origin holds a key to the region that starts at `base`. */
void osc_ucx_revoke(struct osc_module *module, const void *base);
void osc_ucx_drop_keys(struct osc_ucx_route *route);
void osc_ucx_withdraw_all(struct osc_ucx_state *state);
opal_am_handler osc_ucx_take_key_message;

/* atomics.c: an accumulate or compare-and-swap under acc_single_intrinsic. */
int osc_ucx_accumulate(struct osc_ucx_route *route, const struct ompi_rma *rma);
