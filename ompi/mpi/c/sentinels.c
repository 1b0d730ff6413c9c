#include "ompi/mpi/c/for_fortran.h"

/* As gfortran aligns common blocks; the linker warns of anything less. */
#define COMMON_BLOCK _Alignas(16)

COMMON_BLOCK MPI_Fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_,
    mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
COMMON_BLOCK MPI_F08_status mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
COMMON_BLOCK char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

OMPI_DECLSPEC MPI_Fint *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_.fields;
OMPI_DECLSPEC MPI_Fint *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_.fields;
OMPI_DECLSPEC MPI_F08_status *MPI_F08_STATUS_IGNORE = &mpi_fortran_status_ignore_;
OMPI_DECLSPEC MPI_F08_status *MPI_F08_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_;
