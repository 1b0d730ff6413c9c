/* Remote memory access: the optional part of a transport, reached through `endpoint->transport->rdma`.
 *
 * Callers assume little, so that any network fits. Operations and messages may pass each other. A put that is
 * complete locally may not have arrived. Any operation may complete at once or in a later poll, none waits or
 * is refused for lack of room, and a failure ends the job. Atomics are not atomic against the CPU. Local
 * buffers need no registration, and remote memory is named by its virtual address: a network that wants
 * offsets puts its base in the key. A registration, and any key to it, serves one VCI, whose lock callers
 * hold. */
#pragma once

#include "opal/transport/transport.h"

/* Memory that peers may reach, and the packed key that lets them. Zeroes are not registered. */
struct opal_rdma_memory {
    const struct opal_rdma *rdma;
    int vci;
    void *address;
    size_t bytes;
    void *handle;
    void *packed_key;
    size_t packed_bytes;
};

/* Counts operations to one peer that are not complete locally. */
struct opal_rdma_batch {
    size_t pending;
    void (*emptied)(struct opal_rdma_batch *batch); /* optional; runs in progress */
    struct opal_endpoint *peer;                     /* the transport sets it */
};

struct opal_rdma_place {
    struct opal_endpoint *owner;
    void *key;
    uint64_t address;
};

enum opal_rdma_atomic { OPAL_RDMA_ADD, OPAL_RDMA_SWAP, OPAL_RDMA_COMPARE_AND_SWAP };

struct opal_rdma {
    /* Whether registering makes every page resident. */
    bool (*pins_pages)(void);
    /* Whether the network's limits allow that much more. */
    bool (*may_register)(size_t bytes);
    /* Sets `handle`. If `address` is null, it allocates memory that suits the network, or fails. */
    bool (*register_memory)(struct opal_rdma_memory *memory);
    /* Sets `packed_key` and `packed_bytes`, which last as long as the registration. */
    void (*pack_key)(struct opal_rdma_memory *memory);
    void (*deregister_memory)(struct opal_rdma_memory *memory);

    /* NULL if the key is unusable. */
    void *(*unpack_key)(struct opal_endpoint *owner, const void *packed_key);
    void (*destroy_key)(struct opal_endpoint *owner, void *key);

    /* Each of these adds one to the batch's count, unless it completes at once. */
    void (*put)(const struct opal_rdma_place *to, uint64_t offset, const void *from, size_t bytes,
                struct opal_rdma_batch *batch);
    void (*get)(const struct opal_rdma_place *from, uint64_t offset, void *to, size_t bytes,
                struct opal_rdma_batch *batch);
    /* Optional. On an aligned word of 4 or 8 bytes, which `*result` receives. Compare-and-swap compares with
     * `*operand` and stores what `*result` held. */
    void (*atomic)(const struct opal_rdma_place *at, enum opal_rdma_atomic operation, const void *operand,
                   void *result, size_t bytes, struct opal_rdma_batch *batch);
    /* Complete once every earlier put to `owner` has arrived. It says nothing of messages. */
    void (*flush)(struct opal_endpoint *owner, struct opal_rdma_batch *batch);

    /* Whether the peer's card, and not its CPU, serves the operations. Both ends give the same answer. */
    bool (*uses_card)(const struct opal_endpoint *peer);
    /* Whether a flush may complete while the puts are still crossing the peer's bus. A get that is issued
     * after them then waits for them. */
    bool (*acknowledges_early)(const struct opal_endpoint *peer);
    /* Whether a get beats messages for long data. Both ends give the same answer. */
    bool (*prefers_gets)(const struct opal_endpoint *peer);
};

static inline bool opal_rdma_prefers_gets(const struct opal_endpoint *peer)
{
    return peer->transport->rdma && peer->transport->rdma->prefers_gets(peer);
}

/* Whether the machine and the network have room for that much more. */
bool opal_rdma_may_register(const struct opal_rdma *rdma, size_t bytes);
/* Registers, or with a null address allocates, and packs the key. `*memory` stays where it is meanwhile. */
bool opal_rdma_register(const struct opal_rdma *rdma, int vci, struct opal_rdma_memory *memory, void *address,
                        size_t bytes);
/* Does nothing if it is not registered. */
void opal_rdma_deregister(struct opal_rdma_memory *memory);
/* For a network that is stopping: releases what windows that were never freed still hold. */
void opal_rdma_deregister_all(void);
/* Whether any VCI has registered some of these addresses. Any lock will do. */
bool opal_rdma_has_registered(const char *start, const char *end);
