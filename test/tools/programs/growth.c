/* Prints the most that any rank pays for each step in a window's life. Linked with the internals. */
#include "opal/wait/status_query.h"

#include "../../rma/usage.h"

#include <limits.h>
#include <malloc.h>

#define WINDOWS 8

static void report(const char *name, long cost, MPI_Op op)
{
    MPI_Allreduce(MPI_IN_PLACE, &cost, 1, MPI_LONG, op, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%s %ld\n", name, cost);
}

static long sent(void)
{
    return (long)opal_network_traffic().sent;
}

/* Messages that a rank sends for others' sake count too, so they lie between two barriers. */
static long barrier_messages;

#define MESSAGES(...)                                                                                        \
    ({                                                                                                       \
        long sent_before = sent();                                                                           \
        MPI_Barrier(MPI_COMM_WORLD);                                                                         \
        __VA_ARGS__;                                                                                         \
        MPI_Barrier(MPI_COMM_WORLD);                                                                         \
        sent() - sent_before - 2 * barrier_messages;                                                         \
    })
#define COUNT(name, ...) report(name, MESSAGES(__VA_ARGS__), MPI_MAX)

static void put_exclusively(MPI_Win win)
{
    int far = (rank + size / 2) % size;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, far, 0, win);
    MPI_Put(&rank, 1, MPI_INT, far, 0, 1, MPI_INT, win);
    MPI_Win_unlock(far, win);
}

/* If a rank loses its core between the put and the unlock, its helper thread may send the put ahead. So each
 * rank counts its least over several new windows. */
static long messages_of_a_first_epoch(const MPI_Win *windows)
{
    long least = LONG_MAX;
    for (int i = 0; i < WINDOWS; i++) {
        long messages = MESSAGES(put_exclusively(windows[i]));
        least = messages < least ? messages : least;
    }
    return least;
}

static long heap_bytes(void)
{
    struct mallinfo2 usage = mallinfo2();
    return (long)(usage.uordblks + usage.hblkhd);
}

int main(void)
{
    MPI_Win win, more[WINDOWS];
    int *memory;
    test_init();
    long descriptors = descriptor_count(), before = sent();
    MPI_Barrier(MPI_COMM_WORLD);
    barrier_messages = sent() - before;

    COUNT("making", MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win));
    put_exclusively(win);
    /* The barriers also build the node's tree, whose messages must not fall into a count. */
    for (int i = 0; i < 8; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ((*memory + size / 2) % size, rank);
    report("page-tables-KiB", status_value("VmPTE:"), MPI_SUM);
    COUNT("first-lock_all", MPI_Win_lock_all(0, win); MPI_Win_unlock_all(win));
    COUNT("lock_all", MPI_Win_lock_all(0, win); MPI_Win_unlock_all(win));
    COUNT("fence", MPI_Win_fence(0, win));
    COUNT("freeing", MPI_Win_free(&win));
    report("connections", descriptor_count() - descriptors, MPI_MAX);

    before = heap_bytes();
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &more[i]);
    report("window-bytes", (heap_bytes() - before) / WINDOWS, MPI_MIN);
    report("exclusive", messages_of_a_first_epoch(more), MPI_MAX);
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_free(&more[i]);
    return test_finish();
}
