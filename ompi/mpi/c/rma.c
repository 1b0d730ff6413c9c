#include "ompi/mpi/c/call.h"
#include "ompi/win/direct.h"
#include "ompi/win/operation.h"
#include "ompi/win/plain.h"
#include "ompi/win/rows.h"
#include "ompi/win/word.h"

/* The parameter lists that these calls share. */
#define ORIGIN const void *origin, MPI_Count origin_count, MPI_Datatype origin_type
#define RESULT void *result, MPI_Count result_count, MPI_Datatype result_type
#define TARGET int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type

#define FROM_ORIGIN .origin = {origin, origin_count, origin_type}
#define INTO_RESULT .fetches = true, .result = {result, result_count, result_type}
#define AT_TARGET .rank = rank, .disp = disp, .target = {NULL, count, type}

#define PUT                                                                                                  \
    &(struct ompi_operation)                                                                                 \
    {                                                                                                        \
        .action = OMPI_RMA_PUT, FROM_ORIGIN, AT_TARGET                                                       \
    }
#define GET                                                                                                  \
    &(struct ompi_operation)                                                                                 \
    {                                                                                                        \
        .action = OMPI_RMA_GET, INTO_RESULT, AT_TARGET                                                       \
    }
#define ACCUMULATE(...)                                                                                      \
    &(struct ompi_operation)                                                                                 \
    {                                                                                                        \
        .action = OMPI_RMA_ACCUMULATE, .op = op, __VA_ARGS__                                                 \
    }

#define AS_PLAIN(count, action, op, origin, compare, result)                                                 \
    ompi_plain_transfer(win, rank, disp, count, type, action, op, origin, compare, result)

#define AS_ROWS(action, side, op)                                                                            \
    ompi_direct_rows(win, action, &(struct ompi_buffer){(void *)side, side##_count, side##_type}, rank,      \
                     disp, &(struct ompi_buffer){NULL, count, type}, op)

OPAL_INLINE bool one_of_a_type(MPI_Count local_count, MPI_Datatype local_type, MPI_Count count,
                               MPI_Datatype type)
{
    return !OPAL_RARELY(local_count != 1) && !OPAL_RARELY(count != 1) && !OPAL_RARELY(local_type != type);
}

OPAL_INLINE bool word_put(ORIGIN, TARGET, MPI_Win win)
{
    return one_of_a_type(origin_count, origin_type, count, type) &&
           ompi_word_copy(win, rank, disp, origin_type, (void *)origin, true);
}

OPAL_INLINE bool fast_put(ORIGIN, TARGET, MPI_Win win)
{
    return (OPAL_LIKELY(origin_type == type && origin_count == count) &&
            ompi_direct_put(win, rank, disp, count, type, origin)) ||
           AS_ROWS(OMPI_RMA_PUT, origin, NULL);
}

OPAL_INLINE bool plain_put(ORIGIN, TARGET, MPI_Win win)
{
    return origin_type == type && origin_count == count && origin &&
           AS_PLAIN(count, OMPI_RMA_PUT, NULL, origin, NULL, NULL);
}

static int api_put(ORIGIN, TARGET, MPI_Win win)
{
    return ompi_win_operate(win, PUT);
}

static int api_rput(ORIGIN, TARGET, MPI_Win win, MPI_Request *request)
{
    return ompi_win_operate_with_request(win, PUT, request);
}

OPAL_INLINE bool word_get(RESULT, TARGET, MPI_Win win)
{
    return one_of_a_type(result_count, result_type, count, type) &&
           ompi_word_copy(win, rank, disp, result_type, result, false);
}

OPAL_INLINE bool fast_get(RESULT, TARGET, MPI_Win win)
{
    return (OPAL_LIKELY(result_type == type && result_count == count) &&
            ompi_direct_get(win, rank, disp, count, type, result)) ||
           AS_ROWS(OMPI_RMA_GET, result, NULL);
}

OPAL_INLINE bool plain_get(RESULT, TARGET, MPI_Win win)
{
    return result_type == type && result_count == count && result &&
           AS_PLAIN(count, OMPI_RMA_GET, NULL, NULL, NULL, result);
}

static int api_get(RESULT, TARGET, MPI_Win win)
{
    return ompi_win_operate(win, GET);
}

static int api_rget(RESULT, TARGET, MPI_Win win, MPI_Request *request)
{
    return ompi_win_operate_with_request(win, GET, request);
}

OPAL_INLINE bool word_accumulate(ORIGIN, TARGET, MPI_Op op, MPI_Win win)
{
    return one_of_a_type(origin_count, origin_type, count, type) && !OPAL_RARELY(op != MPI_SUM) &&
           ompi_word_add(win, rank, disp, origin_type, origin, NULL);
}

OPAL_INLINE bool fast_accumulate(ORIGIN, TARGET, MPI_Op op, MPI_Win win)
{
    return (OPAL_LIKELY(origin_type == type && origin_count == count && origin && op != MPI_NO_OP) &&
            ompi_direct_accumulate(win, rank, disp, count, type, op, origin, NULL)) ||
           AS_ROWS(OMPI_RMA_ACCUMULATE, origin, op);
}

OPAL_INLINE bool plain_accumulate(ORIGIN, TARGET, MPI_Op op, MPI_Win win)
{
    return origin_type == type && origin_count == count && origin && op != MPI_NO_OP &&
           AS_PLAIN(count, OMPI_RMA_ACCUMULATE, op, origin, NULL, NULL);
}

static int api_accumulate(ORIGIN, TARGET, MPI_Op op, MPI_Win win)
{
    return ompi_win_operate(win, ACCUMULATE(FROM_ORIGIN, AT_TARGET));
}

static int api_raccumulate(ORIGIN, TARGET, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return ompi_win_operate_with_request(win, ACCUMULATE(FROM_ORIGIN, AT_TARGET), request);
}

OPAL_INLINE bool fast_get_accumulate(ORIGIN, RESULT, TARGET, MPI_Op op, MPI_Win win)
{
    if (OPAL_UNLIKELY(result_type != type || result_count != count || !result))
        return false;
    if (op == MPI_NO_OP)
        origin = NULL;
    else if (OPAL_UNLIKELY(origin_type != type || origin_count != count || !origin))
        return false;
    return ompi_direct_accumulate(win, rank, disp, count, type, op, origin, result);
}

OPAL_INLINE bool plain_get_accumulate(ORIGIN, RESULT, TARGET, MPI_Op op, MPI_Win win)
{
    return result_type == type && result_count == count && result &&
           (op == MPI_NO_OP || (origin_type == type && origin_count == count && origin)) &&
           AS_PLAIN(count, OMPI_RMA_ACCUMULATE, op, origin, NULL, result);
}

static int api_get_accumulate(ORIGIN, RESULT, TARGET, MPI_Op op, MPI_Win win)
{
    return ompi_win_operate(win, ACCUMULATE(FROM_ORIGIN, INTO_RESULT, AT_TARGET));
}

static int api_rget_accumulate(ORIGIN, RESULT, TARGET, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return ompi_win_operate_with_request(win, ACCUMULATE(FROM_ORIGIN, INTO_RESULT, AT_TARGET), request);
}

OPAL_INLINE bool word_fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                                   MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    return !OPAL_RARELY(op != MPI_SUM) && !OPAL_RARELY(!result) &&
           ompi_word_add(win, rank, disp, type, origin, result);
}

OPAL_INLINE bool fast_fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                                   MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    return OPAL_LIKELY(type && type->predefined) &&
           fast_get_accumulate(origin, 1, type, result, 1, type, rank, disp, 1, type, op, win);
}

OPAL_INLINE bool plain_fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                                    MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    return type && type->predefined &&
           plain_get_accumulate(origin, 1, type, result, 1, type, rank, disp, 1, type, op, win);
}

#define ONE_ELEMENT                                                                                          \
    .single = true, .fetches = true, .origin = {origin, 1, type}, .result = {result, 1, type},               \
    .target = {NULL, 1, type}, .rank = rank, .disp = disp

static int api_fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint disp,
                            MPI_Op op, MPI_Win win)
{
    return ompi_win_operate(win, ACCUMULATE(ONE_ELEMENT));
}

OPAL_INLINE bool word_compare_and_swap(const void *origin, const void *compare, void *result,
                                       MPI_Datatype type, int rank, MPI_Aint disp, MPI_Win win)
{
    return ompi_word_compare_and_swap(win, rank, disp, type, origin, compare, result);
}

OPAL_INLINE bool fast_compare_and_swap(const void *origin, const void *compare, void *result,
                                       MPI_Datatype type, int rank, MPI_Aint disp, MPI_Win win)
{
    return ompi_direct_compare_and_swap(win, rank, disp, type, origin, compare, result);
}

OPAL_INLINE bool plain_compare_and_swap(const void *origin, const void *compare, void *result,
                                        MPI_Datatype type, int rank, MPI_Aint disp, MPI_Win win)
{
    return type && type->swappable && origin && compare && result &&
           AS_PLAIN(1, OMPI_RMA_COMPARE_AND_SWAP, NULL, origin, compare, result);
}

static int api_compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype type,
                                int rank, MPI_Aint disp, MPI_Win win)
{
    return ompi_win_operate(
        win, &(struct ompi_operation){.action = OMPI_RMA_COMPARE_AND_SWAP, .compare = compare, ONE_ELEMENT});
}

#include "ompi/mpi/c/rma.gen.h"
