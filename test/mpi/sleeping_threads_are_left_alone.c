// RUN: ranks=1,2 env="OMPI_MCA_mpi_detect_hangs=0"
// RUN: ranks=2 env="OMPI_MCA_mpi_detect_hangs=0 OMPI_MCA_mpi_vcis=1"
// RUN: ranks=2 env="OMPI_MCA_mpi_detect_hangs=0 OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo"
/* Threads that wait for something else are not woken by a thread that works, and each is woken when its own
 * wait is over, whichever of them was polling for the others. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WAITERS = 8, EXCHANGES = 3000, END = 100 };
enum kind { RECEIVE_BESIDE_THE_WORK, RECEIVE, PROBE, REQUESTS_OF_TWO_COMMUNICATORS, WINDOW, KINDS };

static struct waiter {
    enum kind kind;
    int tag;
    MPI_Comm comm;
    MPI_Win win;
    pthread_t thread;
    _Atomic int id;
    long switches;
} waiters[WAITERS];
static MPI_Group self;

static void *wait_for_the_end(void *argument)
{
    struct waiter *waiter = argument;
    MPI_Request requests[2];
    waiter->id = (int)syscall(SYS_gettid);
    if (waiter->kind == PROBE)
        MPI_Probe(rank, waiter->tag, waiter->comm, MPI_STATUS_IGNORE);
    if (waiter->kind == WINDOW) {
        MPI_Win_wait(waiter->win);
    } else if (waiter->kind == REQUESTS_OF_TWO_COMMUNICATORS) {
        MPI_Irecv(NULL, 0, MPI_INT, rank, waiter->tag, waiter->comm, &requests[0]);
        MPI_Irecv(NULL, 0, MPI_INT, rank, waiter->tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, rank, waiter->tag,
                 waiter->kind == RECEIVE_BESIDE_THE_WORK ? MPI_COMM_WORLD : waiter->comm, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void end(struct waiter *waiter)
{
    if (waiter->kind == WINDOW) {
        MPI_Win_start(self, 0, waiter->win);
        MPI_Win_complete(waiter->win);
    }
    if (waiter->kind == RECEIVE_BESIDE_THE_WORK || waiter->kind == REQUESTS_OF_TWO_COMMUNICATORS)
        MPI_Send(NULL, 0, MPI_INT, rank, waiter->tag, MPI_COMM_WORLD);
    if (waiter->kind != RECEIVE_BESIDE_THE_WORK && waiter->kind != WINDOW)
        MPI_Send(NULL, 0, MPI_INT, rank, waiter->tag, waiter->comm);
    pthread_join(waiter->thread, NULL);
    waiter->id = 0;
}

/* How often the thread has left a core; -1 unless it sleeps now. */
static long switches_of(const struct waiter *waiter)
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", waiter->id);
    FILE *status = waiter->id ? fopen(path, "r") : NULL;
    bool sleeps = false;
    long switches = 0;
    while (status && fgets(line, sizeof line, status)) {
        sleeps |= strncmp(line, "State:\tS", strlen("State:\tS")) == 0;
        if (strstr(line, "voluntary_ctxt_switches:"))
            switches += strtol(strchr(line, ':') + 1, NULL, 10);
    }
    if (status)
        fclose(status);
    return sleeps ? switches : -1;
}

/* Returns how many have run since the last call. */
static int count_disturbed(void)
{
    int disturbed = 0;
    for (struct waiter *waiter = waiters; waiter < waiters + WAITERS; waiter++) {
        long switches = switches_of(waiter);
        disturbed += switches < 0 || switches != waiter->switches;
        waiter->switches = switches;
    }
    return disturbed;
}

static void work_beside(enum kind kind)
{
    for (struct waiter *waiter = waiters; waiter < waiters + WAITERS; waiter++) {
        waiter->kind = kind;
        if (kind == WINDOW)
            MPI_Win_post(self, 0, waiter->win);
        CHECK_EQ(pthread_create(&waiter->thread, NULL, wait_for_the_end, waiter), 0);
    }
    do
        usleep(5000);
    while (count_disturbed());
    for (int i = 0, in; i < EXCHANGES; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, (rank + 1) % size, 0, &in, 1, MPI_INT, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int disturbed = count_disturbed();
    if (disturbed > 1)
        FAIL("%d waiters of kind %d were woken, where only the one that polls for all may be", disturbed,
             kind);
    for (int i = 0; i < WAITERS; i++)
        end(&waiters[kind % 2 ? i : WAITERS - 1 - i]);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    MPI_Comm_group(MPI_COMM_SELF, &self);
    for (int i = 0; i < WAITERS; i++) {
        waiters[i].tag = END + i;
        MPI_Comm_dup(MPI_COMM_WORLD, &waiters[i].comm);
        MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &waiters[i].win);
    }
    for (enum kind kind = 0; kind < KINDS; kind++)
        work_beside(kind);
    for (int i = 0; i < WAITERS; i++) {
        MPI_Win_free(&waiters[i].win);
        MPI_Comm_free(&waiters[i].comm);
    }
    MPI_Group_free(&self);
    return test_finish();
}
