/* What programs need in order to load, though Oriel leaves the feature out. */
#include "ompi/communicator/communicator.h"
#include "ompi/errhandler/once.h"
#include "ompi/mpi/c/call.h"
#include "opal/pm/pm.h"

/* Each other call has a topic of its own. */
#define TOOL_TOPIC (OMPI_ONCE_BINDING - 1)

/* A program that ignores the result goes on to wrong answers, so the refusal is never quiet. */
static void mention(const char *name, unsigned topic)
{
    static bool mentioned[OMPI_ONCE_TOPICS];
    if (ompi_state == OMPI_RUNNING ? ompi_first_in_job(topic) : !mentioned[topic]) {
        char rank[24] = "";
        if (ompi_state != OMPI_UNINITIALIZED)
            snprintf(rank, sizeof rank, "rank %d: ", opal_job.rank);
        fprintf(stderr, "%s%s: Oriel does not support this call, which returns an error\n", rank, name);
    }
    mentioned[topic] = true;
}

/* `handler` is the one that the call itself was given, if any. */
OPAL_COLD static int refuse(const char *name, unsigned topic, MPI_Comm comm, MPI_Errhandler handler)
{
    opal_enter(OPAL_ALL_LOCKS);
    ompi_call_begin(name, NULL);
    if (!comm || comm == MPI_COMM_NULL || !comm->errhandler)
        comm = ompi_call_default_comm();
    int rc = ompi_fail(MPI_ERR_UNSUPPORTED_OPERATION, "Oriel does not support this call");
    if (handler == MPI_ERRORS_RETURN)
        ompi_fail_toward(handler, NULL);
    else
        handler = comm->errhandler;
    if (handler != MPI_ERRORS_ARE_FATAL && handler != MPI_ERRORS_ABORT)
        mention(name, topic % TOOL_TOPIC);
    return ompi_call_fail_on_comm(name, comm, rc);
}

#ifdef OMPI_STANDARD_ABI
/* The tool interface has no error handlers. */
OPAL_COLD static int refuse_tool(const char *name)
{
    opal_enter(OPAL_ALL_LOCKS);
    ompi_call_begin(name, NULL);
    mention(name, TOOL_TOPIC);
    opal_leave();
    return MPI_T_ERR_NOT_SUPPORTED;
}
#endif

#include "ompi/mpi/c/unsupported.gen.h"
