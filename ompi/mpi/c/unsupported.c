/* What programs built against Open MPI need in order to load, though Oriel leaves the feature out. */
#include "ompi/mpi/c/call.h"

struct ompi_predefined_file_t {
    char padding[1536];
} ompi_mpi_file_null;

struct ompi_predefined_instance_t {
    char padding[512];
} ompi_mpi_instance_null;

OPAL_COLD static int refuse(const char *name, MPI_Comm comm)
{
    ompi_call_begin(name, NULL);
    int rc = ompi_fail(MPI_ERR_UNSUPPORTED_OPERATION, "Oriel does not support this call");
    return ompi_call_fail_on_comm(name, comm, rc);
}

static MPI_Fint api_file_c2f(MPI_File file)
{
    return file == MPI_FILE_NULL ? 0 : -1;
}

static MPI_File api_file_f2c(MPI_Fint file)
{
    return file == 0 ? MPI_FILE_NULL : NULL;
}

#include "ompi/mpi/c/unsupported.gen.h"
