/* Carrying out an operation that is not dense on memory that this process can load and store, for whichever
 * origin. A compare-and-swap is always dense. */
#pragma once

#include "ompi/mca/osc/stripes.h"

struct osc_work {
    enum ompi_rma_action action;
    enum ompi_kind kind;
    ompi_kernel *kernel;
    struct ompi_cursor *target;
    struct ompi_cursor *origin, *result; /* either may be NULL */
    size_t bytes;
    uint64_t low, high; /* window offsets that enclose the target */
    struct ompi_osc_long_update
        *update;     /* of an accumulate, of which this may be one fragment; the caller ends it */
    uintptr_t shift; /* an address of `target`, less this, is a window offset */
};

void osc_apply(const struct osc_work *work);
