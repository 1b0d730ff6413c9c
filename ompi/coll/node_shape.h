/* The shape of a node's tree: ranks that share a core, a cache, a NUMA node or a package meet first. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* The most children that a vertex has, and so the most ranks that write one cache line in a round. */
#define OMPI_TREE_WIDTH 8

/* The first vertices are the ranks, in order. The others are branches, and the last of them is the root. */
struct ompi_vertex {
    int parent; /* -1 for the root */
    int child_count, children[OMPI_TREE_WIDTH];
};

struct ompi_node_shape {
    struct ompi_vertex *vertices; /* from malloc */
    int count, levels;
    bool in_rank_order;    /* the leaves are, from left to right */
    bool follows_hardware; /* false if all ranks are bound alike, or hwloc knows nothing */
};

/* For more than OMPI_TREE_WIDTH ranks, each with the processors that it may run on. It loads hwloc only if
 * those differ, and then once in the life of the process. */
struct ompi_node_shape ompi_node_shape_of(int ranks, const cpu_set_t *bindings);
