// RUN: ranks=2,5
/* A window changes how it holds lock_all when it first sees one, and again at the next exclusive lock. So
 * each round has a fresh window, in which the two kinds begin in another order. */
#include "windows.h"

#include <sched.h>

#define ROUNDS 24

/* Each word is odd only while somebody holds its lock exclusively. */
static void write_twice(const struct window *w, int target)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    CHECK_EQ(fetch_and_add(w, target, 0, 1) % 2, 0);
    sched_yield();
    CHECK_EQ(fetch_and_add(w, target, 0, 1) % 2, 1);
    MPI_Win_unlock(target, w->win);
}

static void read_twice(const struct window *w, int target)
{
    MPI_Win_lock_all(0, w->win);
    long first = fetch_and_add(w, target, 0, 0);
    sched_yield();
    CHECK(first % 2 == 0 && fetch_and_add(w, target, 0, 0) == first);
    MPI_Win_unlock_all(w->win);
}

/* The holder stays outside MPI while an exclusive lock waits for it, and after it has let go. */
static void a_holder_that_computes(struct window *w)
{
    for (int i = 0; i < 20; i++)
        read_twice(w, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    int holder = size - 1;
    if (rank == holder)
        MPI_Win_lock_all(0, w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        write_twice(w, holder);
    if (rank != holder)
        return;
    for (double end = MPI_Wtime() + 0.01; MPI_Wtime() < end;)
        CHECK_EQ(own_long(w, 0), 0);
    MPI_Win_unlock_all(w->win);
    while (own_long(w, 0) < 2)
        sched_yield();
}

int main(void)
{
    test_init();
    for (int round = 0; round < ROUNDS; round++) {
        struct window w = window_on(round % 2 ? ALLOCATED : HEAP, 8);
        int target = round % size;
        long writes = 0;
        /* On one node, flags are allowed only after some epochs. */
        for (int i = 0; round % 3 == 0 && i < 17; i++)
            read_twice(&w, target);
        for (int step = 0; step < 4; step++) {
            bool writing = (rank + step + round / 3) % 3 == 0;
            (writing ? write_twice : read_twice)(&w, target);
            writes += writing;
        }
        MPI_Allreduce(MPI_IN_PLACE, &writes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(own_long(&w, 0), rank == target ? 2 * writes : 0);
        window_free(&w);
    }
    on_memory(ALLOCATED, 8, a_holder_that_computes);
    return test_finish();
}
