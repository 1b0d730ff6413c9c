// RUN: ranks=1,2,5
/* Neighbourhood collectives, in each form, on grids, graphs and distributed graphs. */
#include "collective_forms.h"

enum { MOST = 48, LONG = 5000 };

/* For each of our sources: its rank, and which of its blocks is for us. */
struct edges {
    int in, out, source[MOST], block[MOST];
};

static int sent[MOST * LONG], received[MOST * LONG];

static int value(int from, int block, int i)
{
    return (from * MOST + block) * LONG + i;
}

static void verify(const struct edges *edges, int length, bool gathered, bool reversed)
{
    for (int n = 0; n < edges->in; n++) {
        int *block = received + (reversed ? edges->in - 1 - n : n) * length, from = edges->source[n];
        for (int i = 0; i < length; i++) {
            CHECK_EQ(block[i],
                     from == MPI_PROC_NULL ? 0 : 1 + value(from, gathered ? 0 : edges->block[n], i));
            block[i] = 0;
        }
    }
}

static void exchange(MPI_Comm comm, const struct edges *edges, int length)
{
    int counts[MOST], forward[MOST], backward[MOST];
    MPI_Aint forward_bytes[MOST], backward_bytes[MOST];
    MPI_Datatype types[MOST];
    for (int n = 0; n < MOST; n++) {
        counts[n] = length;
        types[n] = MPI_INT;
        forward_bytes[n] = (forward[n] = n * length) * (MPI_Aint)sizeof(int);
        backward_bytes[n] = (backward[n] = (edges->in - 1 - n) * length) * (MPI_Aint)sizeof(int);
        for (int i = 0; n < edges->out && i < length; i++)
            sent[n * length + i] = 1 + value(rank, n, i);
    }
    COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, sent, length, MPI_INT, received, length,
               MPI_INT, comm);
    verify(edges, length, true, false);
    COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, sent, length, MPI_INT, received, counts,
               backward, MPI_INT, comm);
    verify(edges, length, true, true);
    COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, sent, length, MPI_INT, received, length,
               MPI_INT, comm);
    verify(edges, length, false, false);
    COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, sent, counts, forward, MPI_INT, received,
               counts, backward, MPI_INT, comm);
    verify(edges, length, false, true);
    COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, sent, counts, forward_bytes, types, received,
               counts, backward_bytes, types, comm);
    verify(edges, length, false, true);
}

static void run_and_free(MPI_Comm comm, const struct edges *edges)
{
    for (form = 0; form < FORMS; form++) {
        exchange(comm, edges, 3);
        exchange(comm, edges, LONG);
    }
    MPI_Comm_free(&comm);
}

/* The last dimension is a ring of one; with two ranks, the first is a ring of two. */
static void grid(void)
{
    MPI_Comm comm;
    MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){size, 1, 1}, (int[]){1, 0, 1}, false, &comm);
    struct edges edges = {6, 6, {0}, {1, 0, 3, 2, 5, 4}};
    for (int d = 0; d < 3; d++)
        MPI_Cart_shift(comm, d, 1, &edges.source[2 * d], &edges.source[2 * d + 1]);
    run_and_free(comm, &edges);
}

static void complete_graph(void)
{
    int index[MOST], targets[MOST];
    struct edges edges = {size, size, {0}, {0}};
    for (int i = 0; i < size * size; i++)
        targets[i] = i % size;
    for (int i = 0; i < size; i++)
        index[i] = (i + 1) * size, edges.source[i] = i, edges.block[i] = rank;
    MPI_Comm comm;
    MPI_Graph_create(MPI_COMM_WORLD, size, index, targets, false, &comm);
    run_and_free(comm, &edges);
}

/* More edges than a schedule keeps open by default, all to the next rank. */
static void parallel_edges(void)
{
    int targets[MOST];
    struct edges edges = {MOST, MOST, {0}, {0}};
    for (int i = 0; i < MOST; i++)
        targets[i] = (rank + 1) % size, edges.source[i] = (rank + size - 1) % size, edges.block[i] = i;
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, MOST, edges.source, MPI_UNWEIGHTED, MOST, targets,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, false, &comm);
    run_and_free(comm, &edges);
}

static void no_neighbors_need_no_buffers(void)
{
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, NULL, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, false, &comm);
    CHECK_CLASS(MPI_Neighbor_alltoall(NULL, 1, MPI_INT, NULL, 1, MPI_INT, comm), MPI_SUCCESS);
    CHECK_CLASS(MPI_Neighbor_alltoallw(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, comm), MPI_SUCCESS);
    CHECK_CLASS(MPI_Neighbor_alltoall(sent, -1, MPI_INT, received, 1, MPI_INT, comm), MPI_ERR_COUNT);
    MPI_Comm_free(&comm);
}

int main(void)
{
    test_init();
    grid();
    complete_graph();
    parallel_edges();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    no_neighbors_need_no_buffers();
    CHECK_CLASS(MPI_Neighbor_allgather(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD),
                MPI_ERR_TOPOLOGY);
    return test_finish();
}
