/* The UCX transport: active messages for anyone, and UCP's remote memory access for osc/ucx.
 *
 * Only what UCP's headers promise is assumed: operations and messages may pass each other, a put that
 * is complete locally may not have arrived, any call may finish later, and a failure ends the job.
 * Callers hold the guard. */
#pragma once

#include "opal/transport/transport.h"

/* Whether the kernel shows an RDMA card, which is known without loading UCX. */
bool opal_ucx_sees_a_card(void);

/* Loads and starts UCX, and writes what to publish. If `required`, failure ends the job. Otherwise UCX runs
 * only with a card that it can use. */
size_t opal_ucx_init(bool required, void *address, size_t capacity);
/* Once the addresses have been exchanged. One rank of the job reports a card that cannot be used. */
void opal_ucx_start_serving(void);
/* Collective over the job, whether or not this rank started UCX. */
void opal_ucx_finalize(void);

bool opal_ucx_has_rdma(void);
/* Whether `rank` and we both have. */
bool opal_ucx_has_rdma_to(int rank);
struct opal_endpoint *opal_ucx_open(int vci, int rank);
/* Keeps an idle connection to `rank`, whose loss ends the job. Both ends call it, for at most two ranks,
 * before they open any endpoint. */
void opal_ucx_watch(int rank);
/* Whether an endpoint is UCX's, and a get through it is RDMA to another node or stands in for that in a test.
 */
bool opal_ucx_reads_remotely(const struct opal_endpoint *endpoint);

/* Memory that peers may reach, and the packed key that lets them. */
struct opal_ucx_memory {
    void *address;
    size_t bytes;
    void *packed_key;
    size_t packed_bytes;
    void *handle;
};

/* Whether the limits allow that much more. */
bool opal_ucx_may_register(size_t bytes);
/* With a null address, UCX allocates memory that suits its transports. False if it cannot. */
bool opal_ucx_register(struct opal_ucx_memory *memory, void *address, size_t bytes);
void opal_ucx_deregister(struct opal_ucx_memory *memory);
bool opal_ucx_has_registered(const char *start, const char *end);

/* NULL if the key is unusable. */
void *opal_ucx_unpack_key(struct opal_endpoint *owner, const void *packed_key);
void opal_ucx_destroy_key(void *key);

/* Counts operations that are not complete locally. */
struct opal_ucx_batch {
    size_t pending;
    void (*emptied)(struct opal_ucx_batch *batch); /* optional; runs in progress */
    const struct opal_endpoint *peer;              /* to name if one fails */
};

struct opal_ucx_place {
    struct opal_endpoint *owner;
    void *key;
    uint64_t address;
};

void opal_ucx_put(const struct opal_ucx_place *to, uint64_t offset, const void *from, size_t bytes,
                  struct opal_ucx_batch *batch);
void opal_ucx_get(const struct opal_ucx_place *from, uint64_t offset, void *to, size_t bytes,
                  struct opal_ucx_batch *batch);
/* Complete once every earlier put to `owner` has arrived. Says nothing of active messages. */
void opal_ucx_flush(struct opal_endpoint *owner, struct opal_ucx_batch *batch);

enum opal_ucx_atomic { OPAL_UCX_ADD, OPAL_UCX_SWAP, OPAL_UCX_COMPARE_AND_SWAP };

/* On an aligned word of 4 or 8 bytes, which `*result` receives. Compare-and-swap compares with `*operand`
 * and stores what `*result` held. */
void opal_ucx_atomic(const struct opal_ucx_place *at, enum opal_ucx_atomic operation, const void *operand,
                     void *result, size_t bytes, struct opal_ucx_batch *batch);
