/* The tree in shared memory where a communicator's ranks on one node meet, for fences, barriers and short
 * allreduces. Callers hold the lock of the communicator's VCI.
 *
 * Each meeting is a round, and every vertex has a slot in which its round and its value show. Up to
 * OMPI_TREE_WIDTH ranks have no branches: each fills its own slot and reads all the others, and in a round
 * with no values they add to one total instead. With more ranks, each counts itself in at its parent, and
 * whoever comes last there goes on upward for the whole branch, until one fills the root's slot. So arriving
 * never waits, and no line has more than OMPI_TREE_WIDTH writers in a round. If the communicator spans nodes,
 * the node's first rank then meets the other nodes' first ranks, and fills one more slot to release the rest.
 *
 * Slots and counts exist twice, for even and odd rounds. A rank enters a round only once it has seen the one
 * before the last complete; and with a value, only once it has seen the last complete. */
#pragma once

#include "ompi/coll/node_shape.h"
#include "ompi/communicator/communicator.h"
#include "opal/wait/wait.h"

#include <sys/queue.h>

#define OMPI_TREE_VALUE_BYTES 112
/* In place of a value's length: the ranks' lengths differed. */
#define OMPI_TREE_MISMATCH UINT32_MAX

/* A tree that carries no values has room for only the first cache line of each. */
struct ompi_tree_slot {
    _Atomic uint64_t round; /* publishes the value */
    uint32_t bytes;
    _Atomic bool has_left; /* in a rank's even slot: it will not touch the tree again */
    _Alignas(16) char value[OMPI_TREE_VALUE_BYTES];
};

/* A tree with no branches has one of these too, for its `totals`. */
union ompi_tree_branch {
    _Alignas(128) _Atomic int arrivals[2];
    _Atomic uint64_t totals[2]; /* of the arrivals in even and odd rounds with no values */
};

/* One rank's view of a tree. The shared block holds the branches, the slots and the vertices. */
struct ompi_node_tree {
    uint64_t round;          /* the latest that we have entered */
    uint64_t counted_rounds; /* those of them that added to the totals */
    /* It is gathered once `top_count` words have reached `goal`: the first here, the others in the next
     * slots. */
    uint64_t goal;
    const char *top;
    int top_count;
    union ompi_tree_branch *branches;
    char *slots;
    const struct ompi_vertex *vertices; /* NULL if there are no branches */
    size_t slot_bytes;
    int ranks, place; /* ours among them */
    int vertex_count;
    bool spans_nodes;
    bool in_rank_order; /* on every node, and from node to node */
    MPI_Comm comm;
    uint64_t offset; /* of the block in the node's segment; the first rank owns it */
    size_t bytes;
    STAILQ_ENTRY(ompi_node_tree) retired_link;
    struct opal_bell *doorbells[];
};

/* The slot after the last vertex's is the one that releases. */
OPAL_INLINE struct ompi_tree_slot *ompi_tree_slot(const struct ompi_node_tree *tree, int vertex,
                                                  uint64_t round)
{
    return (struct ompi_tree_slot *)(tree->slots + (2 * (size_t)vertex + round % 2) * tree->slot_bytes);
}

/* Counts one of a branch's children in. The last gets true, and goes on upward for them all. */
OPAL_INLINE bool ompi_tree_arrives_last(_Atomic int *arrivals, int children)
{
    int before = atomic_fetch_add(arrivals, 1);
    OPAL_ASSERT(before < children);
    if (before + 1 < children)
        return false;
    /* The next to count here will have seen the root's round, which is published after this. */
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    return true;
}

/* node_setup.c */

enum ompi_tree_use {
    OMPI_TREE_FOR_FENCES, /* the communicator is a window's, and its tree carries no values */
    OMPI_TREE_IF_IT_PAYS,
    OMPI_TREE_AT_ONCE,
};

struct ompi_node_tree *ompi_node_tree_consider(MPI_Comm comm, enum ompi_tree_use use);

/* Collective, since the tree is built during one of the first calls. NULL until then, and wherever the ranks
 * cannot have one; all of them get the same answer. */
OPAL_INLINE struct ompi_node_tree *ompi_node_tree_of(MPI_Comm comm, enum ompi_tree_use use)
{
    return OPAL_LIKELY(comm->node_tree) ? comm->node_tree : ompi_node_tree_consider(comm, use);
}

/* Waits for nobody. The block is given back once all ranks have left it. `tree` may be NULL. */
void ompi_node_tree_free(struct ompi_node_tree *tree);
void ompi_node_trees_finalize(void);

/* node_tree.c */

/* How a round's values are combined. */
struct ompi_tree_reducer {
    uint32_t bytes;
    /* inout = in OP inout, on packed values */
    void (*combine)(const struct ompi_tree_reducer *reducer, const void *in, void *inout);
};

/* Enters the next round. With a reducer, the caller has first put its value where ompi_node_tree_value says.
 * It ends with a sequentially consistent operation, and returns true if it has seen the whole node arrive. */
bool ompi_node_tree_arrive(struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer);

OPAL_INLINE void *ompi_node_tree_value(const struct ompi_node_tree *tree)
{
    return ompi_tree_slot(tree, tree->place, tree->round + 1)->value;
}

/* These three take the tree. If it spans nodes, only its first rank may wait for the first. */
static inline bool ompi_node_tree_is_gathered(const void *subject)
{
    const struct ompi_node_tree *tree = subject;
    /* Not stopping at the first that is missing lets the cache misses overlap. */
    bool all = true;
    for (int index = 0; index < tree->top_count; index++)
        all &=
            atomic_load((const _Atomic uint64_t *)(tree->top + 2 * tree->slot_bytes * index)) >= tree->goal;
    return all;
}

opal_condition ompi_node_tree_is_released;
opal_explainer ompi_node_tree_explain;

/* Once it is gathered: combines the node's values. Returns their length, or OMPI_TREE_MISMATCH. */
uint32_t ompi_node_tree_result(const struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer,
                               void *result);

OPAL_INLINE struct ompi_tree_slot *ompi_node_tree_release_slot(const struct ompi_node_tree *tree)
{
    return ompi_tree_slot(tree, tree->vertex_count, tree->round);
}

/* For the first rank, which has put any value in that slot. */
void ompi_node_tree_release(void *tree);
