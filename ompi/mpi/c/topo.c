#include "ompi/topo/topo.h"
#include "ompi/communicator/construct.h"
#include "ompi/mpi/c/comm_checks.h"

static int check_topology(MPI_Comm comm, int kind)
{
    static const char *const names[] = {
        [MPI_CART] = "Cartesian", [MPI_GRAPH] = "graph", [MPI_DIST_GRAPH] = "distributed graph"};
    if (comm->topology && comm->topology->kind == kind)
        return MPI_SUCCESS;
    ompi_fail(MPI_ERR_TOPOLOGY, "the communicator has no %s topology", names[kind]);
    return MPI_ERR_TOPOLOGY;
}

/* Checks also an array with one element for each dimension. */
static int check_cart(MPI_Comm comm, const int *array, int room, const char *name)
{
    int rc = check_topology(comm, MPI_CART);
    if (rc != MPI_SUCCESS)
        return rc;
    int ndims = comm->topology->lengths[OMPI_CART_DIMS];
    if (room < ndims)
        return ompi_fail(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", room, ndims);
    return ndims ? ompi_check_pointer(array, MPI_ERR_ARG, name) : MPI_SUCCESS;
}

static void copy_out(MPI_Comm comm, enum ompi_topology_array array, int room, int values[])
{
    const int *stored = ompi_topology_array(comm->topology, array);
    for (int i = 0; i < room && i < comm->topology->lengths[array]; i++)
        values[i] = stored[i];
}

static int api_topo_test(MPI_Comm comm, int *kind)
{
    *kind = comm->topology ? comm->topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static int api_dims_create(int nodes, int ndims, int dims[])
{
    return ompi_dims_create(nodes, ndims, dims);
}

static int api_cart_create(MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder,
                           MPI_Comm *cart)
{
    (void)reorder;
    int rc = ompi_check_intra(comm);
    return rc != MPI_SUCCESS ? rc : ompi_cart_create(comm, ndims, dims, periods, cart);
}

static int api_cart_map(MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    (void)periods;
    int size, rc = ompi_cart_size(comm, ndims, dims, &size);
    if (rc == MPI_SUCCESS)
        *newrank = comm->rank < size ? comm->rank : MPI_UNDEFINED;
    return rc;
}

static int api_cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    int rc = check_cart(comm, remain_dims, INT_MAX, "remain_dims");
    return rc != MPI_SUCCESS ? rc : ompi_cart_sub(comm, remain_dims, newcomm);
}

static int api_cartdim_get(MPI_Comm comm, int *ndims)
{
    int rc = check_topology(comm, MPI_CART);
    if (rc == MPI_SUCCESS)
        *ndims = comm->topology->lengths[OMPI_CART_DIMS];
    return rc;
}

static int api_cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[])
{
    int rc = check_cart(comm, coords, maxdims, "coords");
    if (rc == MPI_SUCCESS)
        rc = ompi_check_peer(comm, rank, MPI_ERR_RANK, "rank");
    for (int d = 0; rc == MPI_SUCCESS && d < comm->topology->lengths[OMPI_CART_DIMS]; d++)
        coords[d] = ompi_cart_coordinate(comm->topology, rank, d);
    return rc;
}

static int api_cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    int rc = api_cart_coords(comm, comm->rank, maxdims, coords);
    if (rc != MPI_SUCCESS)
        return rc;
    copy_out(comm, OMPI_CART_DIMS, maxdims, dims);
    copy_out(comm, OMPI_CART_PERIODS, maxdims, periods);
    return MPI_SUCCESS;
}

static int api_cart_rank(MPI_Comm comm, const int coords[], int *rank)
{
    int rc = check_cart(comm, coords, INT_MAX, "coords"), reached = 0;
    if (rc != MPI_SUCCESS)
        return rc;
    for (int d = 0; d < comm->topology->lengths[OMPI_CART_DIMS]; d++)
        if ((reached = ompi_cart_move(comm->topology, reached, d, coords[d])) == MPI_PROC_NULL)
            return ompi_fail(MPI_ERR_ARG, "coordinate %d is outside dimension %d, which is not periodic",
                             coords[d], d);
    *rank = reached;
    return MPI_SUCCESS;
}

static int api_cart_shift(MPI_Comm comm, int direction, int distance, int *source, int *destination)
{
    int rc = check_topology(comm, MPI_CART);
    if (rc != MPI_SUCCESS)
        return rc;
    int ndims = comm->topology->lengths[OMPI_CART_DIMS];
    if (direction < 0 || direction >= ndims)
        return ompi_fail(MPI_ERR_DIMS, "direction is %d, but the grid has %d dimensions", direction, ndims);
    *source = ompi_cart_move(comm->topology, comm->rank, direction, -(long)distance);
    *destination = ompi_cart_move(comm->topology, comm->rank, direction, distance);
    return MPI_SUCCESS;
}

static int api_graph_create(MPI_Comm comm, int nodes, const int index[], const int edges[], int reorder,
                            MPI_Comm *graph)
{
    (void)reorder;
    int rc = ompi_check_intra(comm);
    return rc != MPI_SUCCESS ? rc : ompi_graph_create(comm, nodes, index, edges, graph);
}

static int api_graph_map(MPI_Comm comm, int nodes, const int index[], const int edges[], int *newrank)
{
    int rc = ompi_graph_check(comm, nodes, index, edges);
    if (rc == MPI_SUCCESS)
        *newrank = comm->rank < nodes ? comm->rank : MPI_UNDEFINED;
    return rc;
}

static int api_graphdims_get(MPI_Comm comm, int *nodes, int *edges)
{
    int rc = check_topology(comm, MPI_GRAPH);
    if (rc != MPI_SUCCESS)
        return rc;
    *nodes = comm->topology->lengths[OMPI_GRAPH_INDEX];
    *edges = comm->topology->lengths[OMPI_GRAPH_EDGES];
    return MPI_SUCCESS;
}

static int api_graph_get(MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[])
{
    int rc = check_topology(comm, MPI_GRAPH);
    if (rc != MPI_SUCCESS)
        return rc;
    copy_out(comm, OMPI_GRAPH_INDEX, maxindex, index);
    copy_out(comm, OMPI_GRAPH_EDGES, maxedges, edges);
    return MPI_SUCCESS;
}

static int find_neighbors(MPI_Comm comm, int rank, struct ompi_neighbors *neighbors)
{
    int rc = check_topology(comm, MPI_GRAPH);
    if (rc == MPI_SUCCESS)
        rc = ompi_check_peer(comm, rank, MPI_ERR_RANK, "rank");
    if (rc != MPI_SUCCESS)
        return rc;
    const int *index = ompi_topology_array(comm->topology, OMPI_GRAPH_INDEX);
    int first = rank ? index[rank - 1] : 0;
    neighbors->count = index[rank] - first;
    neighbors->ranks = ompi_topology_array(comm->topology, OMPI_GRAPH_EDGES) + first;
    return MPI_SUCCESS;
}

static int api_graph_neighbors_count(MPI_Comm comm, int rank, int *count)
{
    struct ompi_neighbors found = {0};
    int rc = find_neighbors(comm, rank, &found);
    *count = found.count;
    return rc;
}

static int api_graph_neighbors(MPI_Comm comm, int rank, int room, int neighbors[])
{
    struct ompi_neighbors found = {0};
    int rc = find_neighbors(comm, rank, &found);
    for (int i = 0; i < room && i < found.count; i++)
        neighbors[i] = found.ranks[i];
    return rc;
}

static int api_dist_graph_create_adjacent(MPI_Comm comm, int indegree, const int sources[],
                                          const int sourceweights[], int outdegree, const int destinations[],
                                          const int destweights[], MPI_Info info, int reorder,
                                          MPI_Comm *graph)
{
    (void)reorder;
    int rc = ompi_check_intra(comm);
    if (rc == MPI_SUCCESS)
        rc = ompi_dist_graph_adjacent(comm, (struct ompi_neighbors){indegree, sources, sourceweights},
                                      (struct ompi_neighbors){outdegree, destinations, destweights}, graph);
    if (rc == MPI_SUCCESS)
        ompi_comm_set_hints(*graph, info);
    return rc;
}

static int api_dist_graph_create(MPI_Comm comm, int n, const int sources[], const int degrees[],
                                 const int destinations[], const int weights[], MPI_Info info, int reorder,
                                 MPI_Comm *graph)
{
    (void)reorder;
    int rc = ompi_check_intra(comm);
    if (rc == MPI_SUCCESS)
        rc = ompi_dist_graph_create(comm, (struct ompi_neighbors){n, sources, MPI_UNWEIGHTED}, degrees,
                                    (struct ompi_neighbors){0, destinations, weights}, graph);
    if (rc == MPI_SUCCESS)
        ompi_comm_set_hints(*graph, info);
    return rc;
}

static int api_dist_graph_neighbors_count(MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
    int rc = check_topology(comm, MPI_DIST_GRAPH);
    if (rc != MPI_SUCCESS)
        return rc;
    *indegree = comm->topology->lengths[OMPI_DIST_SOURCES];
    *outdegree = comm->topology->lengths[OMPI_DIST_DESTINATIONS];
    *weighted = comm->topology->weighted;
    return MPI_SUCCESS;
}

static bool wants_weights(const int *weights)
{
    return weights && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY;
}

static int api_dist_graph_neighbors(MPI_Comm comm, int maxindegree, int sources[], int sourceweights[],
                                    int maxoutdegree, int destinations[], int destweights[])
{
    int rc = check_topology(comm, MPI_DIST_GRAPH);
    if (rc != MPI_SUCCESS)
        return rc;
    copy_out(comm, OMPI_DIST_SOURCES, maxindegree, sources);
    copy_out(comm, OMPI_DIST_DESTINATIONS, maxoutdegree, destinations);
    if (wants_weights(sourceweights))
        copy_out(comm, OMPI_DIST_SOURCE_WEIGHTS, maxindegree, sourceweights);
    if (wants_weights(destweights))
        copy_out(comm, OMPI_DIST_DESTINATION_WEIGHTS, maxoutdegree, destweights);
    return MPI_SUCCESS;
}

#include "ompi/mpi/c/topo.gen.h"
