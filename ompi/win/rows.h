/* The direct path (direct.h) for vectors and patches: operations whose two sides are each one strided
 * loop, or contiguous. These take their arguments unchecked, and decline whatever is wrong with them. */
#pragma once

#include "ompi/win/win.h"

/* `op` is NULL unless `action` is an accumulate, which fetches nothing. */
bool ompi_direct_rows(MPI_Win win, enum ompi_rma_action action, const struct ompi_buffer *local, int rank,
                      MPI_Aint disp, const struct ompi_buffer *remote, MPI_Op op);
