// RUN: ranks=2
/* Rank 0's operation returns only once rank 1 has written into its window, so a rank that is in a callback
 * must count as one that computes. */
#include "windows.h"

#include <sched.h>

static struct window *window;

static void wait_for_a_write(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    __atomic_store_n((long *)window->base, 1, __ATOMIC_RELEASE);
    while (!own_long(window, 8))
        sched_yield();
}

/* The operation runs while rank 0 waits for the request. */
static void write_during_the_callback(struct window *w)
{
    MPI_Op op;
    MPI_Request request;
    int operand = 0, result;
    window = w;
    MPI_Op_create(wait_for_a_write, true, &op);
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Ireduce(&operand, &result, 1, MPI_INT, op, 0, MPI_COMM_WORLD, &request);
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        while (!fetch_and_add(w, 0, 0, 0))
            sched_yield();
        /* More than an origin would carry out by itself. */
        for (int i = 0; i < 8; i++)
            MPI_Accumulate(&(long){i == 7}, 1, MPI_LONG, 0, at(w, 0, 8), 1, MPI_LONG, MPI_SUM, w->win);
        MPI_Win_unlock(0, w->win);
    }
    CHECK_EQ(own_long(w, 8), rank == 0);
    MPI_Op_free(&op);
}

int main(void)
{
    test_init();
    on_every_memory(16, write_during_the_callback);
    return test_finish();
}
