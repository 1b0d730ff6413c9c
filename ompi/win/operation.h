/* The general path of every one-sided operation: all checks, in the documented order, then the vtable. */
#pragma once

#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/span.h"
#include "ompi/win/epoch.h"
#include "ompi/win/request.h"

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

/* 0 unless dense, and 2^63 or more if the count is negative. The type is not null. With
 * `singles_too`, one padded element is dense. */
OPAL_INLINE uint64_t ompi_dense_bytes(const struct ompi_operand *operand, bool singles_too)
{
    if (singles_too && operand->count == 1)
        return operand->type->single_size;
    return operand->count == (int)operand->count ? (uint64_t)operand->count * operand->type->dense_size : 0;
}

/* Whether a buffer of the caller's matches a target that is dense. */
OPAL_INLINE bool ompi_dense_matches(const struct ompi_operation *operation, const struct ompi_operand *local,
                                    uint64_t bytes)
{
    const struct ompi_operand *target = &operation->target;
    if (OPAL_RARELY(!local->address))
        return false;
    if (!OPAL_RARELY(local->type != target->type) && !OPAL_RARELY(local->count != target->count))
        return true;
    return local->type && ompi_dense_bytes(local, true) == bytes &&
           (operation->action != OMPI_RMA_ACCUMULATE || local->type->kind == target->type->kind);
}

OPAL_INLINE bool ompi_operation_suits_type(const struct ompi_operation *operation)
{
    MPI_Datatype type = operation->target.type;
    MPI_Op op = operation->op;
    if (operation->action == OMPI_RMA_COMPARE_AND_SWAP)
        return type->swappable && operation->compare;
    return operation->action != OMPI_RMA_ACCUMULATE ||
           (op && op->kernel[type->kind] && (operation->fetches || op != MPI_NO_OP) &&
            (!operation->single || type->predefined));
}

/* Whether its types, counts and op are sound and its buffers dense. Only `*bytes` may still be out of range:
 * 0, or 2^63 or more. */
OPAL_INLINE bool ompi_operation_is_dense(const struct ompi_operation *operation, bool singles_too,
                                         uint64_t *bytes)
{
    if (OPAL_RARELY(!operation->target.type))
        return false;
    *bytes = ompi_dense_bytes(&operation->target, singles_too);
    return (!singles_too || *bytes) &&
           (!ompi_operation_has_origin(operation) ||
            ompi_dense_matches(operation, &operation->origin, *bytes)) &&
           (!operation->fetches || ompi_dense_matches(operation, &operation->result, *bytes)) &&
           OPAL_LIKELY(ompi_operation_suits_type(operation));
}

/* Predefined types need no reference, since no other thread can free them while the component waits. */
OPAL_INLINE bool ompi_operation_has_only_named_types(const struct ompi_operation *operation)
{
    return operation->target.type->predefined &&
           (!ompi_operation_has_origin(operation) || operation->origin.type->predefined) &&
           (!operation->fetches || operation->result.type->predefined);
}

OPAL_INLINE struct ompi_buffer ompi_operand_buffer(const struct ompi_operand *operand, bool present)
{
    return present ? ompi_buffer_of(operand->address, operand->count, operand->type)
                   : (struct ompi_buffer){0};
}

/* Whether a target that is mapped here might better copy the rows itself (osc/base/delegate.c): they are
 * short, and their cache lines hold enough besides to outweigh a round trip. Threads keep to loads and
 * stores, since ompi_epoch_may_resume counts on that. */
OPAL_INLINE bool ompi_operation_may_delegate(MPI_Win win, const struct ompi_operation *operation,
                                             uint64_t bytes, uint64_t span)
{
    enum { FEWEST_LINES = 192, LONGEST_ROW = 2 * OPAL_CACHE_LINE };
    uint64_t row = operation->target.type->row_bytes;
    return operation->action <= OMPI_RMA_GET &&
           OPAL_UNLIKELY(span >= bytes + (uint64_t)FEWEST_LINES * OPAL_CACHE_LINE) && win->epoch.fenced &&
           !win->core.threaded && row <= LONGEST_ROW && bytes >= FEWEST_LINES * row &&
           span >= bytes + bytes / 2;
}

/* The same for a dense operation: a long get leaves the lines shared, which slows the target's next stores.
 */
OPAL_INLINE bool ompi_operation_may_delegate_dense(MPI_Win win, const struct ompi_operation *operation,
                                                   uint64_t bytes)
{
    enum { FEWEST_BYTES = 32 << 10 };
    return operation->action == OMPI_RMA_GET && OPAL_UNLIKELY(bytes >= FEWEST_BYTES) && win->epoch.fenced &&
           !win->core.threaded;
}

/* Fills in what a component is given, except where the target lies and how many bytes move. */
OPAL_INLINE void ompi_operation_describe(const struct ompi_operation *operation, MPI_Request request,
                                         struct ompi_rma *rma)
{
    rma->action = operation->action;
    rma->rank = operation->rank;
    rma->notifies = operation->notifies;
    rma->may_delegate = false;
    rma->origin = ompi_operand_buffer(&operation->origin, ompi_operation_has_origin(operation));
    rma->result = ompi_operand_buffer(&operation->result, operation->fetches);
    rma->skip = 0;
    rma->op = operation->op;
    rma->compare = operation->compare;
    rma->request = request;
}

/* Follows the component's transfer, which returned `rc`: sends any notification, and opens the view. */
OPAL_INLINE int ompi_operation_finish(MPI_Win win, struct ompi_osc_peer *peer,
                                      const struct ompi_operation *operation, int rc)
{
    ompi_win_thread.did |= operation->action == OMPI_RMA_GET ? OMPI_DID_LOADS_OR_ATOMICS : OMPI_DID_STORES;
    if (operation->notifies && rc == MPI_SUCCESS)
        rc = win->core.osc->notify(&win->core, operation->rank, operation->counter, true);
    if (OPAL_LIKELY(rc == MPI_SUCCESS))
        ompi_epoch_open_view(win, peer);
    return rc;
}

int ompi_win_check_and_operate(MPI_Win win, const struct ompi_operation *operation, MPI_Request request);

/* Most operations are dense, and pass all the checks by a few comparisons. `request` may be NULL. */
OPAL_INLINE int ompi_win_operate(MPI_Win win, struct ompi_operation operation, MPI_Request request)
{
    struct ompi_osc_peer *peer = (unsigned)operation.rank < (unsigned)win->core.direct_size
                                     ? ompi_win_peek(win, operation.rank)
                                     : &ompi_osc_unconnected_peer;
    uint64_t bytes;
    int64_t offset, end;
    if (OPAL_UNLIKELY(peer == &ompi_osc_unconnected_peer || operation.notifies ||
                      !ompi_operation_is_dense(&operation, true, &bytes) ||
                      (win->core.threaded && !ompi_operation_has_only_named_types(&operation)) ||
                      !ompi_epoch_allows_access(win, peer) || (int64_t)bytes <= 0 ||
                      __builtin_mul_overflow(operation.disp, (int64_t)peer->view.disp_unit, &offset) ||
                      offset < 0 || __builtin_add_overflow(offset, (int64_t)bytes, &end) ||
                      ((uint64_t)end > peer->size && win->core.flavor != MPI_WIN_FLAVOR_DYNAMIC)))
        return ompi_win_check_and_operate(win, (struct ompi_operation[]){operation}, request);
    bool is_get = operation.action == OMPI_RMA_GET;
    if (operation.action <= OMPI_RMA_GET && !request && peer->start_copy &&
        peer->start_copy(peer, is_get, offset, (void *)(is_get ? operation.result : operation.origin).address,
                         bytes))
        return ompi_operation_finish(win, peer, &operation, MPI_SUCCESS);
    struct ompi_rma rma;
    ompi_operation_describe(&operation, request, &rma);
    rma.dense = true;
    rma.may_delegate = !request && ompi_operation_may_delegate_dense(win, &operation, bytes);
    rma.target = ompi_buffer_of((void *)(uintptr_t)offset, operation.target.count, operation.target.type);
    rma.bytes = bytes;
    rma.low = offset;
    rma.high = end;
    return ompi_operation_finish(win, peer, &operation, win->core.osc->transfer(&win->core, &rma));
}

OPAL_INLINE int ompi_win_operate_with_request(MPI_Win win, struct ompi_operation operation,
                                              MPI_Request *request)
{
    if (ompi_checking() && !request)
        return ompi_fail(MPI_ERR_REQUEST, "request is a null pointer");
    MPI_Request made = ompi_win_request_new(win, operation.rank);
    return ompi_win_request_hand_over(win, made, ompi_win_operate(win, operation, made), request);
}
