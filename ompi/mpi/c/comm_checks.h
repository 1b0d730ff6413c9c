/* Checks of the arguments that name a place in a communicator. */
#pragma once

#include "ompi/communicator/communicator.h"
#include "ompi/mpi/c/call.h"

OPAL_INLINE int ompi_check_intra(MPI_Comm comm)
{
    return comm->remote_group ? ompi_fail(MPI_ERR_COMM, "the communicator is an intercommunicator")
                              : MPI_SUCCESS;
}

OPAL_INLINE int ompi_check_peer(MPI_Comm comm, int rank, int error_class, const char *name)
{
    if (OPAL_LIKELY((unsigned)rank < (unsigned)comm->peers->size))
        return MPI_SUCCESS;
    ompi_fail(error_class, "%s is %d, outside 0..%d", name, rank, comm->peers->size - 1);
    return error_class;
}

OPAL_INLINE int ompi_check_tag(int tag)
{
    return ompi_check_count(tag, MPI_ERR_TAG, "the tag");
}
