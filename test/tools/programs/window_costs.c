/* Checks what a window costs on a node with many ranks: mappings, shared control state and private state.
 * Linked with the internals, to see what the library allocates in the node's segment. */
#include "opal/shmem/heap.h"

#include "../../rma/usage.h"

#include <malloc.h>

#define WINDOWS 4
#define LINE 64

static long shared_bytes;

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(opal_heap_alloc) __real_opal_heap_alloc, __wrap_opal_heap_alloc;

void *__wrap_opal_heap_alloc(size_t bytes, size_t alignment, enum opal_heap_owner owner)
{
    shared_bytes += (long)bytes;
    return __real_opal_heap_alloc(bytes, alignment, owner);
}
// NOLINTEND(bugprone-reserved-identifier)

/* After a few fences, a window gets a tree for them. */
static void fence_often(MPI_Win win)
{
    for (int i = 0; i < 9; i++)
        MPI_Win_fence(0, win);
}

static void talk_to_everyone(MPI_Win win)
{
    MPI_Group everyone;
    MPI_Win_get_group(win, &everyone);
    fence_often(win);
    MPI_Win_post(everyone, 0, win);
    MPI_Win_start(everyone, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    for (int peer = 0; peer < size; peer++) {
        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        MPI_Win_unlock(peer, win);
    }
    MPI_Group_free(&everyone);
}

static long private_bytes(void)
{
    struct mallinfo2 usage = mallinfo2();
    return (long)(usage.uordblks + usage.hblkhd);
}

static void control_state_is_small(MPI_Aint bytes, long stripes)
{
    static char memory[8 << 20];
    MPI_Win win;
    shared_bytes = 0;
    MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    talk_to_everyone(win);
    long on_the_node = shared_bytes;
    MPI_Win_free(&win);
    MPI_Allreduce(MPI_IN_PLACE, &on_the_node, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld stripes: %ld shared bytes on the node\n", stripes, on_the_node);
    CHECK(on_the_node > size * stripes * LINE && on_the_node <= size * (1024 + stripes * LINE));
}

/* Message queues grow, and are mapped, whenever a sender first needs that. So the cheapest window counts. */
static void allocated_windows_are_cheap(MPI_Aint bytes)
{
    MPI_Win wins[WINDOWS];
    long least_mappings = 1 << 30, least_private = 1 << 30;
    for (int i = 0; i < WINDOWS; i++) {
        int *base;
        long mappings = -mapping_count(), private = -private_bytes();
        MPI_Win_allocate(bytes, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &wins[i]);
        private += private_bytes();
        fence_often(wins[i]);
        for (int peer = 0; peer < size; peer++)
            MPI_Put(&rank, 1, MPI_INT, peer, rank, 1, MPI_INT, wins[i]);
        MPI_Win_fence(0, wins[i]);
        for (int peer = 0; peer < size; peer++)
            CHECK_EQ(base[peer], peer);
        mappings += mapping_count();
        least_mappings = OPAL_MIN(least_mappings, mappings);
        least_private = OPAL_MIN(least_private, private);
    }
    if (rank == 0)
        printf("%td bytes a rank: %ld mappings, and %ld private bytes before any use\n", bytes,
               least_mappings, least_private);
    CHECK(least_mappings <= 2 && least_private <= 4096 + size * 64);
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_free(&wins[i]);
}

int main(void)
{
    test_init();
    control_state_is_small(8, 1);
    control_state_is_small(1 << 20, 16);
    control_state_is_small(8 << 20, 64);
    allocated_windows_are_cheap((2 << 20) + 4 * rank);
    return test_finish();
}
