/* The innermost loops: over rows of one length, evenly spaced or at the offsets of an index list. */
#pragma once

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
