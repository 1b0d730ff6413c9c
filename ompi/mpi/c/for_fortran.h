/* What libmpi exports for the Fortran library alone: the calls whose meaning depends on the caller's
 * language, and its array sections. A `name` is that of the MPI call to report errors under. */
#pragma once

#include "ompi/attribute/attribute.h"
#include "ompi/mpi/abi/abi.h"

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

#define OMPI_SECTION_DIMENSIONS 15

/* An array section with gaps: runs of bytes on a grid, whose first dimension varies fastest. */
struct ompi_section {
    char *base;
    size_t run_bytes;
    int dimensions;
    size_t counts[OMPI_SECTION_DIMENSIONS];
    MPI_Aint strides[OMPI_SECTION_DIMENSIONS];
};

/* One of `type`, at the section's base, stands for `count` elements. NULL if the call needs no such type. */
OMPI_DECLSPEC int ompi_fortran_section_type(const struct ompi_section *section, MPI_Count count,
                                            MPI_Datatype element, MPI_Datatype *type);
OMPI_DECLSPEC void ompi_fortran_release_type(MPI_Datatype type);
/* Fails unless the elements lie within the first run. */
OMPI_DECLSPEC int ompi_fortran_check_no_gaps(const struct ompi_section *section, MPI_Count count,
                                             MPI_Datatype element);

/* For a buffer that has no datatype of its own: a contiguous copy at `base`. Finishing returns the changes to
 * the section, now or whenever the collective's request, if there is one, completes. */
struct ompi_section_copy;
OMPI_DECLSPEC int ompi_fortran_copy_section(const struct ompi_section *section, bool receives,
                                            struct ompi_section_copy **copy, void **base);
/* The same for elements to send from the `room` bytes at `*base`. It makes no copy if they are many. */
OMPI_DECLSPEC int ompi_fortran_copy_if_short(size_t room, MPI_Count count, MPI_Datatype element,
                                             struct ompi_section_copy **copy, void **base);
OMPI_DECLSPEC void ompi_fortran_finish_copy(struct ompi_section_copy *copy, MPI_Request request);

/* From now on, every route reads a short put's data before the call returns. */
OMPI_DECLSPEC void ompi_fortran_copy_short_puts(void);

/* Fails with MPI_ERR_BUFFER. */
OMPI_DECLSPEC int ompi_fortran_refuse_buffer(const char *reason);
/* Raises a failure of those on whichever object is not NULL. */
OMPI_DECLSPEC int ompi_fortran_raise(const char *name, MPI_Comm comm, MPI_Win win, MPI_File file, int code);
