/* The direct path of every one-sided operation: the target's view is open, and holds all that it touches.
 *
 * It holds no lock and reports nothing. It returns false, having changed nothing, for whatever it does not
 * handle, every error included; the call then takes the general path (operation.h). Each call passes an
 * operation that is partly constant, from which the compiler makes that call's own code: once for the cases
 * that need few registers (a dense copy or a single word, in a fixed view), and once more for any. */
#pragma once

#include "ompi/request/request.h"
#include "ompi/win/operation.h"
#include "ompi/win/thread.h"

enum ompi_direct_reach { OMPI_DIRECT_SIMPLE, OMPI_DIRECT_ANY };

/* Whether `bytes` (not 0) from `position` lie within `room`. */
OPAL_INLINE bool ompi_direct_fits(uint64_t position, uint64_t bytes, uint64_t room)
{
    return !OPAL_RARELY(__builtin_sub_overflow(room, position, &room)) && !OPAL_RARELY(bytes > room);
}

/* The acquiring loads keep the second look at `version` last. */
OPAL_INLINE bool ompi_direct_in_region(const struct ompi_osc_region *region, uint64_t offset, uint64_t bytes,
                                       char **address)
{
    uint64_t version = OPAL_OBSERVE(region->version), position = offset - OPAL_OBSERVE(region->first);
    if (!ompi_direct_fits(position, bytes, OPAL_OBSERVE(region->bytes)) ||
        OPAL_OBSERVE(*region->detaches) != OPAL_OBSERVE(region->detaches_seen))
        return false;
    *address = OPAL_OBSERVE(region->base) + position;
    return OPAL_OBSERVE(region->version) == (version & ~UINT64_C(1));
}

/* Where the `bytes` (not 0) from a window offset lie, if the view is open on them all. The first operation
 * after a fence may open it, so with OMPI_DIRECT_ANY nothing that follows may fail. */
OPAL_INLINE bool ompi_direct_locate(MPI_Win win, struct ompi_osc_peer *peer, uint64_t offset, uint64_t bytes,
                                    enum ompi_direct_reach reach, char **address)
{
    const struct ompi_osc_view *view = &peer->view;
    uint64_t open_bytes = OPAL_OBSERVE(view->open_bytes), position = offset - view->first;
    if (OPAL_UNLIKELY(!ompi_direct_fits(position, bytes, open_bytes))) {
        if (reach == OMPI_DIRECT_SIMPLE)
            return false;
        if (OPAL_OBSERVE(view->region_open))
            return ompi_direct_in_region(&view->region, offset, bytes, address);
        if (!ompi_epoch_may_resume(win, peer) || !ompi_direct_fits(position, bytes, peer->size))
            return false;
        OPAL_PUBLISH(win->epoch.fence_used, true);
        OPAL_PUBLISH(peer->view.open_bytes, peer->size);
    }
    *address = (char *)((uintptr_t)view->base + position);
    return true;
}

/* NULL unless the rank, the displacement and any notification allow the direct path. A negative offset is
 * huge, and so out of range. */
OPAL_INLINE struct ompi_osc_peer *ompi_direct_target(MPI_Win win, const struct ompi_operation *operation,
                                                     int64_t *offset)
{
    if (OPAL_RARELY(!win) || OPAL_UNLIKELY((unsigned)operation->rank >= (unsigned)win->core.direct_size))
        return NULL;
    struct ompi_osc_peer *peer = ompi_win_peek(win, operation->rank);
    /* Only a passive epoch opens the gate. */
    if (operation->notifies &&
        OPAL_UNLIKELY((unsigned)operation->counter >= (unsigned)OPAL_OBSERVE(peer->mapped_counters) ||
                      OPAL_OBSERVE(peer->view.flush_gate) == OMPI_OSC_FLUSH_CLOSED))
        return NULL;
    int64_t product;
    if (OPAL_RARELY(__builtin_mul_overflow(operation->disp, (int64_t)peer->view.disp_unit, &product)))
        return NULL;
    __asm__("" : "+r"(product)); /* or GCC multiplies twice */
    *offset = product;
    return peer;
}

OPAL_INLINE bool ompi_direct_finish(const struct ompi_osc_peer *peer, const struct ompi_operation *operation)
{
    if (operation->notifies) {
        ompi_osc_notify_mapped(peer, operation->counter);
        ompi_win_thread.did = OMPI_DID_LOADS_OR_ATOMICS; /* any stores came before a locked instruction */
    }
    return true;
}

OPAL_INLINE struct ompi_osc_run ompi_direct_run(const struct ompi_operation *operation, enum ompi_kind kind,
                                                int64_t offset, uint64_t bytes)
{
    return (struct ompi_osc_run){.action = operation->action,
                                 .kind = kind,
                                 .op = operation->op,
                                 .offset = offset,
                                 .bytes = bytes,
                                 .origin = operation->origin.address,
                                 .compare = operation->compare,
                                 .result = (void *)operation->result.address};
}

OPAL_INLINE bool ompi_direct_is_like_target(const struct ompi_operation *operation,
                                            const struct ompi_operand *local)
{
    return !OPAL_RARELY(local->count != 1) && !OPAL_RARELY(local->type != operation->target.type) &&
           !OPAL_RARELY(!local->address);
}

OPAL_INLINE bool ompi_direct_word(MPI_Win win, const struct ompi_operation *operation)
{
    MPI_Datatype type = operation->target.type;
    bool swaps = operation->action == OMPI_RMA_COMPARE_AND_SWAP;
    if (OPAL_UNLIKELY(operation->target.count != 1) || OPAL_RARELY(!type) ||
        (operation->fetches ? !ompi_direct_is_like_target(operation, &operation->result)
                            : OPAL_RARELY(operation->op == MPI_NO_OP)) ||
        (!ompi_direct_is_like_target(operation, &operation->origin) &&
         ompi_operation_has_origin(operation)) ||
        OPAL_RARELY(swaps ? !type->swappable || !operation->compare
                          : !operation->op || (operation->single && !type->predefined)))
        return false;
    int64_t offset;
    char *target;
    struct ompi_osc_peer *peer = ompi_direct_target(win, operation, &offset);
    uint64_t bytes = type->single_size;
    if (!peer || !ompi_direct_locate(win, peer, offset, bytes, OMPI_DIRECT_SIMPLE, &target) ||
        OPAL_RARELY((uintptr_t)target & (bytes - 1)))
        return false;
    ompi_word_kernel *kernel = (swaps ? ompi_word_swaps : operation->op->word_kernel)[type->single_kind];
    struct ompi_osc_run run = ompi_direct_run(operation, type->single_kind, offset, 0);
    if (OPAL_UNLIKELY(!kernel))
        return false;
    /* This is set early, so that the kernel is the last call. If the word fails, the path that takes over
     * sets it again. */
    ompi_win_thread.did |= OMPI_DID_LOADS_OR_ATOMICS;
    return ompi_osc_try_word(kernel, target, peer->view.stripes, &run) && ompi_direct_finish(peer, operation);
}

OPAL_INLINE bool ompi_direct_dense(MPI_Win win, struct ompi_osc_peer *peer,
                                   const struct ompi_operation *operation, int64_t offset, uint64_t bytes,
                                   enum ompi_direct_reach reach)
{
    char *target;
    if (ompi_operation_may_delegate_dense(win, operation, bytes) ||
        !ompi_direct_locate(win, peer, offset, bytes, reach, &target))
        return false;
    struct ompi_osc_run run = ompi_direct_run(operation, operation->target.type->kind, offset, bytes);
    if (!ompi_operation_has_origin(operation))
        run.origin = NULL;
    if (ompi_osc_apply_run(target, peer->view.stripes, &run))
        ompi_win_thread.did = OMPI_DID_STORES;
    else
        ompi_win_thread.did |= OMPI_DID_LOADS_OR_ATOMICS;
    return ompi_direct_finish(peer, operation);
}

OPAL_INLINE bool ompi_direct_copy(MPI_Win win, const struct ompi_operation *operation)
{
    uint64_t bytes;
    if (!ompi_operation_is_dense(operation, false, &bytes) || OPAL_RARELY(!bytes))
        return false;
    int64_t offset;
    struct ompi_osc_peer *peer = ompi_direct_target(win, operation, &offset);
    return peer && ompi_direct_dense(win, peer, operation, offset, bytes, OMPI_DIRECT_SIMPLE);
}

/* The type is not null. 0 unless it is committed and the count and size are sound. */
OPAL_INLINE uint64_t ompi_direct_typed_bytes(const struct ompi_operand *operand)
{
    return OPAL_RARELY((uint64_t)operand->count > INT32_MAX)
               ? 0
               : (uint64_t)operand->count * operand->type->small_size;
}

OPAL_INLINE bool ompi_direct_typed_matches(const struct ompi_operation *operation,
                                           const struct ompi_operand *local, uint64_t bytes)
{
    return !OPAL_RARELY((uintptr_t)local->address <= (uintptr_t)MPI_IN_PLACE) && !OPAL_RARELY(!local->type) &&
           !OPAL_RARELY(ompi_direct_typed_bytes(local) != bytes) &&
           (operation->action != OMPI_RMA_ACCUMULATE ||
            !OPAL_RARELY(local->type->kind != operation->target.type->kind));
}

OPAL_INLINE bool ompi_direct_typed(MPI_Win win, struct ompi_osc_peer *peer,
                                   const struct ompi_operation *operation, int64_t offset)
{
    MPI_Datatype type = operation->target.type;
    if (OPAL_RARELY(!type) || operation->action == OMPI_RMA_COMPARE_AND_SWAP)
        return false;
    bool has_origin = ompi_operation_has_origin(operation);
    uint64_t bytes = ompi_direct_typed_bytes(&operation->target);
    int64_t last;
    /* Elements that lie backwards are left to the general path. */
    if (OPAL_RARELY(!bytes) || OPAL_RARELY(offset < 0) ||
        OPAL_RARELY(!ompi_operation_suits_type(operation)) ||
        (has_origin && !ompi_direct_typed_matches(operation, &operation->origin, bytes)) ||
        (operation->fetches && !ompi_direct_typed_matches(operation, &operation->result, bytes)) ||
        OPAL_RARELY(__builtin_mul_overflow(operation->target.count - 1, type->extent, &last)) ||
        OPAL_RARELY(last < 0))
        return false;
    /* A start below 0 or past 63 bits is huge, and so out of range. */
    uint64_t low = (uint64_t)offset + type->true_lb, span = (uint64_t)last + type->true_extent;
    char *lowest;
    if (ompi_operation_may_delegate(win, operation, bytes, span) ||
        OPAL_RARELY(!ompi_osc_applies_whole(operation->action, type, low, low + span)) ||
        !ompi_direct_locate(win, peer, low, span, OMPI_DIRECT_ANY, &lowest))
        return false;
    ompi_win_thread.did |= has_origin ? OMPI_DID_STORES : OMPI_DID_LOADS_OR_ATOMICS;
    ompi_osc_apply_whole(
        operation->action, operation->op,
        ompi_buffer_of((void *)((uintptr_t)lowest - type->true_lb), operation->target.count, type),
        ompi_operand_buffer(&operation->origin, has_origin),
        ompi_operand_buffer(&operation->result, operation->fetches), peer->view.stripes, low, low + span);
    return ompi_direct_finish(peer, operation);
}

OPAL_INLINE bool ompi_direct_operate(MPI_Win win, struct ompi_operation operation,
                                     enum ompi_direct_reach reach)
{
    if (reach == OMPI_DIRECT_SIMPLE)
        return operation.action <= OMPI_RMA_GET ? ompi_direct_copy(win, &operation)
                                                : ompi_direct_word(win, &operation);
    int64_t offset;
    uint64_t bytes;
    struct ompi_osc_peer *peer = ompi_direct_target(win, &operation, &offset);
    if (!peer ||
        (OPAL_UNLIKELY(!OPAL_OBSERVE(peer->view.mapped_bytes)) && !OPAL_OBSERVE(peer->view.region_open)))
        return false;
    if (ompi_operation_is_dense(&operation, true, &bytes) && bytes)
        return ompi_direct_dense(win, peer, &operation, offset, bytes, reach);
    return ompi_direct_typed(win, peer, &operation, offset);
}

/* A loop of these may be all that a polling program does, so they count towards progress as flushes do. */
OPAL_INLINE bool ompi_direct_operate_with_request(MPI_Win win, struct ompi_operation operation,
                                                  enum ompi_direct_reach reach, MPI_Request *request)
{
    if (OPAL_UNLIKELY(!request || !win) || ompi_progress_is_due(win, ompi_win_polls(win, operation.rank)) ||
        !ompi_direct_operate(win, operation, reach))
        return false;
    atomic_thread_fence(memory_order_acquire); /* what was fetched comes before what follows the wait */
    *request = &ompi_request_done;
    return true;
}
