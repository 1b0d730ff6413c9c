/* For each size in KiB, each rank prints whether each kind of window could be had, having used all of it.
 * In place of a size, "no-descriptors" opens files until no more can be. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static const char *try_window(int shared, MPI_Aint bytes)
{
    MPI_Win win;
    char *base, mark = 7;
    int class, rc = (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(bytes, 1, MPI_INFO_NULL,
                                                                          MPI_COMM_WORLD, &base, &win);
    MPI_Error_class(rc, &class);
    if (class != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(rc, text, &(int){0});
        fprintf(stderr, "%s\n", text);
        return class == MPI_ERR_NO_MEM ? "no-memory" : "other-error";
    }
    memset(base, 1, bytes);
    MPI_Win_fence(0, win);
    MPI_Put(&mark, 1, MPI_CHAR, (rank + 1) % size, bytes - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    int right = base[0] == 1 && base[bytes - 1] == mark;
    MPI_Win_free(&win);
    return right ? "usable" : "wrong";
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!getenv("ERRORS_ARE_FATAL"))
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 1; i < argc; i++) {
        MPI_Aint bytes = strtol(argv[i], NULL, 10) << 10;
        if (strcmp(argv[i], "no-descriptors") == 0)
            while (open("/dev/null", O_RDONLY) >= 0)
                continue;
        for (int shared = 0; bytes && shared < 2; shared++)
            printf("%s %s\n", argv[i], try_window(shared, bytes));
    }
    return MPI_Finalize();
}
