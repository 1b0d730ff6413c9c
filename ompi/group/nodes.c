#include "ompi/group/nodes.h"

#include "opal/base/fatal.h"

#include <stdlib.h>

static int node_name(MPI_Group group, int rank)
{
    return opal_job.node_of ? opal_job.node_of[ompi_group_process(group, rank)] : 0;
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int by_node(const void *a, const void *b, void *group)
{
    return node_name(group, *(const int *)a) - node_name(group, *(const int *)b) ?: by_value(a, b);
}

/* Lists the first rank of each run of ranks on one node, and returns how many there are. */
static int find_runs(MPI_Group group, int *firsts)
{
    int count = 0;
    for (int rank = 0; rank < group->size; rank++)
        if (rank == 0 || node_name(group, rank) != node_name(group, rank - 1))
            firsts[count++] = rank;
    return count;
}

static int keep_lowest_of_each_node(MPI_Group group, int *ranks, int count)
{
    qsort_r(ranks, count, sizeof(int), by_node, group);
    int kept = 1;
    for (int i = 1; i < count; i++)
        if (node_name(group, ranks[i]) != node_name(group, ranks[kept - 1]))
            ranks[kept++] = ranks[i];
    qsort(ranks, kept, sizeof(int), by_value);
    return kept;
}

static int index_of_node(MPI_Group group, const struct ompi_nodes *nodes, int rank)
{
    int node = 0;
    while (node_name(group, nodes->leaders[node]) != node_name(group, rank))
        node++;
    return node;
}

static struct ompi_nodes *find_nodes(MPI_Group group)
{
    struct ompi_nodes *nodes = opal_calloc(1, sizeof *nodes + (2 * (size_t)group->size) * sizeof(int));
    int *lists = (int *)(nodes + 1), runs = find_runs(group, lists);
    nodes->count = keep_lowest_of_each_node(group, lists, runs);
    nodes->consecutive = nodes->count == runs;
    for (int rank = 0; rank < group->size; rank++) {
        if (rank == group->rank)
            nodes->near_place = nodes->near_count;
        if (node_name(group, rank) == node_name(group, group->rank))
            lists[nodes->count + nodes->near_count++] = rank;
    }
    nodes = opal_realloc(nodes, sizeof *nodes + ((size_t)nodes->count + nodes->near_count) * sizeof(int));
    nodes->leaders = (int *)(nodes + 1);
    nodes->near = nodes->leaders + nodes->count;
    nodes->ours = index_of_node(group, nodes, group->rank);
    return nodes;
}

/* Communicators of different VCIs may share the group, so two threads may get here at once. */
const struct ompi_nodes *ompi_group_nodes(MPI_Group group)
{
    struct ompi_nodes *known = atomic_load(&group->nodes);
    if (known)
        return known;
    struct ompi_nodes *nodes = find_nodes(group);
    if (atomic_compare_exchange_strong(&group->nodes, &known, nodes))
        return nodes;
    free(nodes);
    return known;
}

int ompi_group_node_of(MPI_Group group, int rank)
{
    return index_of_node(group, ompi_group_nodes(group), rank);
}
