/* Hangs, or only seems to, in the way that its first argument names. Takes three ranks or more. */
#include <mpi-ext.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* Twice as long as it takes to find a hang. */
#define LONG_US 1300000

static int rank, word;
static char large[1 << 20];
static MPI_Win win;
static sem_t go;

static MPI_Group group_of(int first, int last)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{first, last, 1}}, &group);
    return group;
}

static void receive_from(int source)
{
    MPI_Recv(&word, 1, MPI_INT, source, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void lock(int target)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    MPI_Get(&word, 1, MPI_INT, target, 0, 1, MPI_INT, win);
    MPI_Win_flush(target, win);
}

static void let_rank_2_hold_the_lock(void)
{
    if (rank == 2)
        lock(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void missed_unlock(void)
{
    let_rank_2_hold_the_lock();
    if (rank == 0)
        lock(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void lock_all(void)
{
    let_rank_2_hold_the_lock();
    if (rank == 0)
        MPI_Win_lock_all(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Nobody but the holder knows of a lock_all that has raised a flag. */
static void missed_unlock_all(void)
{
    for (int i = 0; i < 1000; i++) {
        MPI_Win_lock_all(0, win);
        MPI_Win_unlock_all(win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2)
        MPI_Win_lock_all(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        lock(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void fence(void)
{
    if (rank == 1)
        receive_from(MPI_ANY_SOURCE);
    MPI_Win_fence(0, win);
}

static void opening_fence(void)
{
    if (rank == 1)
        receive_from(MPI_ANY_SOURCE);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
}

static void notification(void)
{
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 4);
    MPI_Win_lock_all(0, win);
    MPIX_Put_notify(&rank, 0, MPI_INT, (rank + 1) % 3, 0, 0, MPI_INT, 3, win);
    MPIX_Win_wait_notify_value(win, 3, 2, &(MPI_Count){0});
}

static void active(void)
{
    if (rank == 0) {
        MPI_Win_post(group_of(1, 2), 0, win);
        MPI_Win_wait(win);
    } else if (rank == 1) {
        MPI_Win_start(group_of(0, 0), 0, win);
        MPI_Win_complete(win);
        MPI_Win_free(&win);
    } else {
        MPI_Win_start(group_of(1, 1), 0, win);
    }
}

static void messages(void)
{
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Send(large, sizeof large, MPI_CHAR, 1, 3, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Irecv(large, 1, MPI_CHAR, 2, 4, MPI_COMM_WORLD, &requests[0]);
        MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Probe(0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void finalize(void)
{
    MPI_Win_free(&win);
    if (rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void alone(void)
{
    receive_from(rank);
}

static void *receive_in_thread(void *unused)
{
    receive_from(0);
    return unused;
}

static void joined_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, receive_in_thread, NULL);
    pthread_join(threads[0], NULL);
}

static void *send_late(void *after_signal)
{
    if (after_signal)
        while (sem_wait(&go) != 0)
            ;
    else
        usleep(LONG_US);
    MPI_Send(&word, 1, MPI_INT, rank, 7, MPI_COMM_WORLD);
    return NULL;
}

static void await_thread(void *after_signal)
{
    pthread_t thread;
    pthread_create(&thread, NULL, send_late, after_signal);
    receive_from(rank);
    pthread_join(thread, NULL);
}

static void late_thread(void)
{
    if (rank == 1)
        await_thread(NULL);
}

static void on_signal(int number)
{
    (void)number;
    sem_post(&go);
}

static void timer(void)
{
    if (rank != 1)
        return;
    sem_init(&go, 0, 0);
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {LONG_US / 1000000, LONG_US % 1000000}}, NULL);
    await_thread(&go);
}

static void await_signal_from_child(int number)
{
    if (rank != 1)
        return;
    sem_init(&go, 0, 0);
    signal(number, on_signal);
    if (fork() == 0) {
        usleep(LONG_US);
        _exit(number == SIGCHLD ? 0 : kill(getppid(), number));
    }
    await_thread(&go);
}

static void thread_awaits_child(void)
{
    await_signal_from_child(SIGCHLD);
}

static void thread_awaits_sigterm(void)
{
    await_signal_from_child(SIGTERM);
}

static void slow_holder(void)
{
    let_rank_2_hold_the_lock();
    if (rank == 2)
        usleep(LONG_US);
    else
        lock(1);
    MPI_Win_unlock(1, win);
}

/* Rank 1 is stopped in its receive, and then gets the message. */
static void stopped(void)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 1)
        receive_from(0);
    if (rank != 0)
        return;
    usleep(100000);
    kill(pid, SIGSTOP);
    printf("%d\n", pid);
    MPI_Send(&word, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

/* Once the file "send" exists, the last rank sends what the others wait for, and waits for them in turn. */
static void gated(void)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Bcast(&word, 1, MPI_INT, size - 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d %d\n", rank, getpid());
    fflush(stdout);
    if (rank == size - 1)
        await_file("send");
    MPI_Bcast(&word, 1, MPI_INT, size - 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 waits, while the others pass a word round and so sleep nearly all of the time. */
static void relay(void)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (double end = MPI_Wtime() + 2e-6 * LONG_US; rank && !word;) {
        if (rank != 1)
            receive_from(rank - 1);
        word |= rank == 1 && MPI_Wtime() > end;
        MPI_Send(&word, 1, MPI_INT, rank % (size - 1) + 1, 7, MPI_COMM_WORLD);
        if (rank == 1)
            receive_from(size - 1);
    }
}

/* The program's own SIGUSR1 wakes a thread, which ends the wait. */
static void thread_awaits_sigusr1(void)
{
    sem_init(&go, 0, 0);
    signal(SIGUSR1, on_signal);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d %d\n", rank, getpid());
    fflush(stdout);
    await_thread(&go);
}

/* Goes on until the file "stop" exists. */
static void live(void)
{
    let_rank_2_hold_the_lock();
    puts("ready");
    fflush(stdout);
    if (rank == 0) {
        lock(1);
    } else if (rank == 1) {
        for (int found = 0; !found;)
            MPI_Iprobe(2, 7, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        receive_from(2);
    } else if (rank == 2) {
        await_file("stop");
        MPI_Send(&word, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
    }
    if (rank == 0 || rank == 2)
        MPI_Win_unlock(1, win);
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                            \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(missed_unlock),
                WAY(lock_all),
                WAY(missed_unlock_all),
                WAY(gated),
                WAY(relay),
                WAY(thread_awaits_sigusr1),
                WAY(fence),
                WAY(opening_fence),
                WAY(notification),
                WAY(active),
                WAY(messages),
                WAY(finalize),
                WAY(alone),
                WAY(joined_threads),
                WAY(late_thread),
                WAY(timer),
                WAY(slow_holder),
                WAY(stopped),
                WAY(live),
                WAY(thread_awaits_child),
                WAY(thread_awaits_sigterm)};
    int level =
        strstr(argv[1], "thread") || !strcmp(argv[1], "timer") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *base;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_name(win, argc > 2 ? argv[2] : "grid");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    if (win != MPI_WIN_NULL)
        MPI_Win_free(&win);
    return MPI_Finalize();
}
