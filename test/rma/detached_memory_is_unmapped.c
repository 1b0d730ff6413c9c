// RUN: ranks=2 env=MALLOC_ARENA_MAX=1
/* Blocks come and go in a long-lived dynamic window, while a thread keeps using one that stays. */
#include "usage.h"
#include "windows.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#define MIB (1L << 20)

static MPI_Win win;
static MPI_Aint counter_address;
static atomic_bool stop;

static MPI_Aint attach_and_swap_addresses(MPI_Aint bytes, char **block)
{
    MPI_Aint own, next;
    CHECK_CLASS(MPI_Alloc_mem(bytes, MPI_INFO_NULL, block), MPI_SUCCESS);
    MPI_Win_attach(win, *block, bytes);
    memset(*block, 0, sizeof(long));
    MPI_Get_address(*block, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, previous_rank(), 0, &next, 1, MPI_AINT, next_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return next;
}

/* Collective: the next rank's block is written to. */
static char *new_used_block(MPI_Aint bytes)
{
    char *block;
    MPI_Aint next = attach_and_swap_addresses(bytes, &block);
    MPI_Accumulate(&(char){1}, 1, MPI_SIGNED_CHAR, next_rank(), next, 1, MPI_SIGNED_CHAR, MPI_SUM, win);
    MPI_Win_flush(next_rank(), win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*block, 1);
    return block;
}

static void drop(char *block)
{
    if (block)
        MPI_Win_detach(win, block);
    MPI_Free_mem(block);
}

static void *count(void *unused)
{
    for (long expected = 0, before; !stop; expected++) {
        MPI_Fetch_and_op(&(long){1}, &before, MPI_LONG, next_rank(), counter_address, MPI_SUM, win);
        MPI_Win_flush(next_rank(), win);
        CHECK_EQ(before, expected);
        usleep(50);
    }
    return unused;
}

static void blocks_come_and_go(void)
{
    char *blocks[4] = {0};
    long before_kib = status_value("VmSize:");
    for (int round = 0; round < 150; round++) {
        char **block = &blocks[rand() % 4];
        drop(*block);
        *block = new_used_block(8192 + rand() % (64 * MIB));
        CHECK(status_value("VmSize:") - before_kib < 1200 << 10);
    }
    for (int i = 0; i < 4; i++)
        drop(blocks[i]);
}

static void what_was_detached_makes_room(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){(status_value("VmSize:") << 10) + 1100 * MIB, before.rlim_max});
    drop(new_used_block(500 * MIB));
    MPI_Barrier(MPI_COMM_WORLD);
    char *block;
    CHECK_CLASS(MPI_Alloc_mem(1000 * MIB, MPI_INFO_NULL, &block), MPI_SUCCESS);
    MPI_Free_mem(block);
    setrlimit(RLIMIT_AS, &before);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    skip_if_instrumented();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    char *counter;
    counter_address = attach_and_swap_addresses(8, &counter);
    MPI_Win_lock_all(0, win);
    pthread_t thread;
    pthread_create(&thread, NULL, count, NULL);
    what_was_detached_makes_room();
    blocks_come_and_go();
    stop = true;
    pthread_join(thread, NULL);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Free_mem(counter);
    return test_finish();
}
