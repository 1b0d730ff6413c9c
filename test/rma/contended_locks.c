// RUN: ranks=2,4,16
#include "windows.h"

#include <unistd.h>

static int rounds;

static long get_long(struct window *w, int target, MPI_Aint offset)
{
    long value;
    MPI_Get(&value, 1, MPI_LONG, target, at(w, target, offset), 1, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
    return value;
}

static void put_long(struct window *w, int target, MPI_Aint offset, long value)
{
    MPI_Put(&value, 1, MPI_LONG, target, at(w, target, offset), 1, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
}

static void readers_never_see_half_a_write(struct window *w)
{
    for (int i = 0; i < rounds; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        long count = get_long(w, 0, 0) + 1;
        put_long(w, 0, 0, count);
        put_long(w, 0, 8, count);
        MPI_Win_unlock(0, w->win);
        i % 8 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win) : MPI_Win_lock_all(0, w->win);
        count = get_long(w, 0, 0);
        CHECK_EQ(get_long(w, 0, 8), count);
        i % 8 ? MPI_Win_unlock(0, w->win) : MPI_Win_unlock_all(w->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(w->win);
    CHECK(rank != 0 || own_long(w, 0) == (long)rounds * size);
}

/* The crowd holds the lock without a gap until the one rank of the other type has had it. */
static void nobody_starves(struct window *w, int crowd_type, int lone_type, MPI_Aint flag)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        usleep(2000);
        MPI_Win_lock(lone_type, 0, 0, w->win);
        put_long(w, 0, flag, 1);
        MPI_Win_unlock(0, w->win);
    }
    for (long seen = rank == size - 1; !seen;) {
        MPI_Win_lock(crowd_type, 0, 0, w->win);
        seen = get_long(w, 0, flag);
        usleep(200);
        MPI_Win_unlock(0, w->win);
    }
}

static void neither_side_starves(struct window *w)
{
    nobody_starves(w, MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE, 0);
    nobody_starves(w, MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED, 8);
}

/* Highest rank first, touching the second target first, against lock_all. */
static void locks_taken_in_one_order_never_deadlock(struct window *w)
{
    for (int i = 0; i < 4; i++) {
        if (rank % 2) {
            MPI_Win_lock_all(0, w->win);
            long low = get_long(w, 0, 0);
            CHECK_EQ(get_long(w, 1, 0), low);
            MPI_Win_unlock_all(w->win);
            continue;
        }
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        usleep(300);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        put_long(w, 0, 0, get_long(w, 0, 0) + 1);
        put_long(w, 1, 0, get_long(w, 1, 0) + 1);
        MPI_Win_unlock(1, w->win);
        MPI_Win_unlock(0, w->win);
    }
}

static void a_rank_asleep_on_a_lock_serves_the_holder(struct window *w)
{
    static char message[1 << 20];
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
    if (rank == 1)
        MPI_Irecv(message, sizeof message, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        usleep(3000);
        MPI_Ssend(message, sizeof message, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        *(long *)w->base = 5;
        MPI_Win_unlock(0, w->win);
    } else if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        CHECK_EQ(get_long(w, 0, 0), 5);
        MPI_Win_unlock(0, w->win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(void)
{
    test_init();
    rounds = (strcmp(test_config(), "sm") == 0 ? 1600 : 160) / size / (size > 4 ? 2 : 1);
    on_every_memory(16, readers_never_see_half_a_write);
    for (enum memory memory = ALLOCATED; memory <= HEAP; memory += HEAP) {
        on_memory(memory, 16, neither_side_starves);
        on_memory(memory, 16, locks_taken_in_one_order_never_deadlock);
        on_memory(memory, 16, a_rank_asleep_on_a_lock_serves_the_holder);
    }
    return test_finish();
}
