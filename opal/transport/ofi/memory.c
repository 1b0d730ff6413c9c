/* Registered memory and remote keys, and the table of remote memory access. */
#include "opal/transport/ofi/library.h"
#include "opal/transport/pinning.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct exposure {
    struct fid_mr *region;
    struct ofi_key key;
};

/* Where the key is ours to choose, it is all that keeps a stranger from the memory. */
static uint64_t random_key(void)
{
    uint64_t key;
    if (getentropy(&key, sizeof key))
        opal_fatal("cannot get a random key for registered memory");
    size_t bytes = ofi.info->domain_attr->mr_key_size;
    return key >> (bytes && bytes < sizeof key ? 64 - 8 * bytes : 1);
}

int ofi_register(struct ofi_worker *worker, void *address, size_t bytes, uint64_t access,
                 struct fid_mr **result)
{
    struct fid_mr *region;
    uint64_t key = ofi.mr_mode & FI_MR_PROV_KEY ? 0 : random_key();
    int error = fi_mr_reg(worker->domain, address, bytes, access, 0, key, 0, &region, NULL);
    if (error)
        return error;
    if (ofi.mr_mode & FI_MR_ENDPOINT)
        error = fi_mr_bind(region, &worker->ep->fid, 0) ?: fi_mr_enable(region);
    if (error)
        fi_close(&region->fid);
    else
        *result = region;
    return error;
}

static bool pins_pages(void)
{
    return ofi.mr_mode & FI_MR_ALLOCATED;
}

static bool may_register(size_t bytes)
{
    return !ofi.provider->pins_within_limit || opal_may_pin(bytes);
}

static bool register_memory(struct opal_rdma_memory *memory)
{
    struct fid_mr *region;
    if (!memory->address || ofi_register(ofi_worker_of(memory->vci), memory->address, memory->bytes,
                                         FI_REMOTE_READ | FI_REMOTE_WRITE, &region))
        return false;
    struct exposure *exposure = memory->handle = opal_malloc(sizeof *exposure);
    *exposure = (struct exposure){
        region, {fi_mr_key(region), ofi.mr_mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)memory->address}};
    return true;
}

static void pack_key(struct opal_rdma_memory *memory)
{
    memory->packed_key = &((struct exposure *)memory->handle)->key;
    memory->packed_bytes = sizeof(struct ofi_key);
}

static void deregister_memory(struct opal_rdma_memory *memory)
{
    fi_close(&((struct exposure *)memory->handle)->region->fid);
    free(memory->handle);
}

static void *unpack_key(struct opal_endpoint *owner, const void *packed_key)
{
    (void)owner;
    return memcpy(opal_malloc(sizeof(struct ofi_key)), packed_key, sizeof(struct ofi_key));
}

static void destroy_key(struct opal_endpoint *owner, void *key)
{
    (void)owner;
    free(key);
}

static bool uses_card(const struct opal_endpoint *peer)
{
    (void)peer;
    return ofi.provider->card_serves_rma;
}

static bool acknowledges_early(const struct opal_endpoint *peer)
{
    (void)peer;
    return ofi.provider->acknowledges_early;
}

/* Even without a card, a get saves the two copies of a message. */
static bool prefers_gets(const struct opal_endpoint *peer)
{
    (void)peer;
    return true;
}

/* It has no atomics, so accumulates always run on the target's CPU. */
const struct opal_rdma ofi_rdma = {.pins_pages = pins_pages,
                                   .may_register = may_register,
                                   .register_memory = register_memory,
                                   .pack_key = pack_key,
                                   .deregister_memory = deregister_memory,
                                   .unpack_key = unpack_key,
                                   .destroy_key = destroy_key,
                                   .put = ofi_put,
                                   .get = ofi_get,
                                   .flush = ofi_flush,
                                   .uses_card = uses_card,
                                   .acknowledges_early = acknowledges_early,
                                   .prefers_gets = prefers_gets};
