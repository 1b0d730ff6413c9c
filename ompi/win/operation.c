#include "ompi/win/operation.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/request/request.h"
#include "ompi/win/epoch.h"
#include "ompi/win/request.h"

#include <inttypes.h>

OPAL_INLINE struct ompi_buffer buffer_of(const struct ompi_operand *operand)
{
    return ompi_buffer_of(operand->address, operand->count, operand->type);
}

OPAL_INLINE size_t bytes_of(const struct ompi_operand *operand)
{
    return operand->count * operand->type->size;
}

OPAL_INLINE bool is_dense(struct ompi_buffer buffer)
{
    return !buffer.type || ompi_datatype_dense_size(buffer.type, buffer.count);
}

static const char *name_of(MPI_Datatype type)
{
    return *type->name ? type->name : "a derived datatype";
}

OPAL_INLINE int check_count(const struct ompi_operand *operand, const char *role)
{
    if (OPAL_LIKELY(operand->count >= 0))
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_COUNT, "the %s count is %lld, but must be 0 or more", role, operand->count);
}

OPAL_INLINE int check_type(const struct ompi_operand *operand, const char *role)
{
    int rc = ompi_datatype_check(operand->type);
    MPI_Aint bytes;
    if (rc == MPI_SUCCESS && __builtin_mul_overflow(operand->count, operand->type->size, &bytes))
        return ompi_fail(MPI_ERR_COUNT, "the %s's %lld elements of %zu bytes exceed 2^63 bytes", role,
                         operand->count, operand->type->size);
    return rc;
}

/* Data goes from `from` into `to`. */
OPAL_INLINE int check_match(const struct ompi_operation *operation, const struct ompi_operand *from,
                            const char *from_role, const struct ompi_operand *to, const char *to_role)
{
    if (OPAL_UNLIKELY(bytes_of(from) > bytes_of(to)))
        return ompi_fail(MPI_ERR_TYPE, "the %s has %zu bytes, but the %s holds only %zu", from_role,
                         bytes_of(from), to_role, bytes_of(to));
    if (operation->action != OMPI_RMA_ACCUMULATE || !bytes_of(from))
        return MPI_SUCCESS;
    if (OPAL_UNLIKELY(!from->type->kind || !to->type->kind))
        return ompi_fail(MPI_ERR_TYPE, "the %s datatype mixes basic types, but an accumulate takes only one",
                         from->type->kind ? to_role : from_role);
    if (OPAL_UNLIKELY(from->type->kind != to->type->kind))
        return ompi_fail(MPI_ERR_TYPE,
                         "the %s is made of %s and the %s of %s, but an accumulate takes one basic type",
                         from_role, name_of(from->type->basic), to_role, name_of(to->type->basic));
    return MPI_SUCCESS;
}

OPAL_INLINE int check_types(const struct ompi_operation *operation)
{
    const struct ompi_operand *target = &operation->target;
    int rc = check_type(target, "target");
    if (rc == MPI_SUCCESS && ompi_operation_has_origin(operation))
        rc = check_type(&operation->origin, "origin");
    const char *result_role = operation->action == OMPI_RMA_GET ? "origin" : "result";
    if (rc == MPI_SUCCESS && operation->fetches)
        rc = check_type(&operation->result, result_role);
    if (rc == MPI_SUCCESS && ompi_operation_has_origin(operation))
        rc = check_match(operation, &operation->origin, "origin", target, "target");
    if (rc == MPI_SUCCESS && operation->fetches)
        rc = check_match(operation, target, "target", &operation->result, result_role);
    if (rc != MPI_SUCCESS || !operation->single)
        return rc;
    if (operation->action == OMPI_RMA_COMPARE_AND_SWAP && !target->type->swappable)
        return ompi_fail(MPI_ERR_TYPE,
                         "the datatype is %s, but must be a predefined integer, logical or byte type",
                         name_of(target->type));
    if (!target->type->predefined)
        return ompi_fail(MPI_ERR_TYPE, "the datatype is %s, but must be predefined", name_of(target->type));
    return MPI_SUCCESS;
}

OPAL_INLINE int check_op(const struct ompi_operation *operation)
{
    MPI_Op op = operation->op;
    MPI_Datatype type = operation->target.type;
    if (OPAL_UNLIKELY(!op || op == MPI_OP_NULL || op->language != OMPI_OP_PREDEFINED))
        return ompi_fail(MPI_ERR_OP, "the operation is %s, but must be predefined, such as MPI_SUM",
                         op && op != MPI_OP_NULL ? "user-defined" : "null");
    if (OPAL_UNLIKELY(op == MPI_NO_OP && !operation->fetches))
        return ompi_fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch, such as MPI_Get_accumulate");
    if (OPAL_UNLIKELY(type->kind && !op->kernel[type->kind]))
        return ompi_fail(MPI_ERR_OP, "%s is not defined on %s", op->name, name_of(type->basic));
    return MPI_SUCCESS;
}

OPAL_INLINE int check_buffers(const struct ompi_operation *operation)
{
    int rc =
        ompi_operation_has_origin(operation) ? ompi_buffer_check(buffer_of(&operation->origin)) : MPI_SUCCESS;
    if (rc == MPI_SUCCESS && operation->fetches)
        rc = ompi_buffer_check(buffer_of(&operation->result));
    if (rc == MPI_SUCCESS && operation->action == OMPI_RMA_COMPARE_AND_SWAP && !operation->compare)
        rc = ompi_fail(MPI_ERR_BUFFER, "the compare buffer is a null pointer");
    return rc;
}

OPAL_INLINE int check_arguments(MPI_Win win, const struct ompi_operation *operation)
{
    int rc = ompi_operation_has_origin(operation) ? check_count(&operation->origin, "origin") : MPI_SUCCESS;
    if (rc == MPI_SUCCESS)
        rc = check_count(&operation->result, operation->action == OMPI_RMA_GET ? "origin" : "result");
    if (rc == MPI_SUCCESS)
        rc = check_count(&operation->target, "target");
    if (rc == MPI_SUCCESS)
        rc = ompi_win_check_rank(win, operation->rank);
    if (rc == MPI_SUCCESS)
        rc = check_types(operation);
    if (rc == MPI_SUCCESS && operation->action == OMPI_RMA_ACCUMULATE)
        rc = check_op(operation);
    if (rc == MPI_SUCCESS && operation->disp < 0 && win->core.flavor != MPI_WIN_FLAVOR_DYNAMIC)
        rc = ompi_fail(MPI_ERR_DISP, "the displacement is %td, but must be 0 or more", operation->disp);
    if (rc == MPI_SUCCESS && operation->rank != MPI_PROC_NULL)
        rc = check_buffers(operation);
    return rc;
}

static OPAL_COLD int refuse_range(MPI_Win win, const struct ompi_operation *operation,
                                  const struct ompi_rma *rma)
{
    const struct ompi_osc_peer *target = ompi_osc_peek(&win->core, operation->rank);
    if (win->core.flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return ompi_fail(MPI_ERR_RMA_RANGE,
                         "address %#tx lies outside the memory that rank %d has attached to its %s",
                         operation->disp, operation->rank, ompi_osc_label(&win->core));
    if (rma->low == rma->high)
        return ompi_fail(MPI_ERR_RMA_RANGE,
                         "%lld elements at displacement %td, in units of %" PRIu64
                         " bytes, lie outside rank %d's %" PRIu64 "-byte %s",
                         operation->target.count, operation->disp, target->view.disp_unit, operation->rank,
                         target->size, ompi_osc_label(&win->core));
    return ompi_fail(
        MPI_ERR_RMA_RANGE, "bytes %" PRId64 "..%" PRId64 " lie outside rank %d's %" PRIu64 "-byte %s",
        (int64_t)rma->low, (int64_t)rma->high - 1, operation->rank, target->size, ompi_osc_label(&win->core));
}

OPAL_INLINE int locate(MPI_Win win, const struct ompi_osc_peer *target,
                       const struct ompi_operation *operation, struct ompi_rma *rma)
{
    MPI_Datatype type = operation->target.type;
    int64_t offset;
    rma->low = rma->high = 0;
    if (OPAL_UNLIKELY(__builtin_mul_overflow(operation->disp, (int64_t)target->view.disp_unit, &offset) ||
                      !ompi_osc_span(offset, operation->target.count, type->extent, type->true_lb,
                                     type->true_lb + type->true_extent, &rma->low, &rma->high) ||
                      (rma->high > target->size && win->core.flavor != MPI_WIN_FLAVOR_DYNAMIC)))
        return refuse_range(win, operation, rma);
    rma->target = ompi_buffer_of((void *)(uintptr_t)offset, operation->target.count, type);
    return MPI_SUCCESS;
}

/* An origin shorter than the target updates its front, and the rest is only fetched. */
static OPAL_NOINLINE int transfer_in_two(MPI_Win win, struct ompi_rma *rma)
{
    struct ompi_rma front = *rma;
    front.bytes = rma->skip = ompi_buffer_bytes(rma->origin);
    front.request = NULL;
    int rc = front.bytes ? win->core.osc->transfer(&win->core, &front) : MPI_SUCCESS;
    rma->bytes -= rma->skip;
    rma->origin = (struct ompi_buffer){0};
    rma->dense = false;
    rma->op = MPI_NO_OP;
    return rc == MPI_SUCCESS ? win->core.osc->transfer(&win->core, rma) : rc;
}

OPAL_INLINE int transfer(MPI_Win win, struct ompi_rma *rma)
{
    if (OPAL_UNLIKELY(rma->origin.type && ompi_buffer_bytes(rma->origin) < rma->bytes))
        return transfer_in_two(win, rma);
    return win->core.osc->transfer(&win->core, rma);
}

/* Another thread may free the caller's datatypes while the component waits. */
static OPAL_NOINLINE int transfer_among_threads(MPI_Win win, struct ompi_rma *rma)
{
    MPI_Datatype types[] = {rma->target.type, rma->origin.type ?: MPI_BYTE, rma->result.type ?: MPI_BYTE};
    for (size_t i = 0; i < OPAL_COUNT_OF(types); i++)
        ompi_datatype_retain(types[i]);
    int rc = transfer(win, rma);
    for (size_t i = 0; i < OPAL_COUNT_OF(types); i++)
        ompi_datatype_release(types[i]);
    return rc;
}

int ompi_win_check_counter(MPI_Win win, int rank, int index)
{
    int count = ompi_osc_counters_of(&win->core, rank);
    if (OPAL_LIKELY((unsigned)index < (unsigned)count))
        return MPI_SUCCESS;
    if (!count)
        return ompi_fail(MPIX_ERR_RMA_NOTIFICATION,
                         "the notification index is %d, but rank %d's %s has no counters; call "
                         "MPIX_Win_set_num_notify first",
                         index, rank, ompi_osc_label(&win->core));
    return ompi_fail(MPIX_ERR_RMA_NOTIFICATION,
                     "the notification index is %d, but rank %d's %s has counters 0..%d", index, rank,
                     ompi_osc_label(&win->core), count - 1);
}

static int check_notification(MPI_Win win, const struct ompi_osc_peer *peer, int index)
{
    int rc = ompi_win_check_counter(win, peer->rank, index);
    if (rc != MPI_SUCCESS || ompi_epoch_holds_lock(win, peer))
        return rc;
    return ompi_fail(MPI_ERR_RMA_SYNC,
                     "a notification needs a passive-target epoch, but rank %d's %s is not locked; call "
                     "MPI_Win_lock or MPI_Win_lock_all first",
                     peer->rank, ompi_osc_label(&win->core));
}

int ompi_win_check_and_operate(MPI_Win win, const struct ompi_operation *operation, MPI_Request request)
{
    int rc = ompi_checking() ? check_arguments(win, operation) : MPI_SUCCESS;
    if (OPAL_UNLIKELY(rc != MPI_SUCCESS))
        return rc;
    struct ompi_osc_peer *peer =
        operation->rank == MPI_PROC_NULL ? NULL : ompi_osc_peer_of(&win->core, operation->rank);
    bool notifies = operation->notifies && peer;
    if (notifies && (rc = check_notification(win, peer, operation->counter)))
        return rc;
    bool in_epoch = !peer || ompi_epoch_allows_access(win, peer);
    if (OPAL_UNLIKELY(!in_epoch) && (rc = ompi_epoch_refuse_operation(win, operation->rank)))
        return rc;

    struct ompi_rma rma;
    rma.bytes = peer ? bytes_of(operation->fetches ? &operation->target : &operation->origin) : 0;
    if (OPAL_UNLIKELY(!rma.bytes)) {
        if (request)
            ompi_request_complete(request, MPI_SUCCESS);
        return notifies ? win->core.osc->notify(&win->core, operation->rank, operation->counter, false)
                        : MPI_SUCCESS;
    }
    rc = locate(win, peer, operation, &rma);
    if (OPAL_UNLIKELY(rc != MPI_SUCCESS))
        return rc;
    ompi_operation_describe(operation, request, &rma);
    rma.dense = is_dense(rma.target) && is_dense(rma.origin) && is_dense(rma.result);
    rma.may_delegate = !request && ompi_operation_may_delegate(win, operation, rma.bytes, rma.high - rma.low);
    ompi_buffer_show_to_asan(rma.origin, rma.bytes, false);
    ompi_buffer_show_to_asan(rma.result, rma.bytes, true);
    rc = OPAL_UNLIKELY(win->core.threaded) ? transfer_among_threads(win, &rma) : transfer(win, &rma);
    rc = ompi_operation_finish(win, peer, operation, rc);
    /* An operation that osc_lenient lets pass outside an epoch is flushed now, since no later call would do
     * it. */
    return rc == MPI_SUCCESS && OPAL_UNLIKELY(!in_epoch)
               ? win->core.osc->flush(&win->core, operation->rank, false)
               : rc;
}
