// RUN: ranks=8,32 configs=sm
// RUN: ranks=128 configs=sm soak timeout=300
/* What a window costs on a node with many ranks: mappings, shared control state and private state. */
#include "usage.h"
#include "windows.h"

#include <malloc.h>
#include <sys/stat.h>

#define WINDOWS 8
#define LINE 64

static MPI_Group world;

static void talk_to_everyone(MPI_Win win)
{
    MPI_Win_post(world, 0, win);
    MPI_Win_start(world, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    for (int peer = 0; peer < size; peer++) {
        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        MPI_Win_unlock(peer, win);
    }
}

static void allocated_windows_take_few_mappings(MPI_Aint bytes)
{
    MPI_Win wins[WINDOWS + 1];
    long before = 0;
    /* The first window pays for what all of them share. */
    for (int i = 0; i <= WINDOWS; i++) {
        int *base;
        before = i == 1 ? mapping_count() : before;
        MPI_Win_allocate(bytes, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &wins[i]);
        MPI_Win_fence(0, wins[i]);
        for (int peer = 0; peer < size; peer++)
            MPI_Put(&rank, 1, MPI_INT, peer, rank, 1, MPI_INT, wins[i]);
        MPI_Win_fence(0, wins[i]);
        for (int peer = 0; peer < size; peer++)
            CHECK_EQ(base[peer], peer);
    }
    long added = mapping_count() - before;
    if (rank == 0)
        printf("%td bytes: %.2f mappings a window\n", bytes, (double)added / WINDOWS);
    CHECK(added <= 2 * WINDOWS);
    for (int i = 0; i <= WINDOWS; i++)
        MPI_Win_free(&wins[i]);
}

/* The node's segment, and where its heap begins. The message queues lie before that. */
static int segment = -1;
static long heap_start;

static void find_heap(void)
{
    char line[512], *block;
    unsigned long start = 0, end = 0, offset = 0, inode = 0;
    MPI_Alloc_mem(1, MPI_INFO_NULL, &block);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (end <= (uintptr_t)block && fgets(line, sizeof line, maps))
        CHECK_EQ(sscanf(line, "%lx-%lx %*s %lx %*s %lu", &start, &end, &offset, &inode), 4);
    fclose(maps);
    heap_start = (long)(offset + (uintptr_t)block - start);
    MPI_Allreduce(MPI_IN_PLACE, &heap_start, 1, MPI_LONG, MPI_MIN, MPI_COMM_WORLD);
    MPI_Free_mem(block);
    for (struct stat status = {0}; status.st_ino != inode; fstat(segment, &status))
        CHECK(++segment < 1024);
}

/* The resident bytes of the heap, at a moment when no rank is changing them. */
static long shared_bytes(void)
{
    long bytes = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (off_t data, hole = heap_start; rank == 0 && (data = lseek(segment, hole, SEEK_DATA)) >= 0;
         bytes += hole - data)
        hole = lseek(segment, data, SEEK_HOLE);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    return bytes;
}

static long private_bytes(void)
{
    struct mallinfo2 usage = mallinfo2();
    return (long)(usage.uordblks + usage.hblkhd);
}

/* Some things are made once, when they are first needed, so the least growth of any batch of windows counts.
 * No window is freed meanwhile, since the next would get its pages. */
static void control_state_is_small(MPI_Aint bytes, long stripes, MPI_Win wins[], int batches)
{
    static char memory[1 << 20];
    long least_shared = 1L << 40, least_private = 1L << 40;
    for (MPI_Win *batch = wins; batch < wins + batches * WINDOWS; batch += WINDOWS) {
        long shared = shared_bytes(), private = private_bytes();
        for (int i = 0; i < WINDOWS; i++)
            MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &batch[i]);
        private = (private_bytes() - private) / WINDOWS;
        for (int i = 0; i < WINDOWS; i++)
            talk_to_everyone(batch[i]);
        shared = (shared_bytes() - shared) / WINDOWS;
        least_shared = shared < least_shared ? shared : least_shared;
        least_private = private < least_private ? private : least_private;
    }
    if (rank == 0)
        printf("%ld stripes: %ld shared bytes a window, and %ld private ones in each rank\n", stripes,
               least_shared, least_private);
    CHECK(least_shared > 0 && least_shared <= size * (1024 + stripes * LINE) + getpagesize());
    CHECK(least_private <= 4096 + size * 96);
}

int main(void)
{
    enum { BATCHES = 2 };
    MPI_Win wins[2][BATCHES * WINDOWS];
    test_init();
    skip_if_instrumented();
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (!segment_gets_huge_pages_unasked()) {
        find_heap();
        control_state_is_small(8, 1, wins[0], BATCHES);
        control_state_is_small(1 << 20, 16, wins[1], BATCHES);
        for (int i = 0; i < 2 * BATCHES * WINDOWS; i++)
            MPI_Win_free(&wins[i % 2][i / 2]);
    }
    allocated_windows_take_few_mappings(2 << 20);
    allocated_windows_take_few_mappings((3 << 20) + 4 * rank);
    MPI_Group_free(&world);
    return test_finish();
}
