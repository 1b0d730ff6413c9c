/* Neighbourhood collectives: one message along each edge of the topology, all at once. */
#include "ompi/coll/schedule.h"
#include "ompi/topo/topo.h"

int ompi_coll_neighbors(MPI_Comm comm, const struct ompi_blocks *outgoing, const struct ompi_blocks *incoming,
                        MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    int sources = ompi_neighbor_count(comm, OMPI_SOURCES),
        destinations = ompi_neighbor_count(comm, OMPI_DESTINATIONS);
    /* Ranks list their neighbours in any order, so waiting for some of them first could close a cycle. */
    ompi_schedule_widen(schedule, sources + destinations);
    for (int i = 0; i < destinations; i++) {
        int to = ompi_neighbor(comm, OMPI_DESTINATIONS, i);
        if (to != MPI_PROC_NULL)
            ompi_step_send(schedule, &schedule->local, to, ompi_blocks_at(outgoing, i));
    }
    for (int i = 0; i < sources; i++) {
        /* In a ring of one or two, both neighbours are one rank, and what it sends down comes from above. */
        int block = comm->topology->kind == MPI_CART ? i ^ 1 : i;
        int from = ompi_neighbor(comm, OMPI_SOURCES, block);
        if (from != MPI_PROC_NULL)
            ompi_step_receive(schedule, &schedule->local, from, ompi_blocks_at(incoming, block));
    }
    return ompi_schedule_end(schedule);
}
