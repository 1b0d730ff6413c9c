/* Leaves a window open, and prints from an exit handler, as Fortran's and C++'s files are flushed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void speak(void)
{
    puts("last words");
}

int main(void)
{
    MPI_Win win;
    atexit(speak);
    MPI_Init(NULL, NULL);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    return MPI_Finalize();
}
