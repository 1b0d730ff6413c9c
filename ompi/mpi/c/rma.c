/* Each body only says what its call asks for. The entry points take that down the direct path, or else the
 * general one. */
#include "ompi/mpi/c/call.h"
#include "ompi/win/direct.h"

OPAL_INLINE struct ompi_operation api_put(const void *origin, MPI_Count origin_count,
                                          MPI_Datatype origin_type, int rank, MPI_Aint disp, MPI_Count count,
                                          MPI_Datatype type)
{
    return (struct ompi_operation){.action = OMPI_RMA_PUT,
                                   .origin = {origin, origin_count, origin_type},
                                   .rank = rank,
                                   .disp = disp,
                                   .target = {NULL, count, type}};
}

OPAL_INLINE struct ompi_operation api_get(void *result, MPI_Count result_count, MPI_Datatype result_type,
                                          int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type)
{
    return (struct ompi_operation){.action = OMPI_RMA_GET,
                                   .fetches = true,
                                   .result = {result, result_count, result_type},
                                   .rank = rank,
                                   .disp = disp,
                                   .target = {NULL, count, type}};
}

OPAL_INLINE struct ompi_operation api_accumulate(const void *origin, MPI_Count origin_count,
                                                 MPI_Datatype origin_type, int rank, MPI_Aint disp,
                                                 MPI_Count count, MPI_Datatype type, MPI_Op op)
{
    struct ompi_operation operation = api_put(origin, origin_count, origin_type, rank, disp, count, type);
    operation.action = OMPI_RMA_ACCUMULATE;
    operation.op = op;
    return operation;
}

OPAL_INLINE struct ompi_operation api_get_accumulate(const void *origin, MPI_Count origin_count,
                                                     MPI_Datatype origin_type, void *result,
                                                     MPI_Count result_count, MPI_Datatype result_type,
                                                     int rank, MPI_Aint disp, MPI_Count count,
                                                     MPI_Datatype type, MPI_Op op)
{
    struct ompi_operation operation =
        api_accumulate(origin, origin_count, origin_type, rank, disp, count, type, op);
    operation.fetches = true;
    operation.result = (struct ompi_operand){result, result_count, result_type};
    return operation;
}

OPAL_INLINE struct ompi_operation api_fetch_and_op(const void *origin, void *result, MPI_Datatype type,
                                                   int rank, MPI_Aint disp, MPI_Op op)
{
    struct ompi_operation operation =
        api_get_accumulate(origin, 1, type, result, 1, type, rank, disp, 1, type, op);
    operation.single = true;
    return operation;
}

OPAL_INLINE struct ompi_operation api_compare_and_swap(const void *origin, const void *compare, void *result,
                                                       MPI_Datatype type, int rank, MPI_Aint disp)
{
    struct ompi_operation operation = api_fetch_and_op(origin, result, type, rank, disp, NULL);
    operation.action = OMPI_RMA_COMPARE_AND_SWAP;
    operation.compare = compare;
    return operation;
}

OPAL_INLINE struct ompi_operation notifying(int index, struct ompi_operation operation)
{
    operation.notifies = true;
    operation.counter = index;
    return operation;
}

OPAL_INLINE struct ompi_operation api_put_notify(const void *origin, MPI_Count origin_count,
                                                 MPI_Datatype origin_type, int rank, MPI_Aint disp,
                                                 MPI_Count count, MPI_Datatype type, int index)
{
    return notifying(index, api_put(origin, origin_count, origin_type, rank, disp, count, type));
}

OPAL_INLINE struct ompi_operation api_get_notify(void *result, MPI_Count result_count,
                                                 MPI_Datatype result_type, int rank, MPI_Aint disp,
                                                 MPI_Count count, MPI_Datatype type, int index)
{
    return notifying(index, api_get(result, result_count, result_type, rank, disp, count, type));
}

OPAL_INLINE struct ompi_operation api_accumulate_notify(const void *origin, MPI_Count origin_count,
                                                        MPI_Datatype origin_type, int rank, MPI_Aint disp,
                                                        MPI_Count count, MPI_Datatype type, MPI_Op op,
                                                        int index)
{
    return notifying(index, api_accumulate(origin, origin_count, origin_type, rank, disp, count, type, op));
}

OPAL_INLINE struct ompi_operation api_get_accumulate_notify(const void *origin, MPI_Count origin_count,
                                                            MPI_Datatype origin_type, void *result,
                                                            MPI_Count result_count, MPI_Datatype result_type,
                                                            int rank, MPI_Aint disp, MPI_Count count,
                                                            MPI_Datatype type, MPI_Op op, int index)
{
    return notifying(index, api_get_accumulate(origin, origin_count, origin_type, result, result_count,
                                               result_type, rank, disp, count, type, op));
}

#include "ompi/mpi/c/rma.gen.h"
