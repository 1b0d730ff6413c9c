/* Calls of the standard ABI that Oriel lacks return their error in the caller's numbering. */
#include <mpi_abi.h>

static int is_unsupported(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class == MPI_ERR_UNSUPPORTED_OPERATION;
}

int main(void)
{
    MPI_Session session;
    MPI_Request request;
    int provided, data = 0;
    MPI_Init(0, 0);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int refused = is_unsupported(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    refused +=
        is_unsupported(MPI_Psend_init(&data, 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    refused += MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_T_ERR_NOT_SUPPORTED;
    MPI_Finalize();
    return refused != 3;
}
