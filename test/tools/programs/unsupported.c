/* Every rank but the first ignores a refusal, twice. With an argument, errors are fatal. */
#include <mpi.h>

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc == 1)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; rank > 0 && i < 2; i++)
        if (MPI_Open_port(MPI_INFO_NULL, port) != MPI_ERR_UNSUPPORTED_OPERATION ||
            MPI_Close_port("port") != MPI_ERR_UNSUPPORTED_OPERATION)
            return 1;
    return MPI_Finalize();
}
