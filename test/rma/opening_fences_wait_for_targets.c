// RUN: ranks=3
#include "windows.h"

#include <unistd.h>

#define LONGS 20000

static void signal_to(int other)
{
    MPI_Send(NULL, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD);
}

static void await_signal(int other)
{
    MPI_Recv(NULL, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 2 enters only once rank 0 has left the fence and has its data from rank 1, which enters late. */
static void only_for_targets(struct window *w, int count)
{
    static long fetched[LONGS];
    long *memory = (long *)w->base;
    if (rank == 1) {
        usleep(3000);
        for (int i = 0; i < count; i++)
            memory[i] = count + i;
    } else if (rank == 2) {
        await_signal(0);
    }
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
    if (rank == 0) {
        MPI_Request request;
        MPI_Rget(fetched, count, MPI_LONG, 1, at(w, 1, 0), count, MPI_LONG, w->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            CHECK_EQ(fetched[i], count + i);
        signal_to(2);
    }
    MPI_Win_fence(0, w->win);
}

/* Whatever follows the fence, and whichever ranks give the assertion, a late rank's store comes first. */
static void late_stores_come_first(struct window *w, int way)
{
    long value = 100 + way;
    if (rank == 1) {
        usleep(2000);
        *(long *)w->base = -1;
    }
    MPI_Win_fence(way == 1 && rank == 2 ? 0 : MPI_MODE_NOPRECEDE, w->win);
    if (way == 2)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
    if (way == 3 && rank == 0)
        MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
    if (rank == (way == 1 ? 2 : 0))
        MPI_Put(&value, 1, MPI_LONG, 1, at(w, 1, 0), 1, MPI_LONG, w->win);
    if (way == 3 && rank == 0)
        MPI_Win_unlock_all(w->win);
    MPI_Win_fence(0, w->win);
    CHECK(rank != 1 || own_long(w, 0) == value);
}

static void every_case(struct window *w)
{
    /* Loads and stores in a shared window need the whole fence. */
    for (int count = 1; count <= LONGS && w->memory != SHARED; count *= 141)
        only_for_targets(w, count);
    for (int way = 0; way < 4; way++)
        late_stores_come_first(w, way);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
}

int main(void)
{
    test_init();
    on_every_memory(8L * LONGS, every_case);
    return test_finish();
}
