// RUN: ranks=2,3 configs=sm env="OMPI_MCA_osc_sm_delegate_above=0"
// RUN: ranks=2 configs=sm
/* Between fences, a target may copy short rows that lie far apart itself. The data is the same either way. */
#include "windows.h"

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
    MPI_Type_free(&column);
    return test_finish();
}
