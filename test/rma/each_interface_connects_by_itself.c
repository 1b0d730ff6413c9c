// RUN: ranks=2,3 configs=ucx*,mixed*,ofi-two-hosts,ofi-strict,ofi-*-two-hosts
// RUN: ranks=3 configs=sm
/* With MPI_THREAD_MULTIPLE, communicators and windows spread over VCIs, and a network connects each of those
 * when it is first used. */
#include "windows.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>

enum { THREADS = 4, ROUNDS = 50, LONG_COUNT = 40000 };

static int thread_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

/* Rank 0 sends as soon as it has the communicator, which may be before the receiver has opened its VCI. */
static void messages_wait_for_the_receivers_interface(MPI_Comm *comm)
{
    MPI_Request requests[ROUNDS];
    int values[ROUNDS];
    MPI_Comm_dup(MPI_COMM_WORLD, comm);
    for (int i = 0; rank == 0 && i < ROUNDS; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, size - 1, 0, *comm, &requests[i]);
    }
    if (rank == 0)
        MPI_Waitall(ROUNDS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; rank == size - 1 && i < ROUNDS; i++) {
        MPI_Recv(values, 1, MPI_INT, 0, 0, *comm, MPI_STATUS_IGNORE);
        CHECK_EQ(values[0], i);
    }
}

/* The target makes no call until the origin has finished. */
static void the_first_access_needs_no_target(struct window *w, int origin, int target)
{
    if (rank == origin) {
        long value = 7, found = 0, done = 1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
        MPI_Put(&value, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG, w->win);
        MPI_Win_flush(target, w->win);
        MPI_Get(&found, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG, w->win);
        MPI_Win_flush(target, w->win);
        CHECK_EQ(found, value);
        MPI_Accumulate(&done, 1, MPI_LONG, target, at(w, target, 0), 1, MPI_LONG, MPI_REPLACE, w->win);
        MPI_Win_unlock(target, w->win);
    }
    while (rank == target && !__atomic_load_n((long *)w->base, __ATOMIC_ACQUIRE))
        sched_yield();
    MPI_Barrier(MPI_COMM_WORLD);
}

struct task {
    struct window w;
    MPI_Comm comm;
    pthread_t thread;
};

static void *work(void *argument)
{
    struct task *task = argument;
    struct window *w = &task->w;
    long *outgoing = calloc(2 * (size_t)LONG_COUNT, sizeof(long)), *incoming = outgoing + LONG_COUNT;
    MPI_Win_lock_all(0, w->win);
    for (long round = 0; round < ROUNDS; round++) {
        int count = round % 16 ? 1 : LONG_COUNT, target = next_rank();
        long back = -1, sum = round;
        CHECK_EQ(fetch_and_add(w, target, 16, 1), round);
        MPI_Put(&round, 1, MPI_LONG, target, at(w, target, 24), 1, MPI_LONG, w->win);
        MPI_Win_flush(target, w->win);
        MPI_Get(&back, 1, MPI_LONG, target, at(w, target, 24), 1, MPI_LONG, w->win);
        MPI_Win_flush(target, w->win);
        CHECK_EQ(back, round);
        outgoing[count - 1] = round * size + rank;
        MPI_Sendrecv(outgoing, count, MPI_LONG, target, 0, incoming, count, MPI_LONG, previous_rank(), 0,
                     task->comm, MPI_STATUS_IGNORE);
        CHECK_EQ(incoming[count - 1], round * size + previous_rank());
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, task->comm);
        CHECK_EQ(sum, round * size);
    }
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(task->comm);
    for (long round = 0; round < ROUNDS; round++) {
        MPI_Win_fence(round % 3 ? MPI_MODE_NOPRECEDE : 0, w->win);
        MPI_Put(&round, 1, MPI_LONG, next_rank(), at(w, next_rank(), 32), 1, MPI_LONG, w->win);
        MPI_Win_fence(0, w->win);
        CHECK_EQ(((long *)w->base)[4], round);
    }
    free(outgoing);
    return NULL;
}

/* It has a VCI that was never opened to other ranks, and only the network's atomics reach its memory. */
static void a_window_of_one_rank_works(void)
{
    MPI_Info info = info_with("acc_single_intrinsic", "true");
    MPI_Win win;
    long *base, one = 1, before = -1;
    MPI_Win_allocate(sizeof *base, 1, info, MPI_COMM_SELF, &base, &win);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    for (long expected = 0; expected < 2; expected++) {
        MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
        CHECK_EQ(before, expected);
    }
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    int threads_before = thread_count();
    a_window_of_one_rank_works();
    struct task tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tasks[i].w = window_on(i % 2 ? ALLOCATED : DYNAMIC_HEAP, 64);
        the_first_access_needs_no_target(&tasks[i].w, (i + 1) % size, (i + 2) % size);
        if (i % 2 && size == 2)
            messages_wait_for_the_receivers_interface(&tasks[i].comm);
        else
            MPI_Comm_dup(MPI_COMM_WORLD, &tasks[i].comm);
    }
    /* Each worker has a helper. */
    CHECK(thread_count() > threads_before || strcmp(getenv("TEST_CONFIG") ?: "sm", "sm") == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&tasks[i].thread, NULL, work, &tasks[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(tasks[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&tasks[i].comm);
        window_free(&tasks[i].w);
    }
    return test_finish();
}
