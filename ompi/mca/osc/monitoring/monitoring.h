/* The profiler: it times every call (calls.h), counts each window's operations in a layer, and at
 * MPI_Finalize has rank 0 write what all ranks saw as a page or as JSON. */
#pragma once

#include "ompi/mca/osc/osc.h"

/* Whether a profile has been asked for. */
bool osc_monitoring_init(void);
/* Starts the clock. */
void osc_monitoring_start(void);
/* Goes outside any other layer, so that it sees only the program's own calls. */
void osc_monitoring_wrap(struct ompi_osc_window *window);
/* Collective. */
void osc_monitoring_finalize(void);
