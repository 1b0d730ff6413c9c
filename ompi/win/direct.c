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
