/* The record of registered memory, which is the same for every network. */
#include "opal/transport/rdma.h"

#include <search.h>
#include <unistd.h>

/* Each mutex is a leaf, and is contended only by a search for overlaps. */
static struct registry {
    _Alignas(128) struct opal_mutex mutex;
    void *tree;
} registries[OPAL_VCIS];

static int by_identity(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* A card pins every page, so the kernel would kill the process for a sparse range larger than the machine. */
bool opal_rdma_may_register(const struct opal_rdma *rdma, size_t bytes)
{
    return bytes / getpagesize() < (size_t)sysconf(_SC_PHYS_PAGES) && rdma->may_register(bytes);
}

static void forget(struct opal_rdma_memory *memory)
{
    struct registry *registry = &registries[memory->vci];
    opal_mutex_lock(&registry->mutex);
    tdelete(memory, &registry->tree, by_identity);
    opal_mutex_unlock(&registry->mutex);
    memory->rdma = NULL;
}

bool opal_rdma_register(const struct opal_rdma *rdma, int vci, struct opal_rdma_memory *memory, void *address,
                        size_t bytes)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    *memory = (struct opal_rdma_memory){.vci = vci, .address = address, .bytes = bytes};
    if (!opal_rdma_may_register(rdma, bytes) || !rdma->register_memory(memory))
        return false;
    memory->rdma = rdma;
    rdma->pack_key(memory);
    struct registry *registry = &registries[vci];
    opal_mutex_lock(&registry->mutex);
    if (!tsearch(memory, &registry->tree, by_identity))
        opal_fatal("out of memory");
    opal_mutex_unlock(&registry->mutex);
    return true;
}

void opal_rdma_deregister(struct opal_rdma_memory *memory)
{
    if (!memory->rdma)
        return;
    OPAL_ASSERT(opal_holds(opal_vci_lock(memory->vci)));
    memory->rdma->deregister_memory(memory);
    forget(memory);
}

void opal_rdma_deregister_all(void)
{
    for (struct registry *registry = registries; registry < registries + OPAL_VCIS; registry++)
        while (registry->tree)
            opal_rdma_deregister(*(struct opal_rdma_memory **)registry->tree);
}

/* twalk passes nothing to its callback, and glibc has twalk_r only from 2.30. */
static _Thread_local struct search {
    const char *start, *end;
    bool found;
} search;

static void look_for_overlap(const void *node, VISIT visit, int depth)
{
    (void)visit, (void)depth;
    const struct opal_rdma_memory *memory = *(struct opal_rdma_memory *const *)node;
    search.found |=
        (char *)memory->address < search.end && search.start < (char *)memory->address + memory->bytes;
}

bool opal_rdma_has_registered(const char *start, const char *end)
{
    search = (struct search){start, end, false};
    OPAL_FOR_EACH_VCI (vci, OPAL_OBSERVE(opal_open_vcis)) {
        opal_mutex_lock(&registries[vci].mutex);
        twalk(registries[vci].tree, look_for_overlap);
        opal_mutex_unlock(&registries[vci].mutex);
    }
    return search.found;
}
