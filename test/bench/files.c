/* Collective file access: files PATTERN:ACCESS:MIB... Prints each case's best time in nanoseconds.
 * The file, in $BENCH_FOLDER, stays in the page cache: the times are the library's and the kernel's, not a
 * disk's. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_TRIES 7
#define BUDGET_S 0.4

static int rank, size;

struct pattern {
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

static struct pattern pattern_named(const char *name, int count)
{
    struct pattern pattern = {0};
    if (strcmp(name, "subarray") == 0) {
        pattern.filetype = subarray(count * size);
    } else if (strcmp(name, "interleave") == 0) {
        pattern.displacement = (MPI_Offset)rank * 8;
        MPI_Type_vector(count, 1, size, MPI_DOUBLE, &pattern.filetype);
    } else {
        pattern.displacement = (MPI_Offset)rank * count * 8;
        MPI_Type_contiguous(count, MPI_DOUBLE, &pattern.filetype);
    }
    MPI_Type_commit(&pattern.filetype);
    return pattern;
}

static void delete_file(const char *path)
{
    if (rank == 0)
        remove(path);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* A "write" makes a new file each time, and a "rewrite" finds its pages there. */
static double measure(const char *path, const struct pattern *pattern, const char *access, int count)
{
    double *written = malloc(count * sizeof *written), *read = malloc(count * sizeof *read), best = 1e9,
           spent = 0;
    int reading = strcmp(access, "read") == 0, anew = strcmp(access, "write") == 0;
    for (int i = 0; i < count; i++)
        written[i] = (double)i * size + rank, read[i] = -1;
    if (!anew)
        time_access(path, pattern, written, count, 1);
    for (int try = 0; try < MOST_TRIES && spent < BUDGET_S; try++) {
        if (anew)
            delete_file(path);
        double seconds = time_access(path, pattern, reading ? read : written, count, !reading);
        best = seconds < best ? seconds : best;
        spent += seconds;
    }
    if (!reading)
        time_access(path, pattern, read, count, 0);
    if (memcmp(read, written, count * sizeof *read) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    delete_file(path);
    free(written);
    free(read);
    return best;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    setlinebuf(stdout);
    if (rank == 0)
        puts("started");
    char path[4096], name[16], access[16], mib[5];
    snprintf(path, sizeof path, "%s/bench.dat", getenv("BENCH_FOLDER") ?: ".");
    for (int i = 1; i < argc; i++) {
        if (sscanf(argv[i], "%15[a-z]:%15[a-z]:%4[0-9]", name, access, mib) != 3) {
            fprintf(stderr, "%s is not PATTERN:ACCESS:MIB\n", argv[i]);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        int count = (int)(strtol(mib, NULL, 10) << 17) / size;
        struct pattern pattern = pattern_named(name, count);
        double seconds = measure(path, &pattern, access, count);
        if (rank == 0)
            printf("%s %.0f\n", argv[i], seconds * 1e9);
        MPI_Type_free(&pattern.filetype);
    }
    return MPI_Finalize();
}
