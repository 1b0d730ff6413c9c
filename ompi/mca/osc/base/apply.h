/* Carrying out an operation that is not dense on memory that this process can load and store, for whichever
 * origin. A compare-and-swap is always dense. */
#pragma once

#include "ompi/mca/osc/osc.h"

struct osc_work {
    enum ompi_rma_action action;
    enum ompi_kind kind;
    ompi_kernel *kernel;
    struct ompi_cursor *target;
    struct ompi_cursor *origin, *result; /* either may be NULL */
    size_t bytes;
    uint64_t low, high; /* window offsets that enclose the target */
    struct ompi_osc_stripe *stripes;
    uintptr_t shift; /* an address of `target`, less this, is a window offset */
};

/* A wider accumulate may take its locks one at a time, so that others can work beside it. */
OPAL_INLINE bool osc_span_is_narrow(uint64_t low, uint64_t high)
{
    return high - low <= 2 * OMPI_OSC_BLOCK_BYTES;
}

void osc_apply(const struct osc_work *work);
