/* The general path of every one-sided operation: all checks, in the documented order, then the vtable. */
#pragma once

#include "ompi/win/win.h"

/* The caller's arguments as given. Buffers that the call does not have are all zeroes. */
struct ompi_operand {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
};

struct ompi_operation {
    enum ompi_rma_action action;
    bool fetches;
    bool single; /* takes one element of a predefined type */
    bool notifies;
    int rank, counter;
    struct ompi_operand origin, result, target; /* `target` has no address */
    MPI_Aint disp;
    MPI_Op op;
    const void *compare;
};

OPAL_INLINE bool ompi_operation_has_origin(const struct ompi_operation *operation)
{
    return operation->action != OMPI_RMA_GET && !(operation->fetches && operation->op == MPI_NO_OP);
}

/* MPIX_ERR_RMA_NOTIFICATION unless `rank` has that counter. */
int ompi_win_check_counter(MPI_Win win, int rank, int index);

int ompi_win_operate(MPI_Win win, const struct ompi_operation *operation);
int ompi_win_operate_with_request(MPI_Win win, const struct ompi_operation *operation, MPI_Request *request);
