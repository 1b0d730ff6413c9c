/* Lending a window's private memory to the near peers by XPMEM, and mapping what they lend. */
#include "opal/shmem/xpmem.h"
#include "ompi/mca/osc/base/module.h"

bool osc_xpmem_begin(struct osc_module *module)
{
    const char *blocker = opal_xpmem_blocker();
    if (blocker)
        OSC_VERBOSE(module->window, "XPMEM is not used, because %s", blocker);
    return module->exports = !blocker;
}

int64_t osc_xpmem_export(struct osc_module *module, const void *base, size_t bytes)
{
    int64_t segment = 0;
    const char *blocker = opal_xpmem_export(base, bytes, &segment);
    if (blocker) {
        OSC_VERBOSE(module->window, "XPMEM is not used for %zu bytes at %p, because %s", bytes, base,
                    blocker);
        module->export_blocker = blocker;
    }
    return segment;
}

char *osc_xpmem_import(const struct osc_peer *owner, int64_t segment, uint64_t address, uint64_t bytes)
{
    char *mapped = NULL;
    const char *failure = opal_xpmem_import(osc_process_of(owner), segment, address, bytes, &mapped);
    if (failure)
        OSC_VERBOSE(owner->module->window, "XPMEM is not used for rank %d's memory, because %s",
                    owner->core.rank, failure);
    return mapped;
}
