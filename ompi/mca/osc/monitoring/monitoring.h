/* The profiler: a layer that counts a window's operations and times its synchronization, and at
 * MPI_Finalize has rank 0 write what all ranks saw as a page or as JSON. */
#pragma once

#include "ompi/mca/osc/osc.h"

/* Whether a profile has been asked for. Starts the clock. */
bool osc_monitoring_init(void);
/* Goes outside any other layer, so that it sees only the program's own calls. */
void osc_monitoring_wrap(struct ompi_osc_window *window);
/* Collective. */
void osc_monitoring_finalize(void);
