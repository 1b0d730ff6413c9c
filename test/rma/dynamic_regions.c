// RUN: ranks=2
#include "windows.h"

static MPI_Win win;
static int other;

static MPI_Aint swap_address(const void *mine)
{
    MPI_Aint address = (MPI_Aint)mine, theirs;
    MPI_Sendrecv(&address, 1, MPI_AINT, other, 0, &theirs, 1, MPI_AINT, other, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return theirs;
}

static int put(MPI_Aint address, long value)
{
    int rc = MPI_Put(&value, 1, MPI_LONG, other, address, 1, MPI_LONG, win);
    return rc != MPI_SUCCESS ? rc : MPI_Win_flush(other, win);
}

static void meet(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
}

/* Regions are every second long. After each quarter goes, every `step`th of them is tried. */
static void regions_go_in_random_order(long *memory, long count, long step)
{
    long *order = malloc(count * sizeof *order);
    char *gone = calloc(count, 1);
    unsigned seed = 1;
    for (long i = 0; i < count; i++) {
        CHECK_CLASS(MPI_Win_attach(win, &memory[2 * i], 8), MPI_SUCCESS);
        long j = rand_r(&seed) % (i + 1);
        order[i] = i;
        order[i] = order[j];
        order[j] = i;
    }
    MPI_Aint theirs = swap_address(memory);
    for (long done = 0; done < count;) {
        for (long end = done + count / 4; done < end; done++) {
            CHECK_CLASS(MPI_Win_detach(win, &memory[2 * order[done]]), MPI_SUCCESS);
            gone[order[done]] = 1;
        }
        meet();
        for (long i = 0; i < count; i += step)
            CHECK_CLASS(put(theirs + 16 * i, done + i), gone[i] ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        CHECK_CLASS(put(theirs + 16 * order[count - 1] + 1, 0), MPI_ERR_RMA_RANGE);
        meet();
        for (long i = 0; i < count; i += step)
            CHECK(gone[i] || memory[2 * i] == done + i);
    }
    free(order);
    free(gone);
}

static void one_operation_reaches_stack_heap_and_static_memory(void)
{
    static long in_static;
    long on_stack = 0, *on_heap = calloc(1, 8), *allocated, values[4] = {1, 2, 3, 4};
    MPI_Alloc_mem(8, MPI_INFO_NULL, &allocated);
    long *cells[4] = {&in_static, &on_stack, on_heap, allocated};
    MPI_Aint theirs[4];
    for (int i = 0; i < 4; i++) {
        MPI_Win_attach(win, cells[i], 8);
        theirs[i] = swap_address(cells[i]);
        CHECK_CLASS(put(theirs[i], 10L * i), MPI_SUCCESS);
    }
    MPI_Datatype scattered;
    MPI_Type_create_hindexed_block(4, 1, theirs, MPI_LONG, &scattered);
    MPI_Type_commit(&scattered);
    CHECK_CLASS(MPI_Accumulate(values, 4, MPI_LONG, other, 0, 1, scattered, MPI_SUM, win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_flush(other, win), MPI_SUCCESS);
    MPI_Type_free(&scattered);
    meet();
    for (int i = 0; i < 4; i++) {
        CHECK_EQ(*cells[i], 11 * i + 1);
        MPI_Win_detach(win, cells[i]);
    }
    free(on_heap);
    MPI_Free_mem(allocated);
}

static void memory_attached_again_is_the_new_memory(void)
{
    for (long round = 1; round <= 12; round++) {
        long *block, count = round % 3 ? 16 : 5000000;
        MPI_Alloc_mem(8 * count, MPI_INFO_NULL, &block);
        MPI_Win_attach(win, block + round, 8 * (count - round));
        MPI_Aint last = swap_address(block + count - 1);
        for (int repeat = 0; repeat < 2; repeat++)
            CHECK_CLASS(put(last, round), MPI_SUCCESS);
        meet();
        CHECK_EQ(block[count - 1], round);
        MPI_Win_detach(win, block + round);
        MPI_Free_mem(block);
        meet();
        CHECK_CLASS(put(last, -1), MPI_ERR_RMA_RANGE);
        meet();
    }
}

/* A search through the empty ones for each detach would take minutes. */
static void many_regions_are_empty(void)
{
    enum { REGIONS = 200000 };
    static char memory[REGIONS][2];
    MPI_Win many;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &many);
    MPI_Win_set_errhandler(many, MPI_ERRORS_RETURN);
    for (int i = 0; i < REGIONS; i++)
        CHECK_CLASS(MPI_Win_attach(many, memory[i], i % 2), MPI_SUCCESS);
    for (int i = 0; i < REGIONS; i++)
        CHECK_CLASS(MPI_Win_detach(many, memory[i]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_detach(many, memory[0]), MPI_ERR_RMA_ATTACH);
    MPI_Win_free(&many);
}

int main(void)
{
    test_init();
    other = 1 - rank;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    long *memory = calloc(1000, 16);
    regions_go_in_random_order(memory, 1000, 1);
    free(memory);
    MPI_Alloc_mem(16L * 100000, MPI_INFO_NULL, &memory);
    regions_go_in_random_order(memory, 100000, 400);
    MPI_Free_mem(memory);
    one_operation_reaches_stack_heap_and_static_memory();
    memory_attached_again_is_the_new_memory();
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    if (rank == 0)
        many_regions_are_empty();
    return test_finish();
}
