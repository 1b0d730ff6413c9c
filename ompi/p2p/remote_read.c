/* Long messages over RDMA: the offer carries a key to the send buffer, and the receiver's card reads it. */
#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/transport/rdma.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A shorter message would not repay registering both buffers. */
#define SHORTEST_BYTES 262144

struct reading {
    struct opal_rdma_batch batch;
    struct ompi_transfer *receive;
    struct ompi_offer offer;
    void *key;
};

/* Memory is registered for writing too, and UCX prints an error where it cannot be. The kernel finds out by
 * an atomic OR with 0, which changes nothing. */
static bool is_writable(uint64_t address)
{
    uint32_t unused = 0;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address & ~UINT64_C(3),
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

struct opal_rdma_memory *ompi_remote_read_expose(struct opal_endpoint *to, uint64_t address, size_t bytes)
{
    if (!address || bytes < SHORTEST_BYTES || !opal_rdma_prefers_gets(to) || !is_writable(address))
        return NULL;
    struct opal_rdma_memory *memory = opal_malloc(sizeof *memory);
    if (opal_rdma_register(to->transport->rdma, to->vci, memory, (void *)address, bytes))
        return memory;
    free(memory);
    return NULL;
}

void ompi_remote_read_withdraw(struct opal_rdma_memory *memory)
{
    opal_rdma_deregister(memory);
    free(memory);
}

static void finish(struct opal_rdma_batch *batch)
{
    struct reading *reading = (struct reading *)batch;
    struct opal_endpoint *sender = reading->receive->endpoint;
    sender->transport->rdma->destroy_key(sender, reading->key);
    ompi_rendezvous_taken(reading->receive, &reading->offer);
    free(reading);
}

bool ompi_remote_read_start(struct ompi_transfer *receive, const struct ompi_offer *offer,
                            const void *packed_key, uint64_t address, size_t bytes)
{
    const struct opal_rdma *rdma = receive->endpoint->transport->rdma;
    void *key = address && !receive->kernel ? rdma->unpack_key(receive->endpoint, packed_key) : NULL;
    if (!key)
        return false;
    struct reading *reading = opal_malloc(sizeof *reading);
    /* The count starts at 1, since the get may complete before it returns. */
    *reading = (struct reading){{.pending = 1, .emptied = finish}, receive, *offer, key};
    rdma->get(&(struct opal_rdma_place){receive->endpoint, key, offer->address}, 0, (void *)address, bytes,
              &reading->batch);
    if (--reading->batch.pending == 0)
        finish(&reading->batch);
    return true;
}
