/* An array of counts or displacements as the caller gave it: ints, or 64-bit values from a `_c` call. */
#pragma once

#include "ompi/base/objects.h"

#include <stdbool.h>

struct ompi_counts {
    const void *values;
    bool wide;
};

static inline MPI_Count ompi_counts_at(struct ompi_counts counts, size_t index)
{
    typedef MPI_Count __attribute__((may_alias)) count_or_aint;
    return counts.wide ? ((const count_or_aint *)counts.values)[index] : ((const int *)counts.values)[index];
}
