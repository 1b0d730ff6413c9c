/* The direct path of every one-sided operation: the target's view is open, and all buffers are dense.
 *
 * It holds no guard and reports nothing. It returns false, having changed nothing, for whatever it does not
 * handle, every error included; the call then takes the general path (operation.h). Each call passes an
 * operation that is partly constant, from which the compiler makes that call's own code. */
#pragma once

#include "ompi/request/request.h"
#include "ompi/win/operation.h"
#include "ompi/win/thread.h"

/* 0 unless dense, and 2^63 or more if the count is negative. The type is not null. */
OPAL_INLINE uint64_t ompi_direct_bytes(const struct ompi_operand *operand)
{
    return operand->count == (int)operand->count ? (uint64_t)operand->count * operand->type->dense_size : 0;
}

/* Whether a buffer of the caller's matches a target that is dense. */
OPAL_INLINE bool ompi_direct_matches(const struct ompi_operation *operation, const struct ompi_operand *local,
                                     uint64_t bytes)
{
    const struct ompi_operand *target = &operation->target;
    if (OPAL_RARELY(!local->address))
        return false;
    if (!OPAL_RARELY(local->type != target->type) && !OPAL_RARELY(local->count != target->count))
        return true;
    return local->type && ompi_direct_bytes(local) == bytes &&
           (operation->action != OMPI_RMA_ACCUMULATE || local->type->kind == target->type->kind);
}

OPAL_INLINE bool ompi_direct_suits_type(const struct ompi_operation *operation)
{
    MPI_Datatype type = operation->target.type;
    MPI_Op op = operation->op;
    if (operation->action == OMPI_RMA_COMPARE_AND_SWAP)
        return type->swappable && operation->compare;
    return operation->action != OMPI_RMA_ACCUMULATE ||
           (op && op->kernel[type->kind] && (operation->fetches || op != MPI_NO_OP) &&
            (!operation->single || type->predefined));
}

/* Whether `bytes` (not 0) from `position` lie within `room`. */
OPAL_INLINE bool ompi_direct_fits(uint64_t position, uint64_t bytes, uint64_t room)
{
    return !__builtin_sub_overflow(room, position, &room) && bytes - 1 < room;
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

OPAL_INLINE void ompi_direct_apply(char *target, const struct ompi_osc_view *view,
                                   const struct ompi_osc_run *run)
{
    if (run->action == OMPI_RMA_PUT) {
        ompi_win_thread.did = OMPI_DID_STORES;
        ompi_osc_copy(target, run->origin, run->bytes);
    } else if (run->action == OMPI_RMA_GET) {
        ompi_win_thread.did |= OMPI_DID_LOADS_OR_ATOMICS;
        ompi_osc_copy(run->result, target, run->bytes);
    } else if (OPAL_LIKELY(ompi_osc_try_word(target, view->stripes, run))) {
        ompi_win_thread.did |= OMPI_DID_LOADS_OR_ATOMICS;
    } else {
        ompi_win_thread.did = OMPI_DID_STORES;
        struct ompi_osc_run in_memory = *run;
        ompi_osc_update(target, view->stripes, &in_memory);
    }
}

OPAL_INLINE bool ompi_direct_operate(MPI_Win win, struct ompi_operation operation)
{
    MPI_Datatype type = operation.target.type;
    if (OPAL_RARELY(!win) || OPAL_RARELY(!type) ||
        OPAL_UNLIKELY((unsigned)operation.rank >= (unsigned)win->core.direct_size))
        return false;
    bool has_origin = ompi_operation_has_origin(&operation);
    uint64_t bytes = ompi_direct_bytes(&operation.target);
    if ((has_origin && !ompi_direct_matches(&operation, &operation.origin, bytes)) ||
        (operation.fetches && !ompi_direct_matches(&operation, &operation.result, bytes)) ||
        OPAL_UNLIKELY(!ompi_direct_suits_type(&operation)))
        return false;

    const struct ompi_osc_peer *peer = ompi_osc_peek(&win->core, operation.rank);
    const struct ompi_osc_view *view = &peer->view;
    /* Only a passive epoch opens the gate. */
    if (operation.notifies &&
        OPAL_UNLIKELY((unsigned)operation.counter >= (unsigned)OPAL_OBSERVE(peer->mapped_counters) ||
                      OPAL_OBSERVE(view->flush_gate) == OMPI_OSC_FLUSH_CLOSED))
        return false;
    uint64_t open_bytes = OPAL_OBSERVE(view->open_bytes);
    int64_t offset; /* a negative one is huge, and so out of range */
    if (OPAL_UNLIKELY(__builtin_mul_overflow(operation.disp, (int64_t)view->disp_unit, &offset)))
        return false;
    char *target;
    if (OPAL_LIKELY(ompi_direct_fits(offset - view->first, bytes, open_bytes)))
        target = (char *)((uintptr_t)view->base + (offset - view->first));
    else if (!OPAL_OBSERVE(view->region_open) ||
             !ompi_direct_in_region(&view->region, offset, bytes, &target))
        return false;
    ompi_direct_apply(target, view,
                      &(struct ompi_osc_run){.action = operation.action,
                                             .kind = type->kind,
                                             .op = operation.op,
                                             .offset = offset,
                                             .bytes = bytes,
                                             .origin = has_origin ? operation.origin.address : NULL,
                                             .compare = operation.compare,
                                             .result = (void *)operation.result.address});
    if (operation.notifies) {
        ompi_osc_notify_mapped(peer, operation.counter);
        ompi_win_thread.did = OMPI_DID_LOADS_OR_ATOMICS; /* the stores came before a locked instruction */
    }
    return true;
}

/* A loop of these may be all that a polling program does. */
OPAL_INLINE bool ompi_direct_operate_with_request(MPI_Win win, struct ompi_operation operation,
                                                  MPI_Request *request)
{
    if (OPAL_UNLIKELY(!request || !win) || ompi_progress_is_due(ompi_win_polls(win, operation.rank)) ||
        !ompi_direct_operate(win, operation))
        return false;
    atomic_thread_fence(memory_order_acquire); /* what was fetched comes before what follows the wait */
    *request = &ompi_request_done;
    return true;
}
