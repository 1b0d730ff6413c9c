// RUN: ranks=2
#include "windows.h"

#include <pthread.h>

#define THREADS 8
#define ROUNDS 100

struct task {
    struct window *w;
    long index;
};

static void in_threads(int count, struct window *windows, int window_step, void *(*body)(void *))
{
    pthread_t threads[THREADS];
    struct task tasks[THREADS];
    for (long i = 0; i < count; i++) {
        tasks[i] = (struct task){&windows[i * window_step], i};
        CHECK_EQ(pthread_create(&threads[i], NULL, body, &tasks[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *count_and_copy(void *argument)
{
    const struct task *task = argument;
    struct window *w = task->w;
    int target = next_rank();
    MPI_Aint slot = at(w, target, 8192 + 64 * task->index);
    MPI_Datatype spread;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &spread);
    MPI_Type_commit(&spread);
    for (long round = 0, last = -1; round < ROUNDS; round++) {
        long seen = fetch_and_add(w, 0, 0, 1), sent[2] = {round, seen}, back[2];
        CHECK(seen > last);
        last = seen;
        MPI_Put(sent, 2, MPI_LONG, target, slot, 1, spread, w->win);
        MPI_Win_flush_all(w->win);
        MPI_Request request;
        MPI_Rget(back, 2, MPI_LONG, target, slot, 1, spread, w->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(back[0] == round && back[1] == seen);
    }
    MPI_Type_free(&spread);
    return NULL;
}

static void threads_share_one_epoch(struct window *w)
{
    MPI_Win_lock_all(0, w->win);
    in_threads(THREADS, w, 0, count_and_copy);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(fetch_and_add(w, 0, 0, 0), (long)THREADS * ROUNDS * size);
    MPI_Win_unlock_all(w->win);
}

static void *lock_one_target(void *argument)
{
    const struct task *task = argument;
    int target = (int)task->index;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, task->w->win);
        long first = fetch_and_add(task->w, target, 0, 1);
        CHECK_EQ(fetch_and_add(task->w, target, 0, 1), first + 1);
        MPI_Win_unlock(target, task->w->win);
    }
    return NULL;
}

static void threads_lock_different_targets(struct window *w)
{
    in_threads(size, w, 0, lock_one_target);
}

static void exchange(struct window *w, int round)
{
    long value = round;
    epoch_begin(w->win, PSCW);
    MPI_Put(&value, 1, MPI_LONG, next_rank(), at(w, next_rank(), 0), 1, MPI_LONG, w->win);
    epoch_end(w->win, PSCW);
    CHECK_EQ(own_long(w, 0), round);
}

static void *exchange_often(void *argument)
{
    for (int round = 0; round < ROUNDS / 4; round++)
        exchange(((struct task *)argument)->w, round);
    return NULL;
}

/* Rank 1 takes the windows in turn, so one of rank 0's threads is blocked all through the other's work. */
static void a_blocked_thread_never_stops_another(enum memory memory)
{
    struct window windows[2] = {window_on(memory, 8), window_on(memory, 8)};
    in_threads(2, windows, 1, exchange_often);
    if (rank == 0)
        in_threads(2, windows, 1, exchange_often);
    for (int i = 0; rank == 1 && i < 2; i++)
        exchange_often(&(struct task){&windows[i], 0});
    window_free(&windows[0]);
    window_free(&windows[1]);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    on_every_memory(20000, threads_share_one_epoch);
    on_every_memory(8, threads_lock_different_targets);
    for (enum memory memory = 0; memory < MEMORIES; memory++)
        a_blocked_thread_never_stops_another(memory);
    return test_finish();
}
