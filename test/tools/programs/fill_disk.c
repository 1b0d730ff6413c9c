/* Writes 4 MiB a rank to a file, in blocks and then interleaved, and prints each outcome. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 19 };

static void report(int code)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    puts(text);
}

int main(int argc, char **argv)
{
    static double values[COUNT];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File file;
    int amode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    int code = MPI_File_open(MPI_COMM_WORLD, argv[1], amode, MPI_INFO_NULL, &file);
    if (code != MPI_SUCCESS) {
        report(code);
        return MPI_Finalize();
    }
    report(MPI_File_write_at_all(file, rank * sizeof values, values, COUNT, MPI_DOUBLE, MPI_STATUS_IGNORE));
    MPI_Datatype interleaved;
    MPI_Type_vector(COUNT, 1, size, MPI_DOUBLE, &interleaved);
    MPI_Type_commit(&interleaved);
    MPI_File_set_view(file, rank * sizeof *values, MPI_DOUBLE, interleaved, "native", MPI_INFO_NULL);
    report(MPI_File_write_all(file, values, COUNT, MPI_DOUBLE, MPI_STATUS_IGNORE));
    report(MPI_File_preallocate(file, size * sizeof values));
    MPI_Type_free(&interleaved);
    return MPI_File_close(&file) || MPI_Finalize();
}
