#include "ompi/topo/topo.h"

#include "ompi/coll/coll.h"
#include "ompi/communicator/construct.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_of(const struct ompi_topology *topology)
{
    size_t bytes = sizeof *topology;
    for (int array = 0; array < OMPI_TOPOLOGY_ARRAYS; array++)
        bytes += topology->lengths[array] * sizeof(int);
    return bytes;
}

struct ompi_topology *ompi_topology_copy(const struct ompi_topology *topology)
{
    return topology ? memcpy(opal_malloc(bytes_of(topology)), topology, bytes_of(topology)) : NULL;
}

/* Arrays that are NULL are left for the caller to fill. */
static struct ompi_topology *new_topology(const struct ompi_topology *shape,
                                          const int *const arrays[OMPI_TOPOLOGY_ARRAYS])
{
    struct ompi_topology *topology = opal_malloc(bytes_of(shape));
    *topology = *shape;
    for (int array = 0; array < OMPI_TOPOLOGY_ARRAYS; array++)
        if (arrays[array] && shape->lengths[array])
            memcpy(ompi_topology_array(topology, array), arrays[array], shape->lengths[array] * sizeof(int));
    return topology;
}

/* Gives `topology` to a communicator of the ranks with our color. */
static int split_with(MPI_Comm comm, int color, struct ompi_topology *topology, MPI_Comm *part)
{
    int rc = ompi_comm_split(comm, color, 0, part);
    if (*part == MPI_COMM_NULL)
        free(topology);
    else
        (*part)->topology = topology;
    return rc;
}

int ompi_cart_size(MPI_Comm comm, int ndims, const int dims[], int *size)
{
    *size = 1;
    for (int d = 0; d < ndims; d++) {
        if (dims[d] < 1)
            return ompi_fail(MPI_ERR_DIMS, "dimension %d is %d, but must be 1 or more", d, dims[d]);
        if (__builtin_mul_overflow(*size, dims[d], size) || *size > comm->size)
            return ompi_fail(MPI_ERR_ARG, "the grid needs more ranks than the communicator's %d", comm->size);
    }
    return MPI_SUCCESS;
}

int ompi_cart_create(MPI_Comm comm, int ndims, const int dims[], const int periods[], MPI_Comm *cart)
{
    int size, rc = ompi_cart_size(comm, ndims, dims, &size);
    if (rc != MPI_SUCCESS)
        return rc;
    struct ompi_topology *grid = new_topology(&(struct ompi_topology){MPI_CART, .lengths = {ndims, ndims}},
                                              (const int *[OMPI_TOPOLOGY_ARRAYS]){dims});
    for (int d = 0; d < ndims; d++)
        ompi_topology_array(grid, OMPI_CART_PERIODS)[d] = periods[d] != 0;
    return split_with(comm, comm->rank < size ? 0 : MPI_UNDEFINED, grid, cart);
}

static int stride_of(struct ompi_topology *cart, int dimension)
{
    int stride = 1;
    for (int d = dimension + 1; d < cart->lengths[OMPI_CART_DIMS]; d++)
        stride *= ompi_topology_array(cart, OMPI_CART_DIMS)[d];
    return stride;
}

int ompi_cart_coordinate(struct ompi_topology *cart, int rank, int dimension)
{
    return rank / stride_of(cart, dimension) % ompi_topology_array(cart, OMPI_CART_DIMS)[dimension];
}

int ompi_cart_move(struct ompi_topology *cart, int rank, int dimension, long distance)
{
    int width = ompi_topology_array(cart, OMPI_CART_DIMS)[dimension];
    long from = ompi_cart_coordinate(cart, rank, dimension), to = from + distance;
    if (ompi_topology_array(cart, OMPI_CART_PERIODS)[dimension])
        to = (to % width + width) % width;
    return to < 0 || to >= width ? MPI_PROC_NULL : rank + (to - from) * stride_of(cart, dimension);
}

int ompi_cart_sub(MPI_Comm cart, const int remain[], MPI_Comm *part)
{
    struct ompi_topology *grid = cart->topology;
    int ndims = grid->lengths[OMPI_CART_DIMS], kept = 0, corner = cart->rank;
    for (int d = 0; d < ndims; d++)
        kept += remain[d] != 0;
    struct ompi_topology *slice = new_topology(&(struct ompi_topology){MPI_CART, .lengths = {kept, kept}},
                                               (const int *[OMPI_TOPOLOGY_ARRAYS]){NULL});
    for (int d = 0, next = 0; d < ndims; d++) {
        if (!remain[d])
            continue;
        corner -= ompi_cart_coordinate(grid, cart->rank, d) * stride_of(grid, d);
        ompi_topology_array(slice, OMPI_CART_DIMS)[next] = ompi_topology_array(grid, OMPI_CART_DIMS)[d];
        ompi_topology_array(slice, OMPI_CART_PERIODS)[next++] =
            ompi_topology_array(grid, OMPI_CART_PERIODS)[d];
    }
    return split_with(cart, corner, slice, part);
}

static int check_ranks(const char *what, const int ranks[], int count, int limit)
{
    if (count > 0 && !ranks)
        return ompi_fail(MPI_ERR_ARG, "the array of %ss is a null pointer", what);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= limit)
            return ompi_fail(MPI_ERR_RANK, "%s %d is rank %d, outside 0..%d", what, i, ranks[i], limit - 1);
    return MPI_SUCCESS;
}

int ompi_graph_check(MPI_Comm comm, int nodes, const int index[], const int edges[])
{
    if (nodes > comm->size)
        return ompi_fail(MPI_ERR_ARG, "the graph has %d nodes, but the communicator only %d ranks", nodes,
                         comm->size);
    for (int node = 0; node < nodes; node++)
        if (index[node] < (node ? index[node - 1] : 0))
            return ompi_fail(MPI_ERR_ARG, "index[%d] is %d, which gives that node a negative degree", node,
                             index[node]);
    return check_ranks("edge", edges, nodes ? index[nodes - 1] : 0, nodes);
}

int ompi_graph_create(MPI_Comm comm, int nodes, const int index[], const int edges[], MPI_Comm *graph)
{
    int rc = ompi_graph_check(comm, nodes, index, edges);
    if (rc != MPI_SUCCESS)
        return rc;
    struct ompi_topology shape = {MPI_GRAPH, .lengths = {nodes, nodes ? index[nodes - 1] : 0}};
    return split_with(comm, comm->rank < nodes ? 0 : MPI_UNDEFINED,
                      new_topology(&shape, (const int *[OMPI_TOPOLOGY_ARRAYS]){index, edges}), graph);
}

static int check_neighbors(MPI_Comm comm, const char *what, struct ompi_neighbors neighbors)
{
    if (neighbors.count > 0 && neighbors.weights != MPI_UNWEIGHTED) {
        if (!neighbors.weights || neighbors.weights == MPI_WEIGHTS_EMPTY)
            return ompi_fail(MPI_ERR_ARG, "there are %d %ss, but no weights for them", neighbors.count, what);
        for (int i = 0; i < neighbors.count; i++)
            if (neighbors.weights[i] < 0)
                return ompi_fail(MPI_ERR_ARG, "%s %d has the negative weight %d", what, i,
                                 neighbors.weights[i]);
    }
    return check_ranks(what, neighbors.ranks, neighbors.count, comm->size);
}

static struct ompi_topology *new_dist_graph(struct ompi_neighbors in, struct ompi_neighbors out,
                                            bool weighted)
{
    struct ompi_topology shape = {
        MPI_DIST_GRAPH, weighted, {in.count, out.count, weighted * in.count, weighted * out.count}};
    return new_topology(&shape, (const int *[]){in.ranks, out.ranks, in.weights, out.weights});
}

int ompi_dist_graph_adjacent(MPI_Comm comm, struct ompi_neighbors sources, struct ompi_neighbors destinations,
                             MPI_Comm *graph)
{
    int rc = check_neighbors(comm, "source", sources);
    if (rc == MPI_SUCCESS)
        rc = check_neighbors(comm, "destination", destinations);
    if (rc != MPI_SUCCESS)
        return rc;
    bool weighted = sources.weights != MPI_UNWEIGHTED && destinations.weights != MPI_UNWEIGHTED;
    return split_with(comm, 0, new_dist_graph(sources, destinations, weighted), graph);
}

/* What one end of an edge is told of it. */
struct edge_end {
    int array; /* OMPI_DIST_SOURCES or OMPI_DIST_DESTINATIONS */
    int neighbor, weight;
};

/* Edge ends, in one block for each rank. Sizes and offsets are in bytes. */
struct mail {
    MPI_Count *sizes, *offsets;
    struct edge_end *ends;
    size_t count;
};

static struct mail new_mail(int ranks)
{
    MPI_Count *numbers = opal_calloc(2 * ranks, sizeof(MPI_Count));
    return (struct mail){.sizes = numbers, .offsets = numbers + ranks};
}

static struct ompi_blocks lay_out(struct mail *mail, int ranks)
{
    for (int rank = 0; rank < ranks; rank++) {
        mail->offsets[rank] = mail->count * sizeof *mail->ends;
        mail->count += mail->sizes[rank] / sizeof *mail->ends;
    }
    mail->ends = opal_calloc(mail->count + 1, sizeof *mail->ends);
    return (struct ompi_blocks){
        ompi_buffer_of_bytes(mail->ends, 0), .counts = {mail->sizes, true}, {mail->offsets, true}};
}

/* Before the mail is laid out, this only measures it. */
static void post(struct mail *mail, int rank, struct edge_end end)
{
    if (mail->ends)
        mail->ends[(mail->offsets[rank] + mail->sizes[rank]) / sizeof end] = end;
    mail->sizes[rank] += sizeof end;
}

static void post_edges(struct mail *mail, struct ompi_neighbors sources, const int degrees[],
                       struct ompi_neighbors destinations)
{
    for (int i = 0, edge = 0; i < sources.count; i++) {
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = destinations.weights == MPI_UNWEIGHTED ? 1 : destinations.weights[edge];
            post(mail, sources.ranks[i],
                 (struct edge_end){OMPI_DIST_DESTINATIONS, destinations.ranks[edge], weight});
            post(mail, destinations.ranks[edge],
                 (struct edge_end){OMPI_DIST_SOURCES, sources.ranks[i], weight});
        }
    }
}

static struct ompi_topology *read_mail(const struct mail *mail, bool weighted)
{
    int counts[2] = {0}, filled[2] = {0};
    for (size_t i = 0; i < mail->count; i++)
        counts[mail->ends[i].array]++;
    struct ompi_topology *graph =
        new_dist_graph((struct ompi_neighbors){.count = counts[OMPI_DIST_SOURCES]},
                       (struct ompi_neighbors){.count = counts[OMPI_DIST_DESTINATIONS]}, weighted);
    for (const struct edge_end *end = mail->ends; end < mail->ends + mail->count; end++) {
        int place = filled[end->array]++;
        ompi_topology_array(graph, end->array)[place] = end->neighbor;
        if (weighted)
            ompi_topology_array(graph, OMPI_DIST_SOURCE_WEIGHTS + end->array)[place] = end->weight;
    }
    return graph;
}

int ompi_dist_graph_create(MPI_Comm comm, struct ompi_neighbors sources, const int degrees[],
                           struct ompi_neighbors destinations, MPI_Comm *graph)
{
    for (int i = 0; i < sources.count; i++)
        if (degrees[i] < 0 || __builtin_add_overflow(destinations.count, degrees[i], &destinations.count))
            return ompi_fail(MPI_ERR_ARG, "degrees[%d] is %d; degrees are 0 or more, and sum to an int", i,
                             degrees[i]);
    int rc = check_ranks("source", sources.ranks, sources.count, comm->size);
    if (rc == MPI_SUCCESS)
        rc = check_neighbors(comm, "destination", destinations);
    if (rc != MPI_SUCCESS)
        return rc;

    struct mail out = new_mail(comm->size), in = new_mail(comm->size);
    post_edges(&out, sources, degrees, destinations);
    struct ompi_blocks outgoing = lay_out(&out, comm->size);
    memset(out.sizes, 0, comm->size * sizeof *out.sizes);
    post_edges(&out, sources, degrees, destinations);
    rc = ompi_coll_alltoall(comm, &(struct ompi_blocks){.first = {out.sizes, 1, MPI_COUNT}},
                            &(struct ompi_blocks){.first = {in.sizes, 1, MPI_COUNT}}, NULL);
    struct ompi_blocks incoming = lay_out(&in, comm->size);
    if (rc == MPI_SUCCESS)
        rc = ompi_coll_alltoall(comm, &outgoing, &incoming, NULL);
    if (rc == MPI_SUCCESS)
        rc = split_with(comm, 0, read_mail(&in, destinations.weights != MPI_UNWEIGHTED), graph);
    free(out.sizes), free(out.ends), free(in.sizes), free(in.ends);
    return rc;
}

/* For either kind of graph. */
static struct ompi_neighbors listed_neighbors(MPI_Comm comm, enum ompi_side side)
{
    struct ompi_topology *graph = comm->topology;
    if (graph->kind == MPI_DIST_GRAPH) {
        enum ompi_topology_array array = side == OMPI_SOURCES ? OMPI_DIST_SOURCES : OMPI_DIST_DESTINATIONS;
        return (struct ompi_neighbors){graph->lengths[array], .ranks = ompi_topology_array(graph, array)};
    }
    const int *index = ompi_topology_array(graph, OMPI_GRAPH_INDEX);
    int first = comm->rank ? index[comm->rank - 1] : 0;
    return (struct ompi_neighbors){index[comm->rank] - first,
                                   .ranks = ompi_topology_array(graph, OMPI_GRAPH_EDGES) + first};
}

int ompi_neighbor_count(MPI_Comm comm, enum ompi_side side)
{
    if (comm->topology->kind == MPI_CART)
        return 2 * comm->topology->lengths[OMPI_CART_DIMS];
    return listed_neighbors(comm, side).count;
}

int ompi_neighbor(MPI_Comm comm, enum ompi_side side, int index)
{
    if (comm->topology->kind == MPI_CART)
        return ompi_cart_move(comm->topology, comm->rank, index / 2, index % 2 ? 1 : -1);
    return listed_neighbors(comm, side).ranks[index];
}
