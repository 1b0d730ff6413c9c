#include "ompi/win/direct.h"

void ompi_direct_apply(char *target, const void *origin, size_t bytes, void *result, ompi_kernel *kernel,
                       opal_spinlock *lock)
{
    if (result)
        ompi_direct_copy(result, target, bytes);
    if (origin)
        kernel(target, origin, bytes, 1, 0, 0);
    opal_spin_unlock(lock);
}

OPAL_INLINE void swap(char *target, const void *origin, size_t bytes, void *result, const void *compare)
{
    char before[OMPI_LARGEST_SWAP];
    memcpy(before, target, bytes);
    if (memcmp(before, compare, bytes) == 0)
        memcpy(target, origin, bytes);
    memcpy(result, before, bytes);
}

void ompi_direct_swap(char *target, const void *origin, size_t bytes, void *result, const void *compare,
                      opal_spinlock *lock)
{
    if (bytes == 8)
        swap(target, origin, 8, result, compare);
    else
        swap(target, origin, OPAL_MIN(bytes, OMPI_LARGEST_SWAP), result, compare);
    opal_spin_unlock(lock);
}
