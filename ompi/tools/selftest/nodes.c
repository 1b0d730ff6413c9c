/* The job's nodes, and the limits that the ranks have there. A batch system often gives them other limits
 * than a login shell has. */
#include "ompi/tools/selftest/selftest.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static long long limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ? -1 : (long long)limit.rlim_cur;
}

static int count_cards(void)
{
    glob_t found = {0};
    int count = glob("/sys/class/infiniband/*", 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

struct nodes find_nodes(void)
{
    MPI_Comm near, firsts;
    int local_rank;
    struct node own = {
        .first_rank = rank, .locked_bytes = limit_of(RLIMIT_MEMLOCK), .descriptors = limit_of(RLIMIT_NOFILE)};
    MPI_Get_processor_name(own.name, &(int){0});
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_rank(near, &local_rank);
    MPI_Comm_size(near, &own.ranks);
    own.cards = local_rank == 0 ? count_cards() : 0;
    own.second_rank = local_rank == 1 ? rank : -1;
    MPI_Allreduce(MPI_IN_PLACE, &own.second_rank, 1, MPI_INT, MPI_MAX, near);

    struct nodes nodes = {.count = local_rank == 0};
    MPI_Allreduce(MPI_IN_PLACE, &nodes.count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    nodes.at = allocate(nodes.count * sizeof own);
    MPI_Comm_split(MPI_COMM_WORLD, local_rank == 0 ? 0 : MPI_UNDEFINED, 0, &firsts);
    if (local_rank == 0) {
        MPI_Allgather(&own, sizeof own, MPI_BYTE, nodes.at, sizeof own, MPI_BYTE, firsts);
        MPI_Comm_free(&firsts);
    }
    MPI_Bcast(nodes.at, nodes.count * (int)sizeof own, MPI_BYTE, 0, near);
    MPI_Comm_free(&near);
    return nodes;
}

static void print_limit(long long value, int unit)
{
    if (value < 0)
        printf(" %11s", "unlimited");
    else
        printf(" %11lld", value / unit);
}

void print_nodes(struct nodes nodes)
{
    if (rank != 0)
        return;
    printf("\n%-26s %6s %11s %11s %11s\n", "Nodes", "ranks", "RDMA cards", "ulimit -l", "ulimit -n");
    for (const struct node *node = nodes.at; node < nodes.at + nodes.count; node++) {
        printf("  %-24s %6d %11d", node->name, node->ranks, node->cards);
        print_limit(node->locked_bytes, 1024);
        print_limit(node->descriptors, 1);
        putchar('\n');
    }
}
