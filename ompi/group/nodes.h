/* How a group lies on the nodes. It follows from the job's map, so all members agree on it with no
 * communication. Ranks are the group's. */
#pragma once

#include "ompi/group/group.h"
#include "opal/pm/pm.h"

struct ompi_nodes {
    int count, ours;
    int *leaders; /* the lowest rank of each node, in rising order */
    int near_count, near_place;
    int *near;        /* the ranks of our node, in rising order */
    bool consecutive; /* each node's ranks are */
};

/* Of a group that we belong to, and for as long as it lasts. */
const struct ompi_nodes *ompi_group_nodes(MPI_Group group);
/* The index in `leaders` of a rank's node. */
int ompi_group_node_of(MPI_Group group, int rank);

/* NULL if the group is on one node. */
static inline const struct ompi_nodes *ompi_group_several_nodes(MPI_Group group)
{
    const struct ompi_nodes *nodes = opal_job.node_of ? ompi_group_nodes(group) : NULL;
    return nodes && nodes->count > 1 ? nodes : NULL;
}
