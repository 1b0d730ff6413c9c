/* The plain path: a contiguous operation on memory that is not mapped goes straight to the component.
 *
 * It takes the guard, never waits and reports nothing. Like the direct paths (direct.h), it returns false,
 * having changed nothing, for whatever it does not handle. */
#pragma once

#include "ompi/win/epoch.h"
#include "opal/wait/guard.h"

/* Whether no direct path can serve the target, so that trying them would only cost time. */
OPAL_INLINE bool ompi_plain_comes_first(MPI_Win win, int rank)
{
    return win && (unsigned)rank < (unsigned)win->core.direct_size &&
           win->core.targets[(unsigned)rank].unmapped;
}

OPAL_INLINE bool ompi_plain_in_epoch(MPI_Win win, const struct ompi_osc_target *target,
                                     const struct ompi_plain_rma *rma)
{
    if (OPAL_LIKELY(target->opened_lazily || OPAL_OBSERVE(target->lock)))
        return win->core.osc->transfer_plain(&win->core, rma);
    if (!ompi_epoch_allows_access(win, rma->rank, false) || !win->core.osc->transfer_plain(&win->core, rma))
        return false;
    ompi_epoch_open_view(win, rma->rank);
    return true;
}

/* The caller has checked the addresses that the action needs, and gives NULL for the others. */
OPAL_INLINE bool ompi_plain_transfer(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type,
                                     enum ompi_rma_action action, MPI_Op op, const void *origin,
                                     const void *compare, void *result)
{
    if (OPAL_UNLIKELY(!win || !type || (unsigned)rank >= (unsigned)win->core.direct_size || count < 0 ||
                      count > INT32_MAX))
        return false;
    const struct ompi_osc_target *target = &win->core.targets[(unsigned)rank];
    int64_t offset;
    uint64_t end;
    uint64_t bytes = (uint64_t)(uint32_t)count * type->dense_size;
    /* A negative product is a huge offset, and so out of range. */
    if (OPAL_UNLIKELY(!bytes || __builtin_mul_overflow(disp, (int64_t)target->disp_unit, &offset) ||
                      __builtin_add_overflow((uint64_t)offset, bytes, &end)))
        return false;
    /* The component checks a dynamic window's regions. */
    if (OPAL_LIKELY(target->unmapped) ? end > target->size : !target->has_regions || end > INT64_MAX)
        return false;
    bool accumulates = action == OMPI_RMA_ACCUMULATE;
    if (accumulates && OPAL_UNLIKELY(!op || !op->kernel[type->kind]))
        return false;
    _Alignas(16) struct ompi_plain_rma rma = {.offset = offset,
                                              .bytes = bytes,
                                              .origin = origin,
                                              .compare = compare,
                                              .result = result,
                                              .rank = rank,
                                              .action = action,
                                              .op = accumulates ? op->f_handle : 0,
                                              .kind = accumulates ? type->kind : 0};
    opal_guard_enter();
    bool taken = ompi_plain_in_epoch(win, target, &rma);
    opal_guard_leave();
    return taken;
}
