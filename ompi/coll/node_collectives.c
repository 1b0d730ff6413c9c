/* Barriers and short allreduces that meet in the node's tree, and use messages only between nodes. */
#include "ompi/coll/node_tree.h"
#include "ompi/coll/schedule.h"
#include "ompi/errhandler/errhandler.h"

#include <stdlib.h>

static bool is_alone(MPI_Comm comm)
{
    return comm->size == 1 && !comm->remote_group;
}

static int barrier_in_steps(struct ompi_node_tree *tree, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, tree->comm, NULL, request);
    bool is_released = tree->spans_nodes && tree->place;
    ompi_step_await(schedule, is_released ? ompi_node_tree_is_released : ompi_node_tree_is_gathered,
                    ompi_node_tree_explain, tree);
    if (tree->spans_nodes && !is_released) {
        ompi_steps_barrier_of_leaders(schedule, ompi_group_nodes(tree->comm->group));
        ompi_step_call(schedule, ompi_node_tree_release, tree);
    }
    return ompi_schedule_end(schedule);
}

/* A schedule takes a tag, so if any rank may need one, all make one. */
static int barrier(MPI_Comm comm, enum ompi_tree_use use, MPI_Request *request)
{
    struct ompi_node_tree *tree = ompi_node_tree_of(comm, use);
    if (!tree)
        return ompi_coll_ibarrier(comm, request);
    bool is_last = ompi_node_tree_arrive(tree, NULL);
    if (tree->spans_nodes || use == OMPI_TREE_FOR_FENCES)
        return barrier_in_steps(tree, request);
    if (!is_last)
        opal_wait_until(ompi_node_tree_is_gathered, ompi_node_tree_explain, tree);
    return MPI_SUCCESS;
}

int ompi_coll_node_barrier(MPI_Comm comm)
{
    if (is_alone(comm))
        return MPI_SUCCESS;
    /* Another thread may free the handle while we wait. */
    bool retains = opal_is_multithreaded;
    if (retains)
        ompi_comm_retain(comm);
    int rc = barrier(comm, OMPI_TREE_IF_IT_PAYS, NULL);
    if (retains)
        ompi_comm_release(comm);
    return rc;
}

int ompi_coll_fence_barrier(MPI_Comm comm, MPI_Request *request)
{
    return barrier(comm, OMPI_TREE_FOR_FENCES, request);
}

struct reducer {
    struct ompi_tree_reducer base;
    const struct ompi_reduction *reduction;
};

static void combine_dense(const struct ompi_tree_reducer *base, const void *in, void *inout)
{
    const struct ompi_reduction *reduction = ((const struct reducer *)base)->reduction;
    ompi_op_reduce(reduction->op, in, ompi_buffer_of(inout, reduction->result.count, reduction->result.type));
}

/* The operation wants both values laid out as the datatype says. The result buffer is free to hold one. */
static void combine_unpacked(const struct ompi_tree_reducer *base, const void *in, void *inout)
{
    const struct ompi_reduction *reduction = ((const struct reducer *)base)->reduction;
    struct ompi_buffer left = reduction->result, right = reduction->result;
    struct ompi_span span = ompi_scratch_span(left.count, left.type);
    _Alignas(16) char few[4 * OMPI_TREE_VALUE_BYTES];
    char *memory = span.bytes <= sizeof few ? few : opal_malloc(span.bytes);
    left.base = (void *)((uintptr_t)memory - span.low);
    ompi_buffer_copy(left, ompi_buffer_of_bytes(in, base->bytes));
    ompi_buffer_copy(right, ompi_buffer_of_bytes(inout, base->bytes));
    ompi_op_reduce(reduction->op, left.base, right);
    ompi_buffer_copy(ompi_buffer_of_bytes(inout, base->bytes), right);
    if (memory != few)
        free(memory);
}

/* Every rank calls it, so that all take the same tags. Returns the length of the result, as the tree does. */
static uint32_t reduce_across_nodes(struct ompi_node_tree *tree, const struct ompi_reduction *reduction,
                                    uint32_t bytes)
{
    struct ompi_tree_slot *slot = ompi_node_tree_release_slot(tree);
    struct ompi_buffer packed = ompi_buffer_of_bytes(slot->value, ompi_buffer_bytes(reduction->result));
    int rc = ompi_coll_allreduce_of_leaders(tree->comm, reduction->result, reduction->op);
    if (tree->place == 0) {
        ompi_buffer_copy(packed, reduction->result);
        slot->bytes = rc == MPI_SUCCESS ? bytes : OMPI_TREE_MISMATCH;
        ompi_node_tree_release(tree);
    } else {
        opal_wait_until(ompi_node_tree_is_released, ompi_node_tree_explain, tree);
        ompi_buffer_copy(reduction->result, packed);
    }
    return slot->bytes;
}

/* The two hold the same number of bytes. */
OPAL_INLINE void copy(struct ompi_buffer to, struct ompi_buffer from)
{
    if (OPAL_LIKELY(to.type->dense_size && from.type->dense_size))
        ompi_copy_run(to.base, from.base, ompi_buffer_bytes(to));
    else
        ompi_buffer_copy(to, from);
}

static int allreduce_in_tree(struct ompi_node_tree *tree, const struct ompi_reduction *reduction)
{
    struct ompi_buffer result = reduction->result;
    const uint32_t bytes = ompi_buffer_bytes(result);
    ompi_buffer_show_to_asan(ompi_reduction_input(reduction), bytes, false);
    ompi_buffer_show_to_asan(result, bytes, true);
    struct reducer reducer = {{bytes, result.type->dense_size ? combine_dense : combine_unpacked}, reduction};
    copy(ompi_buffer_of_bytes(ompi_node_tree_value(tree), bytes), ompi_reduction_input(reduction));
    ompi_node_tree_arrive(tree, &reducer.base);
    uint32_t combined = bytes;
    if (!tree->spans_nodes || tree->place == 0) {
        _Alignas(16) char value[OMPI_TREE_VALUE_BYTES];
        opal_wait_until(ompi_node_tree_is_gathered, ompi_node_tree_explain, tree);
        combined = ompi_node_tree_result(tree, &reducer.base, value);
        if (combined == bytes)
            copy(result, ompi_buffer_of_bytes(value, bytes));
    }
    if (tree->spans_nodes)
        combined = reduce_across_nodes(tree, reduction, combined);
    if (OPAL_UNLIKELY(combined != bytes))
        return ompi_fail(MPI_ERR_TRUNCATE, "the ranks' counts and datatypes hold different amounts of data");
    return MPI_SUCCESS;
}

/* Whether messages would give the same bits as the tree. If not, they must not serve the first calls. */
static bool messages_agree(MPI_Comm comm, const struct ompi_reduction *reduction)
{
    enum ompi_kind kind = reduction->result.type->kind;
    return (reduction->op->language == OMPI_OP_PREDEFINED && kind >= OMPI_KIND_INT8 &&
            kind <= OMPI_KIND_INTEGER64) ||
           (comm->size <= OMPI_TREE_WIDTH && !ompi_group_several_nodes(comm->group));
}

static int allreduce(MPI_Comm comm, const struct ompi_reduction *reduction)
{
    struct ompi_node_tree *tree =
        comm->node_tree
            ?: ompi_node_tree_of(comm,
                                 messages_agree(comm, reduction) ? OMPI_TREE_IF_IT_PAYS : OMPI_TREE_AT_ONCE);
    return tree && (tree->in_rank_order || reduction->op->commutative)
               ? allreduce_in_tree(tree, reduction)
               : ompi_coll_allreduce(comm, reduction, NULL);
}

int ompi_coll_node_allreduce(MPI_Comm comm, const struct ompi_reduction *reduction)
{
    if (is_alone(comm)) {
        if (reduction->input != MPI_IN_PLACE)
            ompi_buffer_copy(reduction->result, ompi_reduction_input(reduction));
        return MPI_SUCCESS;
    }
    size_t bytes = ompi_buffer_bytes(reduction->result);
    if (bytes == 0 || bytes > OMPI_TREE_VALUE_BYTES)
        return ompi_coll_allreduce(comm, reduction, NULL);
    if (!opal_is_multithreaded)
        return allreduce(comm, reduction);
    /* Another thread may free the handles while we wait. */
    ompi_comm_retain(comm);
    ompi_op_retain(reduction->op);
    ompi_datatype_retain(reduction->result.type);
    int rc = allreduce(comm, reduction);
    ompi_datatype_release(reduction->result.type);
    ompi_op_release(reduction->op);
    ompi_comm_release(comm);
    return rc;
}
