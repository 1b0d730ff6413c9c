/* The RDMA route, for any network: operations on a peer's registered memory (opal/transport/rdma.h), the
 * remote keys that they need, and the tickets of their flushes. The lock of the window's VCI covers it. */
#pragma once

#include "ompi/mca/osc/base/providers.h"
#include "opal/transport/network.h"

/* Window offsets of a target, and the key that reaches them, which is NULL if none does. */
struct osc_rdma_key {
    uint64_t low, high;
    void *key;
    struct opal_endpoint *owner;
    bool registered; /* the target has a key, even if we cannot use it */
};

/* The operations that were issued between two flushes. A ticket counts the generations that are closed. */
struct osc_rdma_generation {
    struct opal_rdma_batch batch;
    struct osc_rdma_route *route;
    STAILQ_ENTRY(osc_rdma_generation) link;
};

struct osc_rdma_route {
    struct osc_route route;
    const struct opal_rdma *rdma; /* set together with the owner of `place` */
    struct opal_rdma_place place; /* offset 0 of the window, with the key used last; no owner until used */
    struct osc_rdma_key latest;
    void *keys; /* a tree of struct osc_rdma_key */
    uint64_t keys_asked, keys_answered;
    struct osc_rdma_generation *open, *spare;
    STAILQ_HEAD(, osc_rdma_generation) closed;
    uint64_t generations_closed;
    bool has_unflushed_puts;
    bool needs_read_back;
    bool had_run;     /* of short operations, since the peer was last idle */
    size_t runs_from; /* as in struct opal_transport */
    char read_back;   /* where a flush drops the byte that it reads */
    uint64_t bytes_by_rma, bytes_by_atomics;
};

/* What a window has beside its routes. */
struct osc_rdma_state {
    void *exposed;                       /* a tree of our own registered regions */
    struct opal_rdma_memory *allocation; /* if the network allocated the window */
    uint64_t revocations_due;
};

/* route.c */
struct osc_route *osc_rdma_open_route(struct osc_peer *peer);

/* Adds to the info keys NETWORK_rma and NETWORK_atomics. */
void osc_rdma_describe_bytes(MPI_Info info, uint64_t by_rma, uint64_t by_atomics);

/* keys.c */
/* Gives `place` its owner, unless that is done. */
struct opal_endpoint *osc_rdma_connect(struct osc_rdma_route *route);
void osc_rdma_find_key(struct osc_rdma_route *route, uint64_t offset);

/* Makes `route->place` reach the window offsets `low` up to `high`, asking the target if need be. False if no
 * one key does; `route->latest` then holds `low` if the target exposes that. */
OPAL_INLINE bool osc_rdma_locate(struct osc_rdma_route *route, uint64_t low, uint64_t high)
{
    if (OPAL_UNLIKELY(low - route->latest.low >= route->latest.high - route->latest.low))
        osc_rdma_find_key(route, low);
    return high <= route->latest.high && route->latest.key;
}

/* Registers the region around a window offset, unless that is done. */
void osc_rdma_register(struct osc_module *module, uint64_t offset);
/* Returns once no origin holds a key to the region that starts at `base`. */
void osc_rdma_revoke(struct osc_module *module, const void *base);
void osc_rdma_drop_keys(struct osc_rdma_route *route);
void osc_rdma_withdraw_all(struct osc_rdma_state *state);
opal_am_handler osc_rdma_take_key_message;

/* atomics.c: an accumulate or compare-and-swap under acc_single_intrinsic. */
int osc_rdma_accumulate(struct osc_rdma_route *route, const struct ompi_rma *rma);
