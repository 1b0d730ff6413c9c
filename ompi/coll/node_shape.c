#include "ompi/coll/node_shape.h"

#include "ompi/communicator/hardware.h"
#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/base/verbose.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DOMAINS OMPI_HARDWARE_DOMAINS

static struct ompi_hardware_map map;
static bool map_is_known;

static void load_map(void)
{
    char error[256] = "hwloc cannot read the processors";
    ompi_hardware_mapper *read = opal_module_load("hardware", "ompi_hardware_read_map", error, sizeof error);
    map_is_known = read && read(&map);
    if (!map_is_known)
        OPAL_VERBOSE(coll, "node trees follow the order of the ranks: %s", error);
}

static bool may_follow_hardware(int ranks, const cpu_set_t *bindings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (int rank = 1; rank < ranks; rank++)
        if (!CPU_EQUAL(&bindings[rank], &bindings[0]))
            return pthread_once(&once, load_map) == 0 && map_is_known;
    return false;
}

/* A subtree that has no parent yet, and the domains that hold its first rank. */
struct subtree {
    int vertex;
    short domains[DOMAINS]; /* -1 where the rank's binding spans several */
};

static void locate(struct subtree *leaf, const cpu_set_t *binding)
{
    bool is_first = true;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, binding))
            continue;
        for (int depth = 0; depth < DOMAINS; depth++) {
            short domain = map.domains[cpu][depth];
            leaf->domains[depth] = (short)(is_first || leaf->domains[depth] == domain ? domain : -1);
        }
        is_first = false;
    }
}

static int by_place(const void *left, const void *right)
{
    const struct subtree *a = left, *b = right;
    for (int depth = 0; depth < DOMAINS; depth++)
        if (a->domains[depth] != b->domains[depth])
            return a->domains[depth] - b->domains[depth];
    return a->vertex - b->vertex;
}

/* How many of the subtrees, from the first on, share their `depth` largest domains. */
static int run_length(const struct subtree *subtrees, int count, int depth)
{
    int length = 1;
    while (length < count && !memcmp(subtrees[length].domains, subtrees->domains, depth * sizeof(short)))
        length++;
    return length;
}

/* Returns the root of a balanced tree over the subtrees. */
static int join(struct ompi_node_shape *shape, const struct subtree *subtrees, int count)
{
    if (count == 1)
        return subtrees->vertex;
    int per_child = 1;
    while (per_child * OMPI_TREE_WIDTH < count)
        per_child *= OMPI_TREE_WIDTH;
    struct ompi_vertex branch = {.parent = -1, .child_count = (count + per_child - 1) / per_child};
    for (int i = 0; i < branch.child_count; i++) {
        int first = count * i / branch.child_count, end = count * (i + 1) / branch.child_count;
        branch.children[i] = join(shape, subtrees + first, end - first);
    }
    for (int i = 0; i < branch.child_count; i++)
        shape->vertices[branch.children[i]].parent = shape->count;
    shape->vertices[shape->count] = branch;
    return shape->count++;
}

/* Returns the root of the tree for ranks that share their `depth` largest domains. It reuses their array. */
static int build(struct ompi_node_shape *shape, struct subtree *subtrees, int count, int depth)
{
    /* The threads of a core get a branch of their own only where their cache's would be too wide. */
    if (depth == DOMAINS || (depth == DOMAINS - 1 && count <= OMPI_TREE_WIDTH))
        return join(shape, subtrees, count);
    int parts = 0;
    for (int first = 0; first < count;) {
        int length = run_length(subtrees + first, count - first, depth + 1);
        int root = build(shape, subtrees + first, length, depth + 1);
        subtrees[parts++].vertex = root;
        first += length;
    }
    return join(shape, subtrees, parts);
}

struct ompi_node_shape ompi_node_shape_of(int ranks, const cpu_set_t *bindings)
{
    struct ompi_node_shape shape = {.vertices = opal_calloc(2 * (size_t)ranks, sizeof(struct ompi_vertex)),
                                    .count = ranks,
                                    .in_rank_order = true,
                                    .follows_hardware = may_follow_hardware(ranks, bindings)};
    struct subtree *leaves = opal_calloc(ranks, sizeof *leaves);
    for (int rank = 0; rank < ranks; rank++) {
        leaves[rank].vertex = rank;
        if (shape.follows_hardware)
            locate(&leaves[rank], &bindings[rank]);
    }
    qsort(leaves, ranks, sizeof *leaves, by_place);
    for (int rank = 0; rank < ranks; rank++)
        shape.in_rank_order &= leaves[rank].vertex == rank;
    build(&shape, leaves, ranks, 0);
    free(leaves);
    for (int rank = 0; rank < ranks; rank++) {
        int levels = 0;
        for (int vertex = rank; shape.vertices[vertex].parent >= 0; vertex = shape.vertices[vertex].parent)
            levels++;
        shape.levels = OPAL_MAX(shape.levels, levels);
    }
    return shape;
}
