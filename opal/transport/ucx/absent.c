/* What the transport layer asks of UCX, in a build without it. */
#include "opal/base/fatal.h"
#include "opal/transport/ucx/ucx.h"

static _Noreturn void refuse(void)
{
    opal_fatal("this build of Oriel was configured --without-ucx");
}

bool opal_ucx_sees_a_card(void)
{
    return false;
}

size_t opal_ucx_init(bool required, void *address, size_t capacity)
{
    (void)address, (void)capacity;
    if (required)
        refuse();
    return 0;
}

void opal_ucx_start_serving(void)
{
    refuse();
}

void opal_ucx_finalize(void)
{
}

bool opal_ucx_has_rdma(void)
{
    return false;
}

bool opal_ucx_has_rdma_to(int rank)
{
    (void)rank;
    return false;
}

bool opal_ucx_reads_remotely(const struct opal_endpoint *endpoint)
{
    (void)endpoint;
    return false;
}

struct opal_endpoint *opal_ucx_open(int vci, int rank)
{
    (void)vci;
    (void)rank;
    refuse();
}

bool opal_ucx_register(struct opal_ucx_memory *memory, void *address, size_t bytes)
{
    (void)memory, (void)address, (void)bytes;
    return false;
}

void opal_ucx_deregister(struct opal_ucx_memory *memory)
{
    (void)memory;
    refuse();
}

void *opal_ucx_unpack_key(struct opal_endpoint *owner, const void *packed_key)
{
    (void)owner, (void)packed_key;
    return NULL;
}

void opal_ucx_destroy_key(void *key)
{
    (void)key;
    refuse();
}

void opal_ucx_get(const struct opal_ucx_place *from, uint64_t offset, void *to, size_t bytes,
                  struct opal_ucx_batch *batch)
{
    (void)from, (void)offset, (void)to, (void)bytes, (void)batch;
    refuse();
}

bool opal_ucx_has_registered(const char *start, const char *end)
{
    (void)start, (void)end;
    return false;
}

void opal_ucx_watch(int rank)
{
    (void)rank;
}
