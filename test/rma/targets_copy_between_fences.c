// RUN: ranks=2,3 configs=sm env="OMPI_MCA_osc_sm_delegate_above=0"
// RUN: ranks=2 configs=sm
/* Between fences, a target may copy short rows that lie far apart itself, or a long get. The data is the same
 * either way. */
#include "windows.h"

#include <sched.h>

enum { ROWS = 3000, STRIDE = 8, EPOCHS = 40 };

static long value_of(int origin, int epoch, int row)
{
    return (origin * 100L + epoch) * ROWS + row;
}

static void check_columns(enum memory memory, MPI_Datatype column, bool must_delegate)
{
    static long out[ROWS], in[ROWS];
    struct window w = window_on(memory, sizeof(long) * ROWS * STRIDE);
    long(*own)[STRIDE] = (long(*)[STRIDE])w.base;
    int other = next_rank();
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        for (int row = 0; row < ROWS; row++)
            own[row][1] = out[row] = value_of(rank, epoch, row);
        MPI_Win_fence(epoch % 2 ? MPI_MODE_NOPRECEDE : 0, w.win);
        MPI_Put(out, ROWS, MPI_LONG, other, 0, 1, column, w.win);
        MPI_Accumulate(&(long){1}, 1, MPI_LONG, other, 2 * sizeof(long), 1, MPI_LONG, MPI_SUM, w.win);
        MPI_Get(in, ROWS, MPI_LONG, other, sizeof(long), 1, column, w.win);
        MPI_Win_fence(0, w.win);
        for (int row = 0; row < ROWS; row++)
            CHECK(own[row][0] == value_of(previous_rank(), epoch, row) &&
                  in[row] == value_of(other, epoch, row));
        CHECK_EQ(own[0][2], epoch + 1);
    }
    long by_fences = carried(w.win, "shm");
    CHECK(!must_delegate || by_fences >= EPOCHS * (long)sizeof out);

    /* A passive target is never asked. */
    MPI_Win_lock_all(0, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Put(out, ROWS, MPI_LONG, other, 0, 1, column, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK_EQ(carried(w.win, "shm"), by_fences);
    window_free(&w);
}

/* With the target outside MPI until the calls have returned, which no limit of the queue may prevent. */
static void check_long_gets(bool must_delegate)
{
    enum { WORDS = 100000, COLUMNS = 400, SHORT_ROWS = 200 };
    static long in[WORDS];
    MPI_Datatype column;
    MPI_Type_vector(SHORT_ROWS, 1, COLUMNS, MPI_LONG, &column);
    MPI_Type_commit(&column);
    struct window w = window_on(ALLOCATED, sizeof in), flag = window_on(ALLOCATED, sizeof(long));
    long *own = (long *)w.base;
    MPI_Win_lock_all(0, flag.win);
    for (int epoch = 0; epoch < EPOCHS / 2; epoch++) {
        bool puts = epoch % 5 == 4;
        for (long i = 0; i < WORDS; i++)
            own[i] = in[i] = value_of(rank, epoch, 0) + i;
        MPI_Win_fence(0, w.win);
        for (long i = 0; i < COLUMNS && rank == 0 && puts; i++)
            MPI_Put(in + i, SHORT_ROWS, MPI_LONG, 1, i * (long)sizeof(long), 1, column, w.win);
        if (rank == 0 && !puts)
            MPI_Get(in, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, w.win);
        if (rank == 0)
            fetch_and_add(&flag, 1, 0, 1);
        while (rank == 1 && own_long(&flag, 0) <= epoch)
            sched_yield();
        MPI_Win_fence(0, w.win);
        for (long i = 0; i < WORDS && rank == 0 && !puts; i++)
            CHECK_EQ(in[i], value_of(1, epoch, 0) + i);
        for (long i = 0; i < (long)COLUMNS * SHORT_ROWS && rank == 1 && puts; i++)
            CHECK_EQ(own[i], value_of(0, epoch, 0) + i % COLUMNS + i / COLUMNS);
    }
    CHECK(rank || !must_delegate || carried(w.win, "shm") >= EPOCHS / 4 * (long)sizeof in);
    MPI_Win_unlock_all(flag.win);
    window_free(&flag);
    window_free(&w);
    MPI_Type_free(&column);
}

int main(void)
{
    test_init();
    MPI_Datatype column;
    MPI_Type_vector(ROWS, 1, STRIDE, MPI_LONG, &column);
    MPI_Type_commit(&column);
    int level;
    MPI_Query_thread(&level);
    bool must_delegate = getenv("OMPI_MCA_osc_sm_delegate_above") && level != MPI_THREAD_MULTIPLE;
    check_columns(ALLOCATED, column, must_delegate);
    check_columns(SHARED, column, must_delegate);
    check_columns(ALLOC_MEM, column, must_delegate);
    if (strcmp(getenv("OMPI_MCA_osc_sm_xpmem") ?: "false", "false") != 0)
        check_columns(HEAP, column, must_delegate);
    check_long_gets(must_delegate);
    MPI_Type_free(&column);
    return test_finish();
}
