/* Collective file access: files PATH MIB ROUNDS. Prints each case's best time in seconds.
 * The file stays in the page cache, so the times are the library's and the kernel's, not a disk's. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, size;

struct pattern {
    const char *name;
    MPI_Offset displacement;
    MPI_Datatype filetype;
};

/* An array of 256 x 256 planes of doubles. The ranks divide its rows first, which is the hardest way. */
static MPI_Datatype subarray(int doubles)
{
    int grid[3] = {0}, sizes[3] = {doubles / (256 * 256), 256, 256}, parts[3], starts[3];
    MPI_Dims_create(size, 3, grid);
    for (int axis = 2, rest = rank; axis >= 0; rest /= grid[2 - axis], axis--) {
        parts[axis] = sizes[axis] / grid[2 - axis];
        starts[axis] = rest % grid[2 - axis] * parts[axis];
    }
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

static double time_access(const char *path, const struct pattern *pattern, double *data, int count,
                          int writing)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_File_set_view(file, pattern->displacement, MPI_DOUBLE, pattern->filetype, "native", MPI_INFO_NULL);
    if (writing)
        MPI_File_write_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        MPI_File_read_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_File_close(&file);
    return seconds;
}

static void measure(const char *path, const struct pattern *pattern, int count, int rounds)
{
    static const char *const accesses[] = {"write", "rewrite", "read"};
    double *data = malloc(count * sizeof *data), best[3] = {1e9, 1e9, 1e9};
    for (int round = 0; round < rounds; round++) {
        for (int access = 0; access < 3; access++) {
            for (int i = 0; i < count; i++)
                data[i] = access < 2 ? (double)i * size + rank + access : -1;
            double seconds = time_access(path, pattern, data, count, access < 2);
            best[access] = seconds < best[access] ? seconds : best[access];
        }
        for (int i = 0; i < count; i++)
            if (data[i] != (double)i * size + rank + 1)
                MPI_Abort(MPI_COMM_WORLD, 1);
        if (rank == 0)
            MPI_File_delete(path, MPI_INFO_NULL);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int access = 0; rank == 0 && access < 3; access++)
        printf("%s %s\t%g\n", pattern->name, accesses[access], best[access]);
    free(data);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int doubles = atoi(argv[2]) << 17, count = doubles / size;
    struct pattern patterns[] = {{"blocks", (MPI_Offset)rank * count * 8, MPI_DOUBLE},
                                 {"subarray", 0, subarray(doubles)},
                                 {"interleave", (MPI_Offset)rank * 8, MPI_DOUBLE}};
    MPI_Type_contiguous(count, MPI_DOUBLE, &patterns[0].filetype);
    MPI_Type_vector(count, 1, size, MPI_DOUBLE, &patterns[2].filetype);
    for (int i = 0; i < 3; i++) {
        MPI_Type_commit(&patterns[i].filetype);
        /* Other libraries take seconds over the interleave. */
        measure(argv[1], &patterns[i], count, i == 2 ? 1 : atoi(argv[3]));
        MPI_Type_free(&patterns[i].filetype);
    }
    return MPI_Finalize();
}
