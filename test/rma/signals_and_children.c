// RUN: ranks=3
/* Ranks fork, run commands and take a timer signal every millisecond in the middle of their epochs. */
#include "windows.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CELLS 100000
#define ROUNDS 6

static volatile sig_atomic_t ticks;

static void tick(int signal_number)
{
    (void)signal_number;
    ticks = 1;
}

static void spawn_children(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(3);
    while (waitpid(child, &status, 0) < 0)
        CHECK_EQ(errno, EINTR);
    CHECK_EQ(WEXITSTATUS(status), 3);
    CHECK_EQ(WEXITSTATUS(system("exit 4")), 4); // NOLINT(cert-env33-c)
}

static void sums_stay_exact(struct window *w)
{
    static long ones[CELLS];
    for (int i = 0; i < CELLS; i++)
        ones[i] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        MPI_Accumulate(ones, CELLS, MPI_LONG, 0, at(w, 0, 0), CELLS, MPI_LONG, MPI_SUM, w->win);
        if (round == rank)
            spawn_children();
        MPI_Win_unlock(0, w->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(w->win);
    for (long i = 0; rank == 0 && i < CELLS; i++)
        CHECK_EQ(own_long(w, 8 * i), ROUNDS * size);
}

static volatile sig_atomic_t faults_seen;

static void count_fault(int number)
{
    (void)number;
    faults_seen++;
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    static const int faults[] = {SIGBUS, SIGILL, SIGFPE, SIGSEGV};
    for (int i = 0; i < 4; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = count_fault}, NULL);
    test_init();
    on_every_memory(8L * CELLS, sums_stay_exact);
    CHECK(ticks);
    for (int i = 0; i < 4; i++)
        raise(faults[i]);
    CHECK_EQ(faults_seen, 4);
    return test_finish();
}
