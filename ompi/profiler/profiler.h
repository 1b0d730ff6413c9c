/* The profiler: it times every call (calls.h), counts each window's operations in a layer, and at
 * MPI_Finalize has rank 0 write what all ranks saw as a page or as JSON. */
#pragma once

#include "ompi/mca/osc/osc.h"

/* Whether a profile has been asked for. */
bool ompi_profiler_init(void);
/* Starts the clock. */
void ompi_profiler_start(void);
/* Goes outside any other layer, so that it sees only the program's own calls. */
void ompi_profiler_wrap(struct ompi_osc_window *window);
/* Collective. */
void ompi_profiler_finalize(void);
