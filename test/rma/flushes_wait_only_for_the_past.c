// RUN: ranks=4
/* A flush that waited for another thread's lock, or for its later operations, would never return here. */
#include "windows.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { FIRST_LOCK = 2, SECOND_LOCK = 3, STREAMS = 3 };

static struct window w;
static const long one = 1;
static atomic_bool stop;
static atomic_long issued;

static void put_to(int target)
{
    MPI_Put(&one, 1, MPI_LONG, target, at(&w, target, 0), 1, MPI_LONG, w.win);
}

static void *take_the_first_lock(void *unused)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, FIRST_LOCK, 0, w.win);
    MPI_Win_unlock(FIRST_LOCK, w.win);
    return unused;
}

/* Rank 1 keeps the first lock until it has had the second, which rank 0 releases after its flush. */
static void beside_a_waiting_lock(int (*flush_all)(MPI_Win))
{
    int held = rank ? FIRST_LOCK : SECOND_LOCK;
    if (rank < 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, held, 0, w.win);
        put_to(held);
        MPI_Win_flush(held, w.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_the_first_lock, NULL);
        usleep(20000);
        put_to(SECOND_LOCK);
        flush_all(w.win);
        MPI_Win_unlock(SECOND_LOCK, w.win);
        pthread_join(thread, NULL);
    } else if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, SECOND_LOCK, 0, w.win);
        MPI_Win_unlock(SECOND_LOCK, w.win);
        MPI_Win_unlock(FIRST_LOCK, w.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void *stream_gets(void *sink)
{
    for (; !stop; issued++)
        MPI_Get(sink, 1, MPI_LONG, 1, at(&w, 1, 8), 1, MPI_LONG, w.win);
    return NULL;
}

static void beside_endless_gets(void)
{
    static long sinks[STREAMS];
    pthread_t threads[STREAMS];
    MPI_Win_lock_all(0, w.win);
    for (int i = 0; i < STREAMS; i++)
        pthread_create(&threads[i], NULL, stream_gets, &sinks[i]);
    while (issued < 1000)
        usleep(1000);
    for (int i = 0; i < 5; i++) {
        put_to(1);
        MPI_Win_flush(1, w.win);
    }
    stop = true;
    for (int i = 0; i < STREAMS; i++)
        pthread_join(threads[i], NULL);
    MPI_Win_unlock_all(w.win);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    w = window_on(HEAP, 64);
    beside_a_waiting_lock(MPI_Win_flush_all);
    beside_a_waiting_lock(MPI_Win_flush_local_all);
    if (rank == 0)
        beside_endless_gets();
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(own_long(&w, 0), rank != 0);
    window_free(&w);
    return test_finish();
}
