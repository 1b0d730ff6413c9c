/* The innermost loops: over rows of one length, evenly spaced or at the offsets of an index list. */
#pragma once

#include "ompi/datatype/copy.h"
#include "ompi/datatype/cursor.h"

/* Row i is at `base + index[i]`, or with no index at `base + i * stride`. */
struct ompi_rows {
    uintptr_t base;
    ptrdiff_t stride;
    const int32_t *index;
};

/* At least one side has an index. */
void ompi_apply_indexed(ompi_kernel *kernel, const struct ompi_rows *to, const struct ompi_rows *from,
                        size_t length, size_t rows);

OPAL_INLINE void run_kernel(ompi_kernel *kernel, void *to, const void *from, size_t length, size_t rows,
                            ptrdiff_t to_stride, ptrdiff_t from_stride)
{
    if (rows == 1 && kernel == ompi_copy_rows)
        ompi_copy_run(to, from, length);
    else
        kernel(to, from, length, rows, to_stride, from_stride);
}

/* Between rows and their packed bytes. */
OPAL_INLINE void run_rows(ompi_kernel *kernel, char *typed, ptrdiff_t stride, char *packed, size_t length,
                          size_t rows, bool packing)
{
    if (packing)
        run_kernel(kernel, packed, typed, length, rows, length, stride);
    else
        run_kernel(kernel, typed, packed, length, rows, stride, length);
}
