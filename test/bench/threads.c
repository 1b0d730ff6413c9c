/* What one thread pays beside others in the same rank, in nanoseconds. It works with any MPI:
 *   mpicc -O2 -pthread threads.c && mpirun --bind-to none -n 1 ./a.out */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { ITERATIONS = 20000, ROUNDS = 31, WAITERS = 8, END = 1 };
enum work { SENDRECV, NONBLOCKING, SHARED_TYPE, FENCE, LOCK, LOCK_ALL, PSCW, REQUEST, WORKS };

static struct worker {
    _Alignas(128) pthread_t thread;
    MPI_Comm comm;
    MPI_Win win;
    double ns;
} workers[2];
static enum work work;
static MPI_Datatype column;

static MPI_Group self_group;

static inline void access_once(MPI_Win win, int *data)
{
    MPI_Request request;
    if (work == FENCE)
        MPI_Win_fence(0, win);
    if (work == LOCK)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    if (work == LOCK_ALL)
        MPI_Win_lock_all(0, win);
    if (work == PSCW) {
        MPI_Win_post(self_group, 0, win);
        MPI_Win_start(self_group, 0, win);
    }
    if (work == REQUEST) {
        MPI_Rget(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    } else {
        MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    }
    if (work == LOCK)
        MPI_Win_unlock(0, win);
    if (work == LOCK_ALL)
        MPI_Win_unlock_all(win);
    if (work == PSCW) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    }
}

static void *run(void *argument)
{
    struct worker *self = argument;
    int in[4], out[4] = {0};
    MPI_Request requests[2];
    MPI_Datatype type = work == SHARED_TYPE ? column : MPI_INT;
    if (work == REQUEST)
        MPI_Win_lock_all(0, self->win);
    double began = MPI_Wtime();
    for (int i = 0; i < ITERATIONS; i++) {
        if (work == SENDRECV) {
            MPI_Sendrecv(out, 1, type, 0, 0, in, 1, type, 0, 0, self->comm, MPI_STATUS_IGNORE);
        } else if (work >= FENCE) {
            access_once(self->win, out);
        } else {
            MPI_Irecv(in, 1, type, 0, 0, self->comm, &requests[0]);
            MPI_Isend(out, 1, type, 0, 0, self->comm, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
    }
    self->ns = (MPI_Wtime() - began) * 1e9 / ITERATIONS;
    if (work == REQUEST)
        MPI_Win_unlock_all(self->win);
    if (work == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, self->win);
    return NULL;
}

/* The slower thread's time, in the best round. */
static double time_threads(int threads)
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double slowest = 0;
        for (int i = 0; i < threads; i++)
            pthread_create(&workers[i].thread, NULL, run, &workers[i]);
        for (int i = 0; i < threads; i++) {
            pthread_join(workers[i].thread, NULL);
            slowest = workers[i].ns > slowest ? workers[i].ns : slowest;
        }
        best = round == 0 || slowest < best ? slowest : best;
    }
    return best;
}

static void *await_the_end(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, END, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static double time_beside_waiters(void)
{
    pthread_t waiters[WAITERS];
    for (int i = 0; i < WAITERS; i++)
        pthread_create(&waiters[i], NULL, await_the_end, NULL);
    usleep(50000);
    double ns = time_threads(1);
    for (int i = 0; i < WAITERS; i++)
        MPI_Send(NULL, 0, MPI_INT, 0, END, MPI_COMM_WORLD);
    for (int i = 0; i < WAITERS; i++)
        pthread_join(waiters[i], NULL);
    return ns;
}

int main(void)
{
    static const char *const names[WORKS] = {"MPI_Sendrecv",
                                             "MPI_Irecv, MPI_Isend, MPI_Waitall",
                                             "the same, with one derived datatype for all",
                                             "put, fence",
                                             "lock, put, unlock",
                                             "lock_all, put, unlock_all",
                                             "post, start, put, complete, wait",
                                             "MPI_Rget, wait"};
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Type_vector(2, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Comm_group(MPI_COMM_WORLD, &self_group);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
        MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){NULL}, &workers[i].win);
    }
    puts("| case | one thread | two threads | one, beside 8 waiting |");
    for (work = 0; work < WORKS; work++) {
        double one = time_threads(1), two = time_threads(2);
        printf("| %s | %.0f | %.0f | %.0f |\n", names[work], one, two, time_beside_waiters());
    }
    for (int i = 0; i < 2; i++)
        MPI_Win_free(&workers[i].win);
    return MPI_Finalize();
}
