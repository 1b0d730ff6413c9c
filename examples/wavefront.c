/* A wavefront over a grid that is split into strips of columns. Each cell needs its left and upper
 * neighbours, so each rank hands its last column, a few rows at a time, to the next. The hand-over is done in
 * three ways: by a notified put, by a put and a flag, and by a message. */
#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 4096
#define COLUMNS 16 /* on each rank */
#define ROWS_AT_ONCE 4
#define SWEEPS 5

enum way { NOTIFICATION, FLAGS, MESSAGES, WAYS };

/* A window holds the column to the left of the strip, and then the flag. */
static unsigned *left;
static MPI_Win win;
static int rank, size;

/* `above` is the previous row, and becomes this one. Returns its last cell. */
static unsigned next_row(unsigned *above, int columns, unsigned cell)
{
    for (int column = 0; column < columns; column++)
        cell = above[column] = 3 * cell + above[column] + 1;
    return cell;
}

static void hand_over(enum way way, const unsigned *cells, int row, unsigned step)
{
    if (way == NOTIFICATION) {
        MPIX_Put_notify(cells, ROWS_AT_ONCE, MPI_UNSIGNED, rank + 1, row, ROWS_AT_ONCE, MPI_UNSIGNED, 0, win);
        MPI_Win_flush_local(rank + 1, win);
    } else if (way == FLAGS) {
        MPI_Put(cells, ROWS_AT_ONCE, MPI_UNSIGNED, rank + 1, row, ROWS_AT_ONCE, MPI_UNSIGNED, win);
        MPI_Win_flush(rank + 1, win);
        MPI_Accumulate(&step, 1, MPI_UNSIGNED, rank + 1, ROWS, 1, MPI_UNSIGNED, MPI_REPLACE, win);
        MPI_Win_flush(rank + 1, win);
    } else {
        MPI_Send(cells, ROWS_AT_ONCE, MPI_UNSIGNED, rank + 1, 0, MPI_COMM_WORLD);
    }
}

static void await(enum way way, int row, unsigned step)
{
    if (way == NOTIFICATION) {
        MPI_Count value;
        MPIX_Win_wait_notify_value(win, 0, step, &value);
    } else if (way == FLAGS) {
        for (unsigned flag = 0; flag < step; MPI_Win_flush(rank, win))
            MPI_Fetch_and_op(NULL, &flag, MPI_UNSIGNED, rank, ROWS, MPI_NO_OP, win);
        MPI_Win_sync(win);
    } else {
        MPI_Recv(&left[row], ROWS_AT_ONCE, MPI_UNSIGNED, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* Returns the strip's last cell. */
static unsigned sweep(enum way way, int number)
{
    unsigned above[COLUMNS] = {0}, cells[ROWS_AT_ONCE];
    for (int row = 0; row < ROWS; row += ROWS_AT_ONCE) {
        unsigned step = (number * ROWS + row) / ROWS_AT_ONCE + 1;
        if (rank > 0)
            await(way, row, step);
        for (int i = 0; i < ROWS_AT_ONCE; i++)
            cells[i] = next_row(above, COLUMNS, rank ? left[row + i] : (unsigned)(number + way + row + i));
        if (rank < size - 1)
            hand_over(way, cells, row, step);
    }
    return cells[ROWS_AT_ONCE - 1];
}

static unsigned solve_alone(unsigned first)
{
    unsigned *above = calloc((size_t)size * COLUMNS, sizeof *above), last = 0;
    for (int row = 0; row < ROWS; row++)
        last = next_row(above, size * COLUMNS, first + row);
    free(above);
    return last;
}

int main(int argc, char **argv)
{
    static const char *const names[WAYS] = {"notification", "flags", "messages"};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate((ROWS + 1) * sizeof *left, sizeof *left, MPI_INFO_NULL, MPI_COMM_WORLD, &left, &win);
    left[ROWS] = 0;
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
    MPI_Win_lock_all(0, win);

    int wrong = 0;
    for (enum way way = 0; way < WAYS; way++) {
        double best = 1e9;
        for (int number = 0; number < SWEEPS; number++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double start = MPI_Wtime();
            unsigned last = sweep(way, number);
            double seconds = MPI_Wtime() - start;
            best = seconds < best ? seconds : best;
            wrong |= rank == size - 1 && last != solve_alone(number + way);
            MPI_Win_flush_all(win);
        }
        if (rank == size - 1)
            printf("with %-12s %9.1f us a sweep: %s\n", names[way], best * 1e6, wrong ? "WRONG" : "correct");
    }

    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
    return wrong;
}
