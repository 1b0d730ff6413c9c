#include "ompi/file/agreement.h"

#include "ompi/coll/coll.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <string.h>

bool ompi_request_reap(MPI_Request *request)
{
    if (*request && !(*request)->complete)
        return false;
    /* These collectives carry a few words for each rank, so their memory counts as bookkeeping. */
    if (*request && (*request)->class->query && (*request)->class->query(*request) == MPI_ERR_NO_MEM)
        opal_fatal("out of memory");
    if (*request)
        ompi_request_destroy(*request);
    *request = NULL;
    return true;
}

void ompi_agreement_note(struct ompi_agreement *agreement, int error)
{
    if (error == MPI_SUCCESS || agreement->failure.error != MPI_SUCCESS)
        return;
    agreement->failure.error = error;
    memcpy(agreement->failure.detail, ompi_failure_take().detail, sizeof agreement->failure.detail);
}

void ompi_agreement_start(struct ompi_agreement *agreement, MPI_Comm comm)
{
    agreement->comm = comm;
    agreement->culprit = agreement->failure.error ? comm->rank : comm->size;
    struct ompi_reduction lowest = {MPI_IN_PLACE, {&agreement->culprit, 1, MPI_INT}, MPI_MIN};
    ompi_coll_allreduce(comm, &lowest, &agreement->pending);
    ompi_coll_make_nonblocking(agreement->pending);
}

bool ompi_agreement_advance(struct ompi_agreement *agreement)
{
    if (!ompi_request_reap(&agreement->pending))
        return false;
    if (agreement->telling || agreement->culprit == agreement->comm->size)
        return true;
    agreement->telling = true;
    struct ompi_buffer failure = ompi_buffer_of_bytes(&agreement->failure, sizeof agreement->failure);
    ompi_coll_bcast(agreement->comm, &failure, agreement->culprit, &agreement->pending);
    ompi_coll_make_nonblocking(agreement->pending);
    return ompi_request_reap(&agreement->pending);
}

int ompi_agreement_outcome(const struct ompi_agreement *agreement)
{
    if (agreement->failure.error == MPI_SUCCESS)
        return MPI_SUCCESS;
    if (agreement->culprit == agreement->comm->rank)
        return ompi_fail(agreement->failure.error, "%s", agreement->failure.detail);
    return ompi_fail(agreement->failure.error, "on rank %d, %s",
                     ompi_group_process(agreement->comm->group, agreement->culprit),
                     agreement->failure.detail);
}

int ompi_agree(MPI_Comm comm, int error)
{
    struct ompi_agreement agreement = {0};
    ompi_agreement_note(&agreement, error);
    ompi_agreement_start(&agreement, comm);
    while (!ompi_agreement_advance(&agreement))
        ompi_request_await(agreement.pending);
    return ompi_agreement_outcome(&agreement);
}

int ompi_agree_on(MPI_Comm comm, int error, MPI_Offset value, const char *name)
{
    MPI_Offset highest[] = {value, ~value, error != MPI_SUCCESS};
    ompi_coll_allreduce(comm, &(struct ompi_reduction){MPI_IN_PLACE, {highest, 3, MPI_OFFSET}, MPI_MAX},
                        NULL);
    if (highest[2])
        return ompi_agree(comm, error);
    if (highest[0] != ~highest[1])
        return ompi_fail(MPI_ERR_NOT_SAME, "%s is %lld on one rank and %lld on another", name, ~highest[1],
                         highest[0]);
    return MPI_SUCCESS;
}
