/* What libmpi exports for the Fortran library alone: the calls whose meaning depends on the caller's
 * language. Each takes the name of the MPI call to report errors under. */
#pragma once

#include "ompi/attribute/attribute.h"

/* The common blocks of the sentinels. A program has its own copies, which the loader puts in their place,
 * so they mean something only by address. */
OMPI_DECLSPEC extern MPI_Fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_,
    mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
OMPI_DECLSPEC extern MPI_F08_status mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
OMPI_DECLSPEC extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

OMPI_DECLSPEC int ompi_fortran_create_keyval(const char *name, const struct ompi_keyval *keyval, int *key);
OMPI_DECLSPEC int ompi_fortran_set_attr(const char *name, enum ompi_attribute_holder holder, void *handle,
                                        int key, struct ompi_attribute_value value);
OMPI_DECLSPEC int ompi_fortran_get_attr(const char *name, enum ompi_attribute_holder holder, void *handle,
                                        int key, MPI_Aint *value, int *flag);
