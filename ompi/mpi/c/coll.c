/* Each body serves a collective's three forms; the blocking one passes a null request pointer. */
#include "ompi/coll/coll.h"
#include "ompi/mpi/c/comm_checks.h"
#include "ompi/topo/topo.h"

OPAL_INLINE int check_buffer(struct ompi_buffer buffer)
{
    int rc = ompi_check_count(buffer.count, MPI_ERR_COUNT, "the count");
    if (rc == MPI_SUCCESS)
        rc = ompi_datatype_check(buffer.type);
    return rc != MPI_SUCCESS ? rc : ompi_buffer_check(buffer);
}

OPAL_INLINE bool is_in_place(MPI_Comm comm, const void *base)
{
    return base == MPI_IN_PLACE && !comm->remote_group;
}

/* Blocks of one size and type. */
static struct ompi_blocks even(const void *base, MPI_Count count, MPI_Datatype type)
{
    return (struct ompi_blocks){.first = ompi_buffer_of(base, count, type)};
}

static struct ompi_blocks uneven(const void *base, struct ompi_counts counts,
                                 struct ompi_counts displacements, MPI_Datatype type)
{
    return (struct ompi_blocks){ompi_buffer_of(base, 0, type), .counts = counts, displacements};
}

/* Displacements are in bytes. */
static struct ompi_blocks typed(const void *base, struct ompi_counts counts, struct ompi_counts displacements,
                                const MPI_Datatype types[])
{
    struct ompi_blocks blocks = uneven(base, counts, displacements, NULL);
    blocks.types = types;
    return blocks;
}

static int check_blocks(int count, const struct ompi_blocks *blocks, bool varied)
{
    if (!varied)
        return check_buffer(blocks->first);
    if (count == 0)
        return MPI_SUCCESS;
    if (!blocks->counts.values || !blocks->displacements.values)
        return ompi_fail(MPI_ERR_ARG, "the array of counts or of displacements is a null pointer");
    int rc = blocks->types ? MPI_SUCCESS : ompi_datatype_check(blocks->first.type);
    if (rc == MPI_SUCCESS && blocks->first.base == MPI_IN_PLACE)
        rc = ompi_buffer_reject(blocks->first);
    for (int rank = 0; rc == MPI_SUCCESS && rank < count; rank++)
        rc = check_buffer(ompi_blocks_at(blocks, rank));
    return rc;
}

OPAL_INLINE int check_root(MPI_Comm comm, int root)
{
    if (comm->remote_group && (root == MPI_ROOT || root == MPI_PROC_NULL))
        return MPI_SUCCESS;
    return ompi_check_peer(comm, root, MPI_ERR_ROOT, "root");
}

OPAL_INLINE bool is_root(MPI_Comm comm, int root)
{
    return root == (comm->remote_group ? MPI_ROOT : comm->rank);
}

/* For gather and scatter. */
static int check_rooted(MPI_Comm comm, struct ompi_buffer mine, const struct ompi_blocks *all, bool varied,
                        int root)
{
    if (!ompi_checking())
        return MPI_SUCCESS;
    int rc = check_root(comm, root);
    if (rc == MPI_SUCCESS && root >= 0 && !(is_root(comm, root) && mine.base == MPI_IN_PLACE))
        rc = check_buffer(mine);
    return rc == MPI_SUCCESS && is_root(comm, root) ? check_blocks(comm->peers->size, all, varied) : rc;
}

static int api_barrier(MPI_Comm comm, MPI_Request *request)
{
    return request ? ompi_coll_ibarrier(comm, request) : ompi_coll_node_barrier(comm);
}

static int api_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                     MPI_Request *request)
{
    struct ompi_buffer data = ompi_buffer_of(buffer, count, datatype);
    int rc = ompi_checking() ? check_root(comm, root) : MPI_SUCCESS;
    if (rc == MPI_SUCCESS && ompi_checking() && root != MPI_PROC_NULL)
        rc = check_buffer(data);
    return rc != MPI_SUCCESS ? rc : ompi_coll_bcast(comm, &data, root, request);
}

static int gather(MPI_Comm comm, struct ompi_buffer mine, struct ompi_blocks all, bool varied, int root,
                  MPI_Request *request)
{
    int rc = check_rooted(comm, mine, &all, varied, root);
    return rc != MPI_SUCCESS ? rc : ompi_coll_gather(comm, mine, &all, varied, root, request);
}

static int api_gather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                      MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                      MPI_Request *request)
{
    return gather(comm, ompi_buffer_of(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
                  false, root, request);
}

static int api_gatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                       struct ompi_counts recvcounts, struct ompi_counts displs, MPI_Datatype recvtype,
                       int root, MPI_Comm comm, MPI_Request *request)
{
    return gather(comm, ompi_buffer_of(sendbuf, sendcount, sendtype),
                  uneven(recvbuf, recvcounts, displs, recvtype), true, root, request);
}

static int scatter(MPI_Comm comm, struct ompi_blocks all, struct ompi_buffer mine, bool varied, int root,
                   MPI_Request *request)
{
    int rc = check_rooted(comm, mine, &all, varied, root);
    return rc != MPI_SUCCESS ? rc : ompi_coll_scatter(comm, &all, mine, varied, root, request);
}

static int api_scatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                       MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                       MPI_Request *request)
{
    return scatter(comm, even(sendbuf, sendcount, sendtype), ompi_buffer_of(recvbuf, recvcount, recvtype),
                   false, root, request);
}

static int api_scatterv(const void *sendbuf, struct ompi_counts sendcounts, struct ompi_counts displs,
                        MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                        int root, MPI_Comm comm, MPI_Request *request)
{
    return scatter(comm, uneven(sendbuf, sendcounts, displs, sendtype),
                   ompi_buffer_of(recvbuf, recvcount, recvtype), true, root, request);
}

static int allgather(MPI_Comm comm, struct ompi_buffer mine, struct ompi_blocks all, bool varied,
                     MPI_Request *request)
{
    int rc = ompi_checking() && !is_in_place(comm, mine.base) ? check_buffer(mine) : MPI_SUCCESS;
    if (rc == MPI_SUCCESS && ompi_checking())
        rc = check_blocks(comm->peers->size, &all, varied);
    return rc != MPI_SUCCESS ? rc : ompi_coll_allgather(comm, mine, &all, request);
}

static int api_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                         MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return allgather(comm, ompi_buffer_of(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
                     false, request);
}

static int api_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                          struct ompi_counts recvcounts, struct ompi_counts displs, MPI_Datatype recvtype,
                          MPI_Comm comm, MPI_Request *request)
{
    return allgather(comm, ompi_buffer_of(sendbuf, sendcount, sendtype),
                     uneven(recvbuf, recvcounts, displs, recvtype), true, request);
}

static int alltoall(MPI_Comm comm, struct ompi_blocks outgoing, struct ompi_blocks incoming, bool varied,
                    MPI_Request *request)
{
    int rc = ompi_checking() && !is_in_place(comm, outgoing.first.base)
                 ? check_blocks(comm->peers->size, &outgoing, varied)
                 : MPI_SUCCESS;
    if (rc == MPI_SUCCESS && ompi_checking())
        rc = check_blocks(comm->peers->size, &incoming, varied);
    return rc != MPI_SUCCESS ? rc : ompi_coll_alltoall(comm, &outgoing, &incoming, request);
}

static int api_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                        MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(comm, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), false,
                    request);
}

static int api_alltoallv(const void *sendbuf, struct ompi_counts sendcounts, struct ompi_counts sdispls,
                         MPI_Datatype sendtype, void *recvbuf, struct ompi_counts recvcounts,
                         struct ompi_counts rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                         MPI_Request *request)
{
    return alltoall(comm, uneven(sendbuf, sendcounts, sdispls, sendtype),
                    uneven(recvbuf, recvcounts, rdispls, recvtype), true, request);
}

static int api_alltoallw(const void *sendbuf, struct ompi_counts sendcounts, struct ompi_counts sdispls,
                         const MPI_Datatype sendtypes[], void *recvbuf, struct ompi_counts recvcounts,
                         struct ompi_counts rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm,
                         MPI_Request *request)
{
    return alltoall(comm, typed(sendbuf, sendcounts, sdispls, sendtypes),
                    typed(recvbuf, recvcounts, rdispls, recvtypes), true, request);
}

/* Programs pass one buffer twice where they mean MPI_IN_PLACE. */
OPAL_INLINE struct ompi_reduction reduction_of(MPI_Comm comm, const void *sendbuf, void *recvbuf,
                                               MPI_Count count, MPI_Datatype type, MPI_Op op)
{
    bool aliased = sendbuf == recvbuf && !comm->remote_group;
    return (struct ompi_reduction){aliased ? MPI_IN_PLACE : sendbuf, ompi_buffer_of(recvbuf, count, type),
                                   op};
}

OPAL_INLINE int check_reduction(MPI_Comm comm, const struct ompi_reduction *reduction, bool has_input,
                                bool has_result)
{
    if (!ompi_checking())
        return MPI_SUCCESS;
    struct ompi_buffer result = reduction->result;
    int rc = ompi_op_check_reduction(reduction->op, result.type);
    if (rc == MPI_SUCCESS && has_input && !(has_result && is_in_place(comm, reduction->input)))
        rc = ompi_buffer_check(ompi_buffer_of(reduction->input, result.count, result.type));
    return rc == MPI_SUCCESS && has_result ? ompi_buffer_check(result) : rc;
}

static int api_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                      int root, MPI_Comm comm, MPI_Request *request)
{
    struct ompi_reduction reduction = reduction_of(comm, sendbuf, recvbuf, count, datatype, op);
    if (!is_root(comm, root))
        reduction.input = sendbuf;
    int rc = check_root(comm, root);
    if (rc == MPI_SUCCESS)
        rc = check_reduction(comm, &reduction, root >= 0, is_root(comm, root));
    return rc != MPI_SUCCESS ? rc : ompi_coll_reduce(comm, &reduction, root, request);
}

static int api_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct ompi_reduction reduction = reduction_of(comm, sendbuf, recvbuf, count, datatype, op);
    int rc = check_reduction(comm, &reduction, true, true);
    if (rc != MPI_SUCCESS)
        return rc;
    return request ? ompi_coll_allreduce(comm, &reduction, request)
                   : ompi_coll_node_allreduce(comm, &reduction);
}

static int scan(MPI_Comm comm, struct ompi_reduction reduction, bool exclusive, MPI_Request *request)
{
    int rc = ompi_check_intra(comm);
    if (rc == MPI_SUCCESS)
        rc = check_reduction(comm, &reduction, true,
                             !exclusive || comm->rank > 0 || reduction.input == MPI_IN_PLACE);
    return rc != MPI_SUCCESS ? rc : ompi_coll_scan(comm, &reduction, exclusive, request);
}

static int api_scan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm, MPI_Request *request)
{
    return scan(comm, reduction_of(comm, sendbuf, recvbuf, count, datatype, op), false, request);
}

static int api_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                      MPI_Comm comm, MPI_Request *request)
{
    return scan(comm, reduction_of(comm, sendbuf, recvbuf, count, datatype, op), true, request);
}

/* The input holds every rank's share. */
static int check_shares(MPI_Comm comm, const struct ompi_reduction *reduction, struct ompi_counts counts)
{
    MPI_Count total = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        MPI_Count share = counts.values ? ompi_counts_at(counts, rank) : (MPI_Count)reduction->result.count;
        if (share < 0 || __builtin_add_overflow(total, share, &total))
            return ompi_fail(MPI_ERR_COUNT,
                             "rank %d's count is %lld; counts are 0 or more, and sum to an MPI_Count", rank,
                             share);
    }
    const void *input = is_in_place(comm, reduction->input) ? reduction->result.base : reduction->input;
    return ompi_buffer_check(ompi_buffer_of(input, total, reduction->result.type));
}

OPAL_INLINE int reduce_scatter(MPI_Comm comm, struct ompi_reduction reduction, struct ompi_counts counts,
                               MPI_Request *request)
{
    int rc = ompi_checking() ? check_shares(comm, &reduction, counts) : MPI_SUCCESS;
    if (rc == MPI_SUCCESS)
        rc = check_reduction(comm, &reduction, false, true);
    return rc != MPI_SUCCESS ? rc : ompi_coll_reduce_scatter(comm, &reduction, counts, request);
}

static int api_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                    MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(comm, reduction_of(comm, sendbuf, recvbuf, recvcount, datatype, op),
                          (struct ompi_counts){0}, request);
}

static int api_reduce_scatter(const void *sendbuf, void *recvbuf, struct ompi_counts recvcounts,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    int rc = ompi_check_pointer(recvcounts.values, MPI_ERR_ARG, "recvcounts");
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_Count count = ompi_counts_at(recvcounts, comm->rank);
    return reduce_scatter(comm, reduction_of(comm, sendbuf, recvbuf, count, datatype, op), recvcounts,
                          request);
}

/* A rank with no neighbours on one side need have no buffer there. */
static int check_side(MPI_Comm comm, enum ompi_side side, struct ompi_blocks blocks, bool varied)
{
    int count = ompi_neighbor_count(comm, side);
    if (count == 0 && blocks.first.count <= INT64_MAX)
        blocks.first.count = 0;
    return check_blocks(count, &blocks, varied);
}

static int neighbors(MPI_Comm comm, struct ompi_blocks outgoing, struct ompi_blocks incoming, bool varied,
                     MPI_Request *request)
{
    if (!comm->topology)
        return ompi_fail(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    int rc = ompi_checking() ? check_side(comm, OMPI_DESTINATIONS, outgoing, varied && !outgoing.all_first)
                             : MPI_SUCCESS;
    if (rc == MPI_SUCCESS && ompi_checking())
        rc = check_side(comm, OMPI_SOURCES, incoming, varied);
    return rc != MPI_SUCCESS ? rc : ompi_coll_neighbors(comm, &outgoing, &incoming, request);
}

static struct ompi_blocks same_for_all(const void *base, MPI_Count count, MPI_Datatype type)
{
    return (struct ompi_blocks){ompi_buffer_of(base, count, type), .all_first = true};
}

static int api_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                  void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                                  MPI_Request *request)
{
    return neighbors(comm, same_for_all(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype),
                     false, request);
}

static int api_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                   void *recvbuf, struct ompi_counts recvcounts, struct ompi_counts displs,
                                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return neighbors(comm, same_for_all(sendbuf, sendcount, sendtype),
                     uneven(recvbuf, recvcounts, displs, recvtype), true, request);
}

static int api_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                 void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                                 MPI_Request *request)
{
    return neighbors(comm, even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), false,
                     request);
}

static int api_neighbor_alltoallv(const void *sendbuf, struct ompi_counts sendcounts,
                                  struct ompi_counts sdispls, MPI_Datatype sendtype, void *recvbuf,
                                  struct ompi_counts recvcounts, struct ompi_counts rdispls,
                                  MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return neighbors(comm, uneven(sendbuf, sendcounts, sdispls, sendtype),
                     uneven(recvbuf, recvcounts, rdispls, recvtype), true, request);
}

static int api_neighbor_alltoallw(const void *sendbuf, struct ompi_counts sendcounts,
                                  const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
                                  struct ompi_counts recvcounts, const MPI_Aint rdispls[],
                                  const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    return neighbors(comm, typed(sendbuf, sendcounts, (struct ompi_counts){sdispls, true}, sendtypes),
                     typed(recvbuf, recvcounts, (struct ompi_counts){rdispls, true}, recvtypes), true,
                     request);
}

#include "ompi/mpi/c/coll.gen.h"
