/* The rounds of a node's tree. test/models/weak/node_tree.pml checks their memory orders. */
#include "ompi/coll/node_tree.h"

#include "ompi/datatype/copy.h"
#include "ompi/group/nodes.h"
#include "opal/wait/status_query.h"

#include <stdlib.h>
#include <string.h>

static bool shows_round(const struct ompi_node_tree *tree, int vertex)
{
    return atomic_load(&ompi_tree_slot(tree, vertex, tree->round)->round) >= tree->round;
}

bool ompi_node_tree_is_released(const void *subject)
{
    const struct ompi_node_tree *tree = subject;
    return shows_round(tree, tree->vertex_count);
}

/* The values pair up as the ranks of recursive doubling do (ompi_hypercube_of), so a tree with no branches
 * gives the same bits as messages. */
static uint32_t combine(const struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer,
                        const int *vertices, int count, void *result)
{
    _Alignas(16) char values[OMPI_TREE_WIDTH][OMPI_TREE_VALUE_BYTES];
    for (int i = 0; i < count; i++) {
        const struct ompi_tree_slot *slot = ompi_tree_slot(tree, vertices[i], tree->round);
        if (slot->bytes != reducer->bytes)
            return OMPI_TREE_MISMATCH;
        ompi_copy_run(values[i], slot->value, reducer->bytes);
    }
    int members = 1 << (31 - __builtin_clz(count)), pairs = count - members;
    for (int pair = 0; pair < pairs; pair++)
        reducer->combine(reducer, values[2 * (size_t)pair], values[2 * pair + 1]);
    /* A run of members leaves its result in the last value of its last member. */
    for (int run = 1; run < members; run *= 2)
        for (int end = 2 * run; end <= members; end += 2 * run)
            reducer->combine(reducer, values[end - run + OPAL_MIN(end - run, pairs) - 1],
                             values[end + OPAL_MIN(end, pairs) - 1]);
    ompi_copy_run(result, values[count - 1], reducer->bytes);
    return reducer->bytes;
}

uint32_t ompi_node_tree_result(const struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer,
                               void *result)
{
    static const int ranks[OMPI_TREE_WIDTH] = {0, 1, 2, 3, 4, 5, 6, 7};
    OPAL_ASSERT(ompi_node_tree_is_gathered(tree));
    return tree->vertices ? combine(tree, reducer, &(int){tree->vertex_count - 1}, 1, result)
                          : combine(tree, reducer, ranks, tree->ranks, result);
}

OPAL_INLINE void ring_doorbells(const struct ompi_node_tree *tree, int count)
{
    opal_locks reason = opal_vci_lock(tree->comm->vci);
    for (int place = 0; place < count; place++)
        opal_bell_ring_for(tree->doorbells[place], reason);
}

/* Goes up for as long as we are the last to arrive. Returns the root's round if we get there. */
static OPAL_NOINLINE _Atomic uint64_t *climb(struct ompi_node_tree *tree,
                                             const struct ompi_tree_reducer *reducer)
{
    tree->top = (const char *)&ompi_tree_slot(tree, tree->vertex_count - 1, tree->round)->round;
    struct ompi_tree_slot *slot = ompi_tree_slot(tree, tree->place, tree->round);
    slot->bytes = reducer ? reducer->bytes : 0;
    /* Only reports of hangs read this. The counts order the values. */
    atomic_store_explicit(&slot->round, tree->round, memory_order_relaxed);
    for (int vertex = tree->place; (vertex = tree->vertices[vertex].parent) >= 0;) {
        const struct ompi_vertex *branch = &tree->vertices[vertex];
        _Atomic int *arrivals = &tree->branches[vertex - tree->ranks].arrivals[tree->round % 2];
        if (!ompi_tree_arrives_last(arrivals, branch->child_count))
            return NULL;
        slot = ompi_tree_slot(tree, vertex, tree->round);
        if (reducer)
            slot->bytes = combine(tree, reducer, branch->children, branch->child_count, slot->value);
        else if (slot->bytes)
            slot->bytes = 0;
    }
    return &slot->round;
}

/* The last to add to the count knows that it is, which is quicker than reading every rank's slot. */
OPAL_INLINE bool count_in(struct ompi_node_tree *tree)
{
    /* Only reports of hangs read this. */
    atomic_store_explicit(&ompi_tree_slot(tree, tree->place, tree->round)->round, tree->round,
                          memory_order_relaxed);
    _Atomic uint64_t *total = &tree->branches->totals[++tree->counted_rounds % 2];
    tree->top = (const char *)total;
    tree->top_count = 1;
    tree->goal = (tree->counted_rounds + 1) / 2 * tree->ranks;
    return atomic_fetch_add(total, 1) + 1 == tree->goal;
}

OPAL_INLINE bool show_round(struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer)
{
    _Atomic uint64_t *shown;
    tree->goal = tree->round;
    if (tree->vertices) {
        if (!(shown = climb(tree, reducer)))
            return false;
    } else {
        struct ompi_tree_slot *slot = ompi_tree_slot(tree, tree->place, tree->round);
        slot->bytes = reducer->bytes;
        shown = &slot->round;
        tree->top = (const char *)&ompi_tree_slot(tree, 0, tree->round)->round;
        tree->top_count = tree->ranks;
    }
    /* Of the ranks that store and then look, at least one sees all the others. */
    atomic_store(shown, tree->round);
    return ompi_node_tree_is_gathered(tree);
}

bool ompi_node_tree_arrive(struct ompi_node_tree *tree, const struct ompi_tree_reducer *reducer)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(tree->comm->vci)));
    OPAL_ASSERT(!reducer || tree->slot_bytes == sizeof(struct ompi_tree_slot));
    tree->round++;
    if (!(tree->vertices || reducer ? show_round(tree, reducer) : count_in(tree)))
        return false;
    ring_doorbells(tree, tree->spans_nodes ? 1 : tree->ranks);
    return true;
}

void ompi_node_tree_release(void *subject)
{
    const struct ompi_node_tree *tree = subject;
    OPAL_ASSERT(tree->spans_nodes && tree->place == 0);
    atomic_store(&ompi_node_tree_release_slot(tree)->round, tree->round);
    ring_doorbells(tree, tree->ranks);
}

/* Once the whole node is there, its first rank's own line leads on to whoever is missing. */
void ompi_node_tree_explain(FILE *text, const void *subject)
{
    const struct ompi_node_tree *tree = subject;
    MPI_Group group = tree->comm->group;
    const int *near = ompi_group_nodes(group)->near;
    int *missing = opal_calloc(tree->ranks, sizeof *missing), count = 0;
    for (int place = 0; place < tree->ranks; place++)
        if (!shows_round(tree, place))
            missing[count++] = ompi_group_process(group, near[place]);
    if (!count && tree->spans_nodes && tree->place)
        missing[count++] = ompi_group_process(group, near[0]);
    if (count) {
        fputs(" for ", text);
        opal_write_ranks(text, missing, count);
    }
    free(missing);
    ompi_comm_explain(text, tree->comm);
}
