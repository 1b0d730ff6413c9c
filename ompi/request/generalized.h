/* Generalized requests, whose work and completion are the user's. */
#pragma once

#include "ompi/request/request.h"

/* The program's functions, as the bindings wrap them. `retire` is called last, and once. */
struct ompi_grequest_routines {
    int (*query)(void *state, MPI_Status *status);
    int (*retire)(void *state);
    int (*cancel)(void *state, int complete);
};

MPI_Request ompi_grequest_new(const struct ompi_grequest_routines *routines, void *state);
int ompi_grequest_complete(MPI_Request request);
