/* A stencil on a periodic grid that is split into strips of columns. Each step puts the edge columns
 * into the neighbours' halos, synchronizing with those two ranks only. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROWS 64
#define COLUMNS 32 /* on each rank, between two halo columns */
#define WIDTH (COLUMNS + 2)
#define STEPS 100

static unsigned initial(int row, int column)
{
    return row * 7919U + column * 104729U;
}

/* `from` has a halo column on either side. */
static void step(unsigned *to, const unsigned *from, int columns)
{
    int width = columns + 2;
    for (int row = 0; row < ROWS; row++)
        for (int column = 1; column <= columns; column++)
            to[row * width + column] = from[row * width + column - 1] + 3 * from[row * width + column + 1] +
                                       from[(row + 1) % ROWS * width + column];
}

/* The whole grid on one rank, to compare with. */
static unsigned *solve_alone(int columns)
{
    size_t width = columns + 2;
    unsigned *grid = calloc(ROWS * width, sizeof *grid), *next = calloc(ROWS * width, sizeof *grid);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < columns; column++)
            grid[row * width + column + 1] = initial(row, column);
    for (int i = 0; i < STEPS; i++) {
        for (int row = 0; row < ROWS; row++) {
            grid[row * width] = grid[row * width + columns];
            grid[row * width + columns + 1] = grid[row * width + 1];
        }
        step(next, grid, columns);
        memcpy(grid, next, ROWS * width * sizeof *grid);
    }
    free(next);
    return grid;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    MPI_Group world, neighbours;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, left == right ? 1 : 2, (int[]){left, right}, &neighbours);
    MPI_Datatype column_type;
    MPI_Type_vector(ROWS, 1, WIDTH, MPI_UNSIGNED, &column_type);
    MPI_Type_commit(&column_type);

    static unsigned next[ROWS * WIDTH];
    unsigned *grid;
    MPI_Win win;
    MPI_Win_allocate(sizeof next, sizeof *grid, MPI_INFO_NULL, MPI_COMM_WORLD, &grid, &win);
    MPI_Win_set_name(win, "grid");
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            grid[row * WIDTH + column + 1] = initial(row, rank * COLUMNS + column);

    for (int i = 0; i < STEPS; i++) {
        MPI_Win_post(neighbours, 0, win);
        MPI_Win_start(neighbours, 0, win);
        MPI_Put(&grid[1], 1, column_type, left, COLUMNS + 1, 1, column_type, win);
        MPI_Put(&grid[COLUMNS], 1, column_type, right, 0, 1, column_type, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
        step(next, grid, COLUMNS);
        memcpy(grid, next, sizeof next);
    }

    unsigned *whole = solve_alone(size * COLUMNS);
    int wrong = 0;
    for (int row = 0; row < ROWS; row++)
        for (int column = 1; column <= COLUMNS; column++)
            wrong +=
                grid[row * WIDTH + column] != whole[row * (size * COLUMNS + 2) + rank * COLUMNS + column];
    free(whole);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("halo exchange: after %d steps on %d ranks, %d cells are wrong\n", STEPS, size, wrong);

    MPI_Win_free(&win);
    MPI_Type_free(&column_type);
    MPI_Group_free(&neighbours);
    MPI_Group_free(&world);
    MPI_Finalize();
    return wrong != 0;
}
