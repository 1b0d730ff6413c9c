/* The window offsets that a target datatype covers, computed alike by origins and by targets. */
#pragma once

#include "opal/base/compiler.h"

/* The offsets spanned by `count` (not 0) elements at `offset`. False if they start below 0 or overflow. */
OPAL_INLINE bool ompi_osc_span(int64_t offset, uint64_t count, int64_t extent, int64_t true_lb,
                               int64_t true_ub, uint64_t *low, uint64_t *high)
{
    int64_t last, from, to;
    if (__builtin_mul_overflow(count - 1, extent, &last) || __builtin_add_overflow(offset, true_lb, &from) ||
        __builtin_add_overflow(offset, true_ub, &to) ||
        __builtin_add_overflow(from, OPAL_MIN(last, 0), &from) ||
        __builtin_add_overflow(to, OPAL_MAX(last, 0), &to))
        return false;
    *low = from;
    *high = to;
    return from >= 0;
}
