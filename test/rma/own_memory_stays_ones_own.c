// RUN: ranks=2 args=false env=OMPI_MCA_osc_sm_move_seed=1
// RUN: ranks=2 configs=sm args=auto env="OMPI_MCA_osc_sm_share_pages=auto OMPI_MCA_osc_sm_move_seed=1"
// RUN: ranks=2 configs=sm args=true env=OMPI_MCA_osc_sm_share_pages=true
/* By default a window's memory is never remapped, however busy it is. Where the user has let it move, direct
 * reads, sparse arrays and children still work. */
#include "moving.h"
#include "usage.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const char *setting;
static atomic_bool started, stop;

static bool may_move(void)
{
    return strcmp(setting, "false") != 0;
}

static char *map(long bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static MPI_Win busy_window_over(char *memory, long bytes)
{
    MPI_Win win = window_over(memory, bytes);
    CHECK_STR(hint_of(win, "oriel_share_pages"), setting);
    if (strcmp(setting, "auto") == 0) {
        check_moves(win, (long *)memory, 0);
    } else {
        MPI_Win_lock_all(0, win);
        for (long i = 0, value; i < 300; i++) {
            MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
            MPI_Win_flush(0, win);
        }
        MPI_Win_unlock_all(win);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK(rank || is_in_shared_pages(memory + bytes / 2) == may_move());
    return win;
}

static void free_beside(MPI_Win *win, void *(*work)(void *), void *argument)
{
    pthread_t thread;
    started = stop = false;
    pthread_create(&thread, NULL, work, argument);
    while (!started)
        sched_yield();
    MPI_Win_free(win);
    stop = true;
    pthread_join(thread, NULL);
}

static void *keep_running(void *unused)
{
    for (started = true; !stop;)
        usleep(100);
    return unused;
}

static int file;

static void *read_the_file(void *memory)
{
    started = true;
    CHECK_EQ(pread(file, memory, BLOCK_BYTES, 0), BLOCK_BYTES);
    return NULL;
}

/* Not every file system has direct reads; an ordinary one must arrive too. */
static void a_direct_read_arrives(void)
{
    file = open(".", O_TMPFILE | O_RDWR, 0600);
    fcntl(file, F_SETFL, O_DIRECT);
    char *memory = memset(map(BLOCK_BYTES), 5, BLOCK_BYTES);
    CHECK_EQ(write(file, memory, BLOCK_BYTES), BLOCK_BYTES);
    for (int round = 0; round < (may_move() ? 8 : 1); round++) {
        munmap(memory, BLOCK_BYTES);
        memory = memset(map(BLOCK_BYTES), 1, BLOCK_BYTES);
        MPI_Win win = busy_window_over(memory, BLOCK_BYTES);
        free_beside(&win, read_the_file, memory);
        CHECK(!memchr(memory, 1, BLOCK_BYTES));
    }
    munmap(memory, BLOCK_BYTES);
    close(file);
}

static void a_sparse_array_stays_sparse(void)
{
    long bytes = 128L << 20, before_kib = status_value("VmRSS:");
    char *memory = calloc(1, bytes);
    memory[bytes - 1] = 1;
    MPI_Win win = busy_window_over(memory, bytes);
    free_beside(&win, keep_running, NULL);
    CHECK(status_value("VmRSS:") - before_kib < 16 << 10);
    /* Once the thread has gone, the block becomes private in some later call. */
    while (is_in_shared_pages(memory + bytes / 2))
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
    CHECK(status_value("VmRSS:") - before_kib < 16 << 10 && memory[bytes - 1] == 1);
    free(memory);
}

/* What the node's segment holds, which only its descriptor tells. */
static long segment_bytes(void)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct stat status;
        if (fcntl(descriptor, F_GET_SEALS) >= 0 && fstat(descriptor, &status) == 0 && !status.st_nlink &&
            status.st_size > 1L << 40)
            return status.st_blocks * 512;
    }
    FAIL("the segment has no descriptor");
}

static void pages_that_stayed_shared_go_with_their_block(void)
{
    long bytes = 32L << 20;
    char *memory = memset(map(bytes), 1, rank ? 1 : bytes);
    MPI_Win win = busy_window_over(memory, bytes);
    free_beside(&win, keep_running, NULL);
    long with_block = segment_bytes();
    MPI_Barrier(MPI_COMM_WORLD);
    munmap(memory, bytes);
    while (rank == 0 && segment_bytes() > with_block - bytes / 4 * 3)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void a_child_needs_no_descriptor(void)
{
    char *memory = memset(map(BLOCK_BYTES), 5, BLOCK_BYTES);
    MPI_Win win = busy_window_over(memory, BLOCK_BYTES);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max});
    pid_t child = fork();
    if (child == 0) {
        bool as_at_fork = memory[5000] == 5;
        memset(memory, 9, BLOCK_BYTES);
        _exit(!as_at_fork);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    setrlimit(RLIMIT_NOFILE, &before);
    CHECK_EQ(memory[5000], 5);
    MPI_Win_free(&win);
    munmap(memory, BLOCK_BYTES);
}

static void advice_and_mremap_work(void)
{
    char *memory = memset(map(BLOCK_BYTES), 5, BLOCK_BYTES);
    MPI_Win win = busy_window_over(memory, BLOCK_BYTES);
    CHECK(madvise(memory, BLOCK_BYTES, MADV_DONTNEED) == 0 && memory[5000] == 0);
    free_beside(&win, keep_running, NULL);
    memory = mremap(memory, BLOCK_BYTES, 2 * BLOCK_BYTES, MREMAP_MAYMOVE);
    CHECK(memory != MAP_FAILED);
    munmap(memory, 2 * BLOCK_BYTES);
}

int main(int argc, char **argv)
{
    test_init_thread(MPI_THREAD_FUNNELED);
    skip_if_instrumented();
    CHECK_EQ(argc, 2);
    setting = argv[1];
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    a_direct_read_arrives();
    if (!test_card_pins_pages())
        a_sparse_array_stays_sparse();
    if (may_move()) {
        a_child_needs_no_descriptor();
        pages_that_stayed_shared_go_with_their_block();
    } else {
        advice_and_mremap_work();
    }
    return test_finish();
}
