/* Generalized requests, whose work and completion are the user's. */
#pragma once

#include "ompi/request/request.h"

MPI_Request ompi_grequest_new(MPI_Grequest_query_function *query, MPI_Grequest_free_function *retire,
                              MPI_Grequest_cancel_function *cancel, void *state);
int ompi_grequest_complete(MPI_Request request);
