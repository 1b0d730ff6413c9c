/* Collective operations on intracommunicators and intercommunicators.
 *
 * A call that takes a request pointer blocks if it is NULL. Arguments have been checked, and those
 * that do not matter on this rank are not looked at. A base of MPI_IN_PLACE means what it does in MPI. */
#pragma once

#include "ompi/communicator/communicator.h"
#include "ompi/op/op.h"

int ompi_coll_barrier(MPI_Comm comm);
int ompi_coll_bcast_bytes(MPI_Comm comm, void *data, size_t bytes, int root);
/* On an intercommunicator, gathers from the remote group. */
int ompi_coll_allgather_bytes(MPI_Comm comm, const void *mine, void *all, size_t bytes_each);
