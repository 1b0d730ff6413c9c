/* Two ranks make the slip that the argument names. Comments mark the lines that reports must name. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *slip;
static int *volatile nowhere;

static int is(const char *name)
{
    return strcmp(slip, name) == 0;
}

static void store(void)
{
    *nowhere = 1; // crash
}

static int descend(volatile char *above) // NOLINT(misc-no-recursion)
{
    volatile char frame[4096] = {*above};
    return nowhere ? 0 : descend(frame) + frame[1]; // overflow
}

static void on_fault(int number)
{
    _exit(number + 40);
}

static void put_at(MPI_Aint place, MPI_Win win)
{
    static double value;
    MPI_Put(&value, 1, MPI_DOUBLE, is("race"), place, 1, MPI_DOUBLE, win); // range
}

int main(int argc, char **argv)
{
    int rank, length;
    double *base;
    MPI_Win win;
    slip = argv[1];
    if (is("handled"))
        signal(SIGSEGV, on_fault);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(64, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win); // made
    MPI_Win_fence(0, win);
    if (rank == 1 && (is("crash") || is("handled")))
        store(); // crash-caller
    if (rank == 1 && is("overflow"))
        descend("");
    if (rank == 1 && is("range"))
        put_at(8, win); // range-caller
    if (is("race")) {
        put_at(0, win);
        MPI_Win_fence(0, win);
    }
    if (rank == 1 && is("string")) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        int code = MPI_Put(base, 1, MPI_DOUBLE, 0, 8, 1, MPI_DOUBLE, win);
        MPI_Error_string(code, text, &length);
        printf("%d %s\n", code == MPI_ERR_RMA_RANGE, text);
    }
    while (rank == 1 && is("busy"))
        sleep(1); // busy
    if (rank == 1 && (is("hang") || is("race")))
        MPI_Barrier(MPI_COMM_WORLD); // barrier
    MPI_Win_fence(0, win);           // fence
    MPI_Win_free(&win);
    return MPI_Finalize();
}
