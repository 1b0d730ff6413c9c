// RUN: ranks=2 args=10000 configs=sm
// RUN: ranks=2 args=1000 env=UCX_LOG_LEVEL=fatal
// RUN: ranks=2 args=100000 soak timeout=900 env=UCX_LOG_LEVEL=fatal
#include "usage.h"
#include "windows.h"

#include <malloc.h>
#include <sys/resource.h>

static void touch(struct window *w, long expected)
{
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, w->win);
    CHECK_EQ(fetch_and_add(w, next_rank(), 0, 1), expected);
    MPI_Win_unlock(next_rank(), w->win);
}

static void create_and_free(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        struct window w = window_on(round % MEMORIES, 4096 + round % 5 * 3000);
        touch(&w, 0);
        window_free(&w);
    }
}

static void rounds_leave_nothing(long rounds)
{
    create_and_free(200);
    long heap = (long)mallinfo2().uordblks, resident = status_value("VmRSS:");
    long mappings = mapping_count(), descriptors = descriptor_count();
    create_and_free(rounds);
    CHECK((long)mallinfo2().uordblks - heap < 16 << 10);
    CHECK(status_value("VmRSS:") - resident < 2 << 10);
    CHECK(mapping_count() <= mappings + 4);
    CHECK_EQ(descriptor_count(), descriptors);
}

static void many_windows_at_once(long count)
{
    struct window *windows = malloc(count * sizeof *windows);
    for (long i = 0; i < count; i++)
        windows[i] = window_on(i % MEMORIES, 64);
    for (long i = 0; i < count; i++)
        touch(&windows[i], 0);
    for (long i = 0; i < count; i++)
        window_free(&windows[i]);
    free(windows);
}

static void a_million_small_blocks(void)
{
    enum { BLOCKS = 1000000 };
    static long *blocks[BLOCKS];
    long mappings = mapping_count(), descriptors = descriptor_count(), shared = status_value("RssShmem:");
    for (long i = 0; i < BLOCKS; i++) {
        MPI_Alloc_mem(8 + i % 100, MPI_INFO_NULL, &blocks[i]);
        *blocks[i] = i;
    }
    CHECK(mapping_count() < mappings + 50 && descriptor_count() == descriptors);
    CHECK(status_value("RssShmem:") > shared + (32 << 10));
    for (long i = 0; i < BLOCKS; i++) {
        CHECK_EQ(*blocks[i], i);
        MPI_Free_mem(blocks[i]);
    }
    CHECK(status_value("RssShmem:") < shared + (6 << 10));
}

/* Only rank 1 is short of address space, but both get the error. */
static void windows_until_something_runs_out(void)
{
    struct window first = window_on(ALLOCATED, 8);
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    if (rank == 1)
        setrlimit(RLIMIT_AS,
                  &(struct rlimit){(status_value("VmSize:") + (100 << 10)) << 10, before.rlim_max});
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win wins[64];
    char *base;
    int count = 0, rc;
    while ((rc = MPI_Win_allocate(17 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &wins[count])) ==
           MPI_SUCCESS)
        CHECK(++count < 64);
    CHECK_CLASS(rc, MPI_ERR_NO_MEM);
    touch(&first, 0);
    while (count)
        CHECK_CLASS(MPI_Win_free(&wins[--count]), MPI_SUCCESS);
    setrlimit(RLIMIT_AS, &before);
    window_free(&first);
}

int main(int argc, char **argv)
{
    test_init();
    skip_if_instrumented();
    CHECK_EQ(argc, 2);
    long rounds = strtol(argv[1], NULL, 10);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    rounds_leave_nothing(rounds);
    many_windows_at_once(rounds < 10000 ? rounds : 10000);
    if (rounds == 10000)
        a_million_small_blocks();
    windows_until_something_runs_out();
    return test_finish();
}
