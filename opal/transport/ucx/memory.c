/* Registered memory and remote keys, and the table of remote memory access. Keys are remembered, so that UCX
 * can be stopped cleanly even if the program has left windows open. */
#include "opal/pm/pm.h"
#include "opal/transport/pinning.h"
#include "opal/transport/ucx/operation.h"

#include <search.h>

static bool may_register(size_t bytes)
{
    return !ucx.has_card || opal_may_pin(bytes);
}

static ucp_context_h context_of(const struct opal_rdma_memory *memory)
{
    return ucx_worker_of(memory->vci)->context;
}

static bool register_memory(struct opal_rdma_memory *memory)
{
    ucp_mem_map_params_t parameters = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                     UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                     UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                       .address = memory->address,
                                       .length = memory->bytes,
                                       .flags = memory->address ? 0 : UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h handle;
    if (ucx.ucp_mem_map(context_of(memory), &parameters, &handle) != UCS_OK)
        return false;
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucx_insist(ucx.ucp_mem_query(handle, &attributes), "describe registered memory");
    memory->address = memory->address ?: attributes.address;
    memory->handle = handle;
    return true;
}

static void pack_key(struct opal_rdma_memory *memory)
{
    ucx_insist(
        ucx.ucp_rkey_pack(context_of(memory), memory->handle, &memory->packed_key, &memory->packed_bytes),
        "pack a remote key");
}

static void deregister_memory(struct opal_rdma_memory *memory)
{
    ucx.ucp_rkey_buffer_release(memory->packed_key);
    ucx.ucp_mem_unmap(context_of(memory), memory->handle);
}

static int by_identity(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *unpack_key(struct opal_endpoint *owner, const void *packed_key)
{
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)owner;
    OPAL_ASSERT(endpoint->ep && opal_holds(opal_vci_lock(owner->vci)));
    ucp_rkey_h key;
    if (ucx.ucp_ep_rkey_unpack(endpoint->ep, packed_key, &key) != UCS_OK)
        return NULL;
    if (!tsearch(key, &endpoint->worker->keys, by_identity))
        opal_fatal("out of memory");
    return key;
}

static void destroy(void *key)
{
    ucx.ucp_rkey_destroy(key);
}

static void destroy_key(struct opal_endpoint *owner, void *key)
{
    if (tdelete(key, &((struct ucx_endpoint *)owner)->worker->keys, by_identity))
        destroy(key);
}

void ucx_destroy_all_keys(struct ucx_worker *worker)
{
    tdestroy(worker->keys, destroy);
    worker->keys = NULL;
}

static bool uses_card(const struct opal_endpoint *peer)
{
    return ((const struct ucx_endpoint *)peer)->uses_card;
}

/* The test mode stands in for a card. */
static bool prefers_gets(const struct opal_endpoint *peer)
{
    return ucx.is_disordered || (uses_card(peer) && !opal_proc_of(peer->process));
}

const struct opal_rdma ucx_rdma = {.pins_pages = opal_has_card,
                                   .may_register = may_register,
                                   .register_memory = register_memory,
                                   .pack_key = pack_key,
                                   .deregister_memory = deregister_memory,
                                   .unpack_key = unpack_key,
                                   .destroy_key = destroy_key,
                                   .put = ucx_put,
                                   .get = ucx_get,
                                   .atomic = ucx_atomic,
                                   .flush = ucx_flush,
                                   .uses_card = uses_card,
                                   .acknowledges_early = uses_card,
                                   .prefers_gets = prefers_gets};
