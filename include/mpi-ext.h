/* Open MPI's header for extensions. Programs test its OMPI_HAVE_MPI_EXT_* macros; Oriel defines none. */
#ifndef OMPI_MPI_EXT_H
#define OMPI_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define MPIX_CUDA_AWARE_SUPPORT 0

#endif
