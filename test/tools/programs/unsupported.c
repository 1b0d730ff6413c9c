#include <mpi.h>

int main(void)
{
    MPI_File file;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (MPI_File_open(MPI_COMM_SELF, "x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) !=
        MPI_ERR_UNSUPPORTED_OPERATION)
        return 1;
    MPI_File_delete("x", MPI_INFO_NULL);
    return MPI_Finalize();
}
