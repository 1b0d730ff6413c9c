/* The binary interface that the bindings are being compiled for; README.md describes both.
 *
 * For each kind of value that differs, `abi_KIND_in` gives Oriel's form and `abi_KIND_out` the caller's.
 * `abi_KIND` is the caller's type, and ABI_X is the caller's MPI_X for each integer. */
#pragma once

#include "ompi/op/op.h"

#define OMPI_DECLSPEC OPAL_EXPORT
#define OMPI_CALLSPEC OPAL_EXPORT

#ifdef OMPI_STANDARD_ABI
#include "ompi/mpi/abi/standard.h"
#else
#define ABI_NAME "libmpi.so.40"
#define ABI_BUFFER_AUTOMATIC MPI_BUFFER_AUTOMATIC

typedef MPI_Status abi_status;
typedef struct {
    MPI_Fint fields[6];
} MPI_F08_status;

#include "ompi/mpi/abi/abi.gen.h"

OPAL_INLINE MPI_Status abi_status_in(const abi_status *status)
{
    return *status;
}

OPAL_INLINE void abi_status_out(abi_status *to, const MPI_Status *from)
{
    *to = *from;
}
#endif
