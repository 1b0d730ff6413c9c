/* Prints the instructions that one exchange of rank 0 with itself takes: with empty queues, behind rank 1's
 * messages, and behind receives that wait for rank 1. Each rank is the child of a process that counts its
 * single steps. */
#include "check.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BACKLOG = 10000, TOO_MANY_STEPS = 20000 };

static void exchange(void)
{
    int in, out = 0;
    MPI_Request request;
    MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&in, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void count_an_exchange(void)
{
    for (int i = 0; i < 1000; i++)
        exchange();
    raise(SIGUSR1);
    exchange();
    raise(SIGUSR2);
}

static int count_steps(pid_t child)
{
    int status;
    for (long steps = -1; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        long number = WSTOPSIG(status);
        if (number == SIGUSR2)
            printf("%ld\n", steps);
        steps = number == SIGUSR1 ? 0 : number == SIGUSR2 ? -1 : steps + (number == SIGTRAP);
        bool is_ours = number == SIGUSR1 || number == SIGUSR2 || number == SIGTRAP;
        ptrace(steps >= 0 && steps < TOO_MANY_STEPS ? PTRACE_SINGLESTEP : PTRACE_CONT, child, NULL,
               is_ours ? 0 : number);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(void)
{
    static MPI_Request requests[BACKLOG];
    pid_t child = fork();
    if (child)
        return count_steps(child);
    CHECK_EQ(ptrace(PTRACE_TRACEME, 0, NULL, NULL), 0);
    test_init();
    if (rank == 0) {
        count_an_exchange();
        MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        count_an_exchange();
        for (int i = 0; i < BACKLOG; i++)
            MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < BACKLOG; i++)
            MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        count_an_exchange();
        MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(BACKLOG, requests, MPI_STATUSES_IGNORE);
    }
    for (int round = 0; rank == 1 && round < 2; round++) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < BACKLOG; i++)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
    }
    return test_finish();
}
