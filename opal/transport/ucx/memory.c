/* Registered memory and remote keys. Both are remembered, so that UCX can be stopped cleanly even if
 * the program has left windows open. */
#include "opal/base/fatal.h"
#include "opal/transport/ucx/library.h"
#include "opal/transport/ucx/pinning.h"

#include <search.h>
#include <unistd.h>

static void *registered, *keys;

static int compare(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void remember(void *item, void **set)
{
    if (!tsearch(item, set, compare))
        opal_fatal("out of memory");
}

static void unmap(void *item)
{
    struct opal_ucx_memory *memory = item;
    ucx.ucp_rkey_buffer_release(memory->packed_key);
    ucx.ucp_mem_unmap(ucx.context, memory->handle);
    memory->handle = NULL;
}

/* A card pins every page, so the kernel would kill the process for a sparse range larger than the machine. */
bool opal_ucx_may_register(size_t bytes)
{
    return bytes / getpagesize() < (size_t)sysconf(_SC_PHYS_PAGES) && (!ucx.has_rdma || ucx_may_pin(bytes));
}

bool opal_ucx_register(struct opal_ucx_memory *memory, void *address, size_t bytes)
{
    if (!opal_ucx_may_register(bytes))
        return false;
    ucp_mem_map_params_t wishes = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .address = address,
                                   .length = bytes,
                                   .flags = address ? 0 : UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h handle;
    if (ucx.ucp_mem_map(ucx.context, &wishes, &handle) != UCS_OK)
        return false;
    ucp_mem_attr_t facts = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucx_insist(ucx.ucp_mem_query(handle, &facts), "describe registered memory");
    ucx_insist(ucx.ucp_rkey_pack(ucx.context, handle, &memory->packed_key, &memory->packed_bytes),
               "pack a remote key");
    memory->address = address ? address : facts.address;
    memory->bytes = bytes;
    memory->handle = handle;
    remember(memory, &registered);
    return true;
}

void opal_ucx_deregister(struct opal_ucx_memory *memory)
{
    if (tdelete(memory, &registered, compare))
        unmap(memory);
}

struct search {
    const char *start, *end;
    bool found;
};

static void look_for_overlap(const void *node, VISIT visit, void *closure)
{
    (void)visit;
    const struct opal_ucx_memory *memory = *(struct opal_ucx_memory *const *)node;
    struct search *search = closure;
    search->found |=
        (char *)memory->address < search->end && search->start < (char *)memory->address + memory->bytes;
}

bool opal_ucx_has_registered(const char *start, const char *end)
{
    struct search search = {start, end, false};
    twalk_r(registered, look_for_overlap, &search);
    return search.found;
}

void *opal_ucx_unpack_key(struct opal_endpoint *owner, const void *packed_key)
{
    ucp_rkey_h key;
    if (ucx.ucp_ep_rkey_unpack(((struct ucx_endpoint *)owner)->ep, packed_key, &key) != UCS_OK)
        return NULL;
    remember(key, &keys);
    return key;
}

static void destroy(void *key)
{
    ucx.ucp_rkey_destroy(key);
}

void opal_ucx_destroy_key(void *key)
{
    if (tdelete(key, &keys, compare))
        destroy(key);
}

void ucx_destroy_all_keys(void)
{
    tdestroy(keys, destroy);
    keys = NULL;
}

void ucx_deregister_all(void)
{
    tdestroy(registered, unmap);
    registered = NULL;
}
