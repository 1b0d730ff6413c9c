// RUN: ranks=3 configs=sm
/* Single words of mapped memory take no lock, so an origin may be stopped at any instruction. */
#include "windows.h"

#include <signal.h>
#include <unistd.h>

#define STOPS 60

static bool is_stopped(pid_t process)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE *file = fopen(path, "r");
    CHECK_EQ(fscanf(file, "%*d %*s %c", &state), 1);
    fclose(file);
    return state == 'T';
}

static void add_beside_a_stopped_rank(struct window *w)
{
    int victim = getpid();
    long added = 1;
    MPI_Bcast(&victim, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Win_lock_all(0, w->win);
    fetch_and_add(w, 0, 0, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    for (; rank == 1 && !own_long(w, 8); added++)
        fetch_and_add(w, 0, 0, 1);
    for (int stop = 0; rank == 2 && stop < STOPS; stop++, added++) {
        usleep(300);
        kill(victim, SIGSTOP);
        while (!is_stopped(victim))
            usleep(50);
        fetch_and_add(w, 0, 0, 1);
        kill(victim, SIGCONT);
    }
    if (rank == 2)
        fetch_and_add(w, 1, 8, 1);
    MPI_Win_unlock_all(w->win);
    MPI_Allreduce(MPI_IN_PLACE, &added, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK(rank || own_long(w, 0) == added);
}

int main(void)
{
    test_init();
    on_memory(ALLOCATED, 16, add_beside_a_stopped_rank);
    return test_finish();
}
