// RUN: ranks=7
/* Grids, graphs and distributed graphs know their neighbours. */
#include "check.h"

static void dims_are_balanced(void)
{
    const int cases[][7] = {{7, 0, 0, 0, 7, 1, 1},  {360, 0, 0, 0, 10, 6, 6},
                            {24, 0, 3, 0, 4, 3, 2}, {5040, 0, 0, 0, 21, 16, 15},
                            {1, 0, 0, 0, 1, 1, 1},  {2147483647, 0, 1, 0, 2147483647, 1, 1}};
    for (int i = 0; i < 6; i++) {
        int dims[3] = {cases[i][1], cases[i][2], cases[i][3]};
        MPI_Dims_create(cases[i][0], 3, dims);
        CHECK(memcmp(dims, &cases[i][4], sizeof dims) == 0);
    }
    CHECK_CLASS(MPI_Dims_create(10, 2, (int[]){3, 0}), MPI_ERR_DIMS);
}

static void cartesian(void)
{
    MPI_Comm grid, copy, row;
    int dims[2], periods[2], coords[2], source, destination, other;
    CHECK_CLASS(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 4}, (int[]){0, 0}, 0, &grid), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cartdim_get(MPI_COMM_WORLD, &other), MPI_ERR_TOPOLOGY);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 3}, (int[]){0, 1}, 1, &grid);
    CHECK_EQ(grid == MPI_COMM_NULL, rank == 6);
    if (rank == 6)
        return;
    MPI_Comm_dup(grid, &copy);
    MPI_Cart_get(copy, 2, dims, periods, coords);
    CHECK(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1] && coords[0] == rank / 3 &&
          coords[1] == rank % 3);
    MPI_Cart_shift(grid, 0, 1, &source, &destination);
    CHECK(rank < 3 ? source == MPI_PROC_NULL && destination == rank + 3
                   : source == rank - 3 && destination == MPI_PROC_NULL);
    MPI_Cart_rank(grid, (int[]){1, -4}, &other);
    CHECK_EQ(other, 5);
    CHECK_CLASS(MPI_Cart_rank(grid, (int[]){2, 0}, &other), MPI_ERR_ARG);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Cart_shift(row, 0, 1, &source, &destination);
    MPI_Sendrecv(&rank, 1, MPI_INT, destination, 0, &other, 1, MPI_INT, source, 0, row, MPI_STATUS_IGNORE);
    CHECK_EQ(other, rank / 3 * 3 + (rank + 2) % 3);
    MPI_Comm_free(&row), MPI_Comm_free(&copy), MPI_Comm_free(&grid);
}

static void graph(void)
{
    MPI_Comm star;
    int count, neighbors[2];
    MPI_Graph_create(MPI_COMM_WORLD, 3, (int[]){1, 3, 4}, (int[]){1, 2, 0, 1}, 0, &star);
    CHECK_EQ(star == MPI_COMM_NULL, rank >= 3);
    if (rank >= 3)
        return;
    MPI_Graph_neighbors_count(star, 1, &count);
    MPI_Graph_neighbors(star, 1, 2, neighbors);
    CHECK(count == 2 && neighbors[0] == 2 && neighbors[1] == 0);
    MPI_Comm_free(&star);
}

static void check_ring(MPI_Comm ring, int expected_weighted)
{
    int in, out, weighted, source, destination, in_weight = -1, out_weight = -1;
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && weighted == expected_weighted);
    MPI_Dist_graph_neighbors(ring, 1, &source, &in_weight, 1, &destination, &out_weight);
    CHECK(source == (rank + 6) % 7 && destination == (rank + 1) % 7);
    CHECK(!weighted || (in_weight == 10 + source && out_weight == 10 + rank));
    MPI_Comm_free(&ring);
}

static void distributed_graphs(void)
{
    MPI_Comm ring;
    int from = (rank + 3) % 7;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &from, (int[]){1}, (int[]){(from + 1) % 7}, (int[]){10 + from},
                          MPI_INFO_NULL, 0, &ring);
    check_ring(ring, 1);
    const int *volatile unweighted = MPI_UNWEIGHTED;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, (int[]){(rank + 6) % 7}, unweighted, 1,
                                   (int[]){(rank + 1) % 7}, unweighted, MPI_INFO_NULL, 0, &ring);
    check_ring(ring, 0);
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    dims_are_balanced();
    cartesian();
    graph();
    distributed_graphs();
    return test_finish();
}
