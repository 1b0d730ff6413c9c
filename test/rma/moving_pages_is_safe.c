// RUN: ranks=2 configs=sm env="OMPI_MCA_osc_sm_share_pages=auto OMPI_MCA_osc_sm_move_seed=1"
// RUN: ranks=2 configs=sm args=privileged env="OMPI_MCA_osc_sm_share_pages=auto OMPI_MCA_osc_sm_move_seed=2"
#include "moving.h"
#include "usage.h"

#include <linux/io_uring.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define WORDS (BLOCK_BYTES / 8)
#define STRIDE 512

static long *block;
static MPI_Win win;

static void begin(void)
{
    block = calloc(1, BLOCK_BYTES);
    win = window_over(block, BLOCK_BYTES);
}

static void end(void)
{
    if (win != MPI_WIN_NULL)
        MPI_Win_free(&win);
    free(block);
}

static volatile long sweeps;
static atomic_bool stop;

static void sweep(void)
{
    for (long i = STRIDE; i < WORDS; i += STRIDE)
        ((volatile long *)block)[i]++;
    sweeps++;
}

static void check_sweeps(void)
{
    for (long i = STRIDE; i < WORDS; i += STRIDE)
        CHECK_EQ(block[i], sweeps);
    sweeps = 0;
}

static void *keep_sweeping(void *start)
{
    sem_wait(start);
    while (!stop)
        sweep();
    return NULL;
}

static void threads(bool from_the_start)
{
    pthread_t thread;
    sem_t start;
    begin();
    sem_init(&start, 0, from_the_start);
    stop = false;
    pthread_create(&thread, NULL, keep_sweeping, &start);
    usleep(100000);
    if (from_the_start) {
        check_stays(win, "another thread");
    } else {
        check_moves(win, block, 0);
        sem_post(&start);
    }
    while (!sweeps)
        sched_yield();
    MPI_Win_free(&win);
    stop = true;
    pthread_join(thread, NULL);
    CHECK_EQ(is_in_shared_pages(block + STRIDE), rank == 0 && !from_the_start);
    check_sweeps();

    /* A block that stayed shared can still grow, and then shares nothing with the pages that move next. */
    long *earlier = block = realloc(block, 2 * BLOCK_BYTES), first = earlier[STRIDE];
    begin();
    check_moves(win, block, 0);
    memset(block, 1, BLOCK_BYTES);
    CHECK_EQ(earlier[STRIDE], first);
    end();
    free(earlier);
}

static void on_alarm(int number)
{
    (void)number;
    sweep();
}

static void signal_handlers(void)
{
    signal(SIGALRM, on_alarm);
    for (int round = 0; round < 10; round++) {
        begin();
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
        check_moves(win, block, 0);
        MPI_Win_free(&win);
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
        check_sweeps();
        end();
    }
    signal(SIGALRM, SIG_DFL);
}

static void *wait_for(void *semaphore)
{
    sem_wait(semaphore);
    return NULL;
}

static void a_handler_could_run_on_an_idle_thread(void)
{
    pthread_t thread;
    sem_t done;
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, wait_for, &done);
    usleep(100000);
    signal(SIGUSR1, on_alarm);
    begin();
    check_stays(win, "a signal");
    end();
    signal(SIGUSR1, SIG_DFL);
    sem_post(&done);
    pthread_join(thread, NULL);
}

/* -1 if the kernel has no io_uring for us. */
static int pin_with_ring(void)
{
    int ring = (int)syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){0});
    struct iovec pages = {block + STRIDE, 8L * STRIDE};
    if (ring >= 0)
        syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &pages, 1);
    return ring;
}

static void unpin(int ring)
{
    syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0);
    close(ring);
    while (status_value("VmPin:"))
        usleep(1000);
}

static void pins(void)
{
    begin();
    int ring = pin_with_ring();
    if (ring >= 0) {
        check_stays(win, "pin");
        unpin(ring);
    }
    end();

    begin();
    check_moves(win, block, 0);
    ring = pin_with_ring();
    MPI_Win_free(&win);
    CHECK_EQ(is_in_shared_pages(block + STRIDE), rank == 0 && ring >= 0);
    if (ring >= 0)
        unpin(ring);
    memset(block, 3, BLOCK_BYTES);
    block = realloc(block, 2 * BLOCK_BYTES);
    CHECK(((char *)block)[BLOCK_BYTES - 1] == 3 && !is_in_shared_pages(block + STRIDE));
    end();

    unsigned long context = 0;
    begin();
    if (syscall(SYS_io_setup, 1, &context) == 0) {
        check_stays(win, "AIO");
        syscall(SYS_io_destroy, context);
    }
    end();

    begin();
    CHECK_EQ(mlock(block + STRIDE, 8), 0);
    check_stays(win, "locked");
    end();
}

static void advice_and_protection(void)
{
    begin();
    madvise((char *)block - 16 + getpagesize(), getpagesize(), MADV_WIPEONFORK);
    check_stays(win, "advice");
    end();

    begin();
    char *second_page = (char *)block - 16 + getpagesize();
    check_moves(win, block, 0);
    mprotect(second_page, getpagesize(), PROT_READ);
    MPI_Win_free(&win);
    CHECK_EQ(getcwd(second_page, 4096), NULL);
    end();
}

static bool scribble_in_child;

static void scribble(void)
{
    if (scribble_in_child)
        block[STRIDE] += 100;
}

/* Runs before any library's constructor, so that this handler runs before the library's. */
static void register_early(void)
{
    pthread_atfork(NULL, NULL, scribble);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void forks(void)
{
    begin();
    block[STRIDE] = block[2L * STRIDE] = 5;
    check_moves(win, block, 0);
    for (int round = 0; round < 2; round++) {
        scribble_in_child = round;
        pid_t child = fork();
        if (child == 0) {
            bool as_at_fork = block[STRIDE] == 5 + 100 * round && block[2L * STRIDE] == 5;
            memset(block, 9, BLOCK_BYTES);
            free(block);
            _exit(!as_at_fork);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK(block[STRIDE] == 5 && block[2L * STRIDE] == 5);
    }
    end();
}

static void freed_early(void)
{
    begin();
    check_moves(win, block, 0);
    char *start = (char *)block - 16;
    free(block);
    block = NULL;
    long *successor = mmap(start, BLOCK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(successor != MAP_FAILED);
    fill_pattern(successor, BLOCK_BYTES);
    end();
    check_pattern(successor, 0, BLOCK_BYTES);
    munmap(successor, BLOCK_BYTES);
}

static void *use_own_stack(void *unused)
{
    long stack[100000] = {0};
    MPI_Win on_stack = window_over(stack, sizeof stack);
    check_stays(on_stack, "stack");
    MPI_Win_free(&on_stack);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        become_ordinary_user();
    test_init_thread(MPI_THREAD_SERIALIZED);
    skip_if_instrumented();
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    threads(true);
    threads(false);
    signal_handlers();
    a_handler_could_run_on_an_idle_thread();
    pins();
    advice_and_protection();
    forks();
    freed_early();
    use_own_stack(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, use_own_stack, NULL);
    pthread_join(thread, NULL);
    return test_finish();
}
