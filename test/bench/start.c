/* The shortest one-sided program. With an argument it also times its steps, for the scaling table.
 * Rank 0 prints the largest figures of any rank. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>

#include "timing.h"

static double peak_resident_kib(void)
{
    char line[256];
    double peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtod(line + 6, NULL);
    fclose(status);
    return peak;
}

int main(int argc, char **argv)
{
    enum { RESIDENT, WINDOW, FENCE, FIGURES };
    double figures[FIGURES] = {0, 1e18, 1e18};
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < (argc > 1 ? 3 : 1); round++) {
        void *base;
        MPI_Win win;
        double began = now_ns();
        MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
        double made = now_ns();
        for (int i = 0; argc > 1 && i < 10; i++) {
            if (i)
                MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
            MPI_Win_fence(0, win);
        }
        double fence = (now_ns() - made) / 10;
        figures[WINDOW] = made - began < figures[WINDOW] ? made - began : figures[WINDOW];
        figures[FENCE] = fence < figures[FENCE] ? fence : figures[FENCE];
        MPI_Win_free(&win);
    }
    figures[RESIDENT] = peak_resident_kib();
    MPI_Allreduce(MPI_IN_PLACE, figures, FIGURES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("resident %.0f\nwindow %.0f\nfence %.0f\n", figures[RESIDENT], figures[WINDOW],
               figures[FENCE]);
    MPI_Finalize();
    return 0;
}
