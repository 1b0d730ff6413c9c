/* What programs built against Open MPI need in order to load, though Oriel leaves the feature out. */
#include "ompi/communicator/communicator.h"
#include "ompi/errhandler/once.h"
#include "ompi/mpi/c/call.h"
#include "opal/pm/pm.h"

struct ompi_predefined_instance_t {
    char padding[512];
} ompi_mpi_instance_null;

/* A program that ignores the result goes on to wrong answers, so the refusal is never quiet. */
OPAL_COLD static int refuse(const char *name, unsigned topic, MPI_Comm comm)
{
    ompi_call_begin(name, NULL);
    if (!comm || comm == MPI_COMM_NULL || !comm->errhandler)
        comm = MPI_COMM_WORLD;
    bool goes_on = comm->errhandler != MPI_ERRORS_ARE_FATAL && comm->errhandler != MPI_ERRORS_ABORT;
    if (goes_on && ompi_first_in_job(topic % OMPI_ONCE_FIRST_HABIT))
        fprintf(stderr, "rank %d: %s: Oriel does not support this call, which returns an error\n",
                opal_job.rank, name);
    int rc = ompi_fail(MPI_ERR_UNSUPPORTED_OPERATION, "Oriel does not support this call");
    return ompi_call_fail_on_comm(name, comm, rc);
}

#include "ompi/mpi/c/unsupported.gen.h"
