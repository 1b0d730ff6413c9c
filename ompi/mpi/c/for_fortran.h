/* What libmpi exports for the Fortran library alone: the calls whose meaning depends on the caller's
 * language. Each takes the name of the MPI call to report errors under. */
#pragma once

#include "ompi/attribute/attribute.h"

OMPI_DECLSPEC void ompi_errhandler_mark_fortran(MPI_Errhandler errhandler);

OMPI_DECLSPEC int ompi_fortran_create_keyval(const char *name, const struct ompi_keyval *keyval, int *key);
OMPI_DECLSPEC int ompi_fortran_set_attr(const char *name, enum ompi_attribute_holder holder, void *handle,
                                        int key, struct ompi_attribute_value value);
OMPI_DECLSPEC int ompi_fortran_get_attr(const char *name, enum ompi_attribute_holder holder, void *handle,
                                        int key, MPI_Aint *value, int *flag);
