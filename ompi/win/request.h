/* The request of a one-sided operation that takes the general path. Its error goes to the window's handler.
 */
#pragma once

#include "ompi/win/win.h"

MPI_Request ompi_win_request_new(MPI_Win win, int rank);
/* Gives it to the program, once its operation has returned `rc`; or a shared one, if it is over already. */
int ompi_win_request_hand_over(MPI_Win win, MPI_Request made, int rc, MPI_Request *request);
