// RUN: ranks=1,2,3
/* Threads that block in MPI at once, each making communicators of its own and sharing one for messages. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 40, LONG = 20000 };

static MPI_Comm comms[THREADS];

static void *work(void *argument)
{
    int thread = (MPI_Comm *)argument - comms, *out = calloc(2 * LONG, sizeof(int)), *in = out + LONG;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm copy;
        MPI_Request request;
        int count = round % 2 ? LONG : 1, sum;
        MPI_Comm_dup(comms[thread], &copy);
        MPI_Iallreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, copy, &request);
        /* Each thread feeds another, so that a blocked one must never hold the rest up. */
        out[count - 1] = round * THREADS + thread;
        MPI_Sendrecv(out, count, MPI_INT, next, (thread + 1) % THREADS, in, count, MPI_INT, previous, thread,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(in[count - 1], round * THREADS + (thread + THREADS - 1) % THREADS);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, thread * size);
        MPI_Comm_free(&copy);
    }
    free(out);
    return NULL;
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &comms[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
    return test_finish();
}
