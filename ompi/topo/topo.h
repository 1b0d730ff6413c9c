/* Process topologies. Ranks are never reordered. The constructors check the grids and graphs they are given.
 */
#pragma once

#include "ompi/communicator/communicator.h"

/* Up to four arrays, stored one after another. */
enum ompi_topology_array {
    OMPI_CART_DIMS = 0,
    OMPI_CART_PERIODS,
    OMPI_GRAPH_INDEX = 0,
    OMPI_GRAPH_EDGES,
    OMPI_DIST_SOURCES = 0,
    OMPI_DIST_DESTINATIONS,
    OMPI_DIST_SOURCE_WEIGHTS,
    OMPI_DIST_DESTINATION_WEIGHTS,
    OMPI_TOPOLOGY_ARRAYS
};

struct ompi_topology {
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    bool weighted;
    int lengths[OMPI_TOPOLOGY_ARRAYS];
    int values[];
};

static inline int *ompi_topology_array(struct ompi_topology *topology, enum ompi_topology_array array)
{
    int *values = topology->values;
    for (unsigned before = 0; before < array; before++)
        values += topology->lengths[before];
    return values;
}

/* NULL for NULL. */
struct ompi_topology *ompi_topology_copy(const struct ompi_topology *topology);

/* Our neighbours in the communicator's topology, in the order of a neighbourhood collective's blocks. */
enum ompi_side { OMPI_SOURCES, OMPI_DESTINATIONS };
int ompi_neighbor_count(MPI_Comm comm, enum ompi_side side);
int ompi_neighbor(MPI_Comm comm, enum ompi_side side, int index);

/* The number of ranks in a grid, which must fit in `comm`. */
int ompi_cart_size(MPI_Comm comm, int ndims, const int dims[], int *size);
int ompi_cart_create(MPI_Comm comm, int ndims, const int dims[], const int periods[], MPI_Comm *cart);
int ompi_cart_sub(MPI_Comm cart, const int remain[], MPI_Comm *part);
int ompi_cart_coordinate(struct ompi_topology *cart, int rank, int dimension);
/* MPI_PROC_NULL past the edge of a dimension that is not periodic. */
int ompi_cart_move(struct ompi_topology *cart, int rank, int dimension, long distance);

/* Fills the zeroes in `dims` with factors as close to each other as can be, the largest first. */
int ompi_dims_create(int nodes, int ndims, int dims[]);

int ompi_graph_check(MPI_Comm comm, int nodes, const int index[], const int edges[]);
int ompi_graph_create(MPI_Comm comm, int nodes, const int index[], const int edges[], MPI_Comm *graph);

/* `weights` may be MPI_UNWEIGHTED. */
struct ompi_neighbors {
    int count;
    const int *ranks, *weights;
};

int ompi_dist_graph_adjacent(MPI_Comm comm, struct ompi_neighbors sources, struct ompi_neighbors destinations,
                             MPI_Comm *graph);
/* Source i has the next degrees[i] of `destinations`, whose count is worked out from them. */
int ompi_dist_graph_create(MPI_Comm comm, struct ompi_neighbors sources, const int degrees[],
                           struct ompi_neighbors destinations, MPI_Comm *graph);
