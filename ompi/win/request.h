/* The request of a one-sided operation that takes the general path. Its error goes to the window's handler.
 */
#pragma once

#include "ompi/win/win.h"

MPI_Request ompi_win_request_new(MPI_Win win, int rank);
/* Swaps one that has succeeded already, and that no layer watches, for ompi_request_done. */
MPI_Request ompi_win_request_settle(MPI_Request request);
