/* The predefined callbacks. Those of attributes are the same for every kind of object. */
#include "ompi/mpi/fortran/shim.h"

static void copy_nothing(void *handle, void *key, void *extra_state, void *in, void *out, MPI_Fint *keep,
                         MPI_Fint *ierror)
{
    (void)handle, (void)key, (void)extra_state, (void)in, (void)out;
    *keep = false;
    *ierror = MPI_SUCCESS;
}

static void copy_address(void *handle, void *key, void *extra_state, const MPI_Aint *in, MPI_Aint *out,
                         MPI_Fint *keep, MPI_Fint *ierror)
{
    (void)handle, (void)key, (void)extra_state;
    *out = *in;
    *keep = true;
    *ierror = MPI_SUCCESS;
}

static void copy_integer(void *handle, void *key, void *extra_state, const MPI_Fint *in, MPI_Fint *out,
                         MPI_Fint *keep, MPI_Fint *ierror)
{
    (void)handle, (void)key, (void)extra_state;
    *out = *in;
    *keep = true;
    *ierror = MPI_SUCCESS;
}

static void delete_nothing(void *handle, void *key, void *value, void *extra_state, MPI_Fint *ierror)
{
    (void)handle, (void)key, (void)value, (void)extra_state;
    *ierror = MPI_SUCCESS;
}

/* The second name is that of Open MPI's module procedure. */
#define EXPORT(routine, name)                                                                                \
    OMPI_DECLSPEC extern __typeof__(routine) name##_ __attribute__((alias(#routine)));                       \
    OMPI_DECLSPEC extern __typeof__(routine) name##_f08 __asm__("__mpi_f08_callbacks_MOD_" #name)            \
        __attribute__((alias(#routine)))

#define EXPORT_ALL(prefix, duplicate)                                                                        \
    EXPORT(copy_nothing, prefix##_null_copy_fn);                                                             \
    EXPORT(duplicate, prefix##_dup_fn);                                                                      \
    EXPORT(delete_nothing, prefix##_null_delete_fn)

EXPORT_ALL(mpi, copy_integer);
EXPORT_ALL(mpi_comm, copy_address);
EXPORT_ALL(mpi_type, copy_address);
EXPORT_ALL(mpi_win, copy_address);

/* Stands for no conversion, and is never called. */
static void convert_nothing(void)
{
}

EXPORT(convert_nothing, mpi_conversion_fn_null);
EXPORT(convert_nothing, mpi_conversion_fn_null_c);
