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
    create_and_free(rounds / 2);
    long halfway = (long)mallinfo2().uordblks, mappings_halfway = mapping_count();
    long descriptors_halfway = descriptor_count();
    create_and_free(rounds / 2);
    /* A buffer may grow, or debug information be opened, once; a leak shows in both halves. */
    CHECK(halfway - heap < 12 << 10 || (long)mallinfo2().uordblks - halfway < 12 << 10);
    CHECK(status_value("VmRSS:") - resident < 2 << 10);
    CHECK(mappings_halfway <= mappings + 4 || mapping_count() <= mappings_halfway + 4);
    CHECK(descriptors_halfway == descriptors || descriptor_count() == descriptors_halfway);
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
    long mappings = mapping_count(), descriptors = descriptor_count();
    for (long i = 0; i < BLOCKS; i++) {
        MPI_Alloc_mem(8 + i % 100, MPI_INFO_NULL, &blocks[i]);
        *blocks[i] = i;
    }
    CHECK(mapping_count() < mappings + 50 && descriptor_count() == descriptors);
    for (long i = 0; i < BLOCKS; i++) {
        CHECK_EQ(*blocks[i], i);
        MPI_Free_mem(blocks[i]);
    }
}

static void freed_blocks_stay_within_their_budget(void)
{
    enum { BLOCKS = 20, BYTES = 16 << 20, BUDGET_KIB = 256 << 10 };
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &blocks[i]);
        memset(blocks[i], 1, BYTES);
    }
    /* An older kernel's count lags by up to 64 page faults. */
    CHECK(status_value("RssShmem:") >= (BLOCKS - 1) * (BYTES >> 10));
    for (int i = 0; i < BLOCKS; i++)
        MPI_Free_mem(blocks[i]);
    CHECK(status_value("RssShmem:") < BUDGET_KIB + (16 << 10));
}

int main(int argc, char **argv)
{
    test_init();
    skip_if_instrumented();
    CHECK_EQ(argc, 2);
    long rounds = strtol(argv[1], NULL, 10);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    freed_blocks_stay_within_their_budget();
    rounds_leave_nothing(rounds);
    many_windows_at_once(rounds < 10000 ? rounds : 10000);
    if (rounds == 10000)
        a_million_small_blocks();
    return test_finish();
}
