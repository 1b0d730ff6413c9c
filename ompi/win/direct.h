/* The direct paths: contiguous operations on mapped memory, their flushes, and uncontended locks.
 *
 * They hold no guard and report nothing. Each returns false, having changed nothing, for whatever it
 * does not handle, every error included; the call then takes the general path. */
#pragma once

#include "ompi/datatype/copy.h"
#include "ompi/win/epoch.h"

#include <string.h>

struct ompi_direct {
    char *address;
    uint64_t offset;
    size_t bytes;
    struct ompi_osc_target *target;
};

/* The acquiring loads keep the second look at `version` last. */
OPAL_INLINE bool ompi_direct_in_region(const struct ompi_osc_region *region, struct ompi_direct *direct)
{
    uint64_t version = OPAL_OBSERVE(region->version), end;
    uint64_t position = direct->offset - OPAL_OBSERVE(region->first);
    if (__builtin_add_overflow(position, direct->bytes, &end) || end > OPAL_OBSERVE(region->bytes) ||
        OPAL_OBSERVE(*region->detaches) != OPAL_OBSERVE(region->detaches_seen))
        return false;
    char *base = OPAL_OBSERVE(region->base);
    direct->address = base + position;
    return OPAL_OBSERVE(region->version) == (version & ~UINT64_C(1));
}

OPAL_INLINE bool ompi_direct_locate(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type,
                                    struct ompi_direct *direct)
{
    if (OPAL_UNLIKELY(!win || !type || (unsigned)rank >= (unsigned)win->core.direct_size || count < 0 ||
                      count > INT32_MAX))
        return false;
    struct ompi_osc_target *target = direct->target = &win->core.targets[(unsigned)rank];
    direct->bytes = (uint64_t)(uint32_t)count * type->dense_size;
    /* A negative product is a huge offset, and so out of range. */
    int64_t offset;
    if (OPAL_UNLIKELY(!direct->bytes || __builtin_mul_overflow(disp, (int64_t)target->disp_unit, &offset)))
        return false;
    direct->offset = offset;
    uint64_t position = direct->offset - target->first, end;
    if (OPAL_LIKELY(!__builtin_add_overflow(position, direct->bytes, &end) &&
                    end <= OPAL_OBSERVE(target->open_bytes))) {
        direct->address = target->base + position;
        return true;
    }
    return OPAL_OBSERVE(target->region_open) &&
           ompi_direct_in_region(&win->core.regions[(unsigned)rank], direct);
}

OPAL_INLINE void ompi_direct_copy(void *to, const void *from, size_t bytes)
{
    if (OPAL_LIKELY(bytes == 8))
        memmove(to, from, 8);
    else
        ompi_copy_run(to, from, bytes);
}

OPAL_INLINE bool ompi_direct_put(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type,
                                 const void *origin)
{
    struct ompi_direct direct;
    if (OPAL_UNLIKELY(!origin || !ompi_direct_locate(win, rank, disp, count, type, &direct)))
        return false;
    ompi_direct_copy(direct.address, origin, direct.bytes);
    return true;
}

OPAL_INLINE bool ompi_direct_get(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type,
                                 void *result)
{
    struct ompi_direct direct;
    if (OPAL_UNLIKELY(!result || !ompi_direct_locate(win, rank, disp, count, type, &direct)))
        return false;
    ompi_direct_copy(result, direct.address, direct.bytes);
    return true;
}

/* Takes the one lock that covers the bytes, if there is one and it is free. */
OPAL_INLINE opal_spinlock *ompi_direct_take_stripe(const struct ompi_direct *direct)
{
    if (OPAL_UNLIKELY(direct->offset % OMPI_OSC_BLOCK_BYTES + direct->bytes > OMPI_OSC_BLOCK_BYTES))
        return NULL;
    opal_spinlock *lock = ompi_osc_lock_of(direct->target->stripes, direct->offset);
    if (!lock)
        __builtin_unreachable();
    return OPAL_LIKELY(opal_spin_trylock(lock)) ? lock : NULL;
}

/* Fetches into `result` and applies `origin`, either of which may be NULL, and then unlocks. */
void ompi_direct_apply(char *target, const void *origin, size_t bytes, void *result, ompi_kernel *kernel,
                       opal_spinlock *lock);

void ompi_direct_swap(char *target, const void *origin, size_t bytes, void *result, const void *compare,
                      opal_spinlock *lock);

/* `origin` is NULL with MPI_NO_OP and only then; `result` is NULL if nothing is fetched. */
OPAL_INLINE bool ompi_direct_accumulate(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count,
                                        MPI_Datatype type, MPI_Op op, const void *origin, void *result)
{
    struct ompi_direct direct;
    if (OPAL_UNLIKELY(!op || !ompi_direct_locate(win, rank, disp, count, type, &direct)))
        return false;
    enum ompi_kind kind = type->kind;
    ompi_kernel *kernel = op->kernel[kind];
    opal_spinlock *lock =
        OPAL_LIKELY(kernel && kind != OMPI_KIND_SHORT_INT) ? ompi_direct_take_stripe(&direct) : NULL;
    if (OPAL_UNLIKELY(!lock))
        return false;
    ompi_direct_apply(direct.address, origin, direct.bytes, result, kernel, lock);
    return true;
}

OPAL_INLINE bool ompi_direct_compare_and_swap(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype type,
                                              const void *origin, const void *compare, void *result)
{
    struct ompi_direct direct;
    if (OPAL_UNLIKELY(!origin || !compare || !result ||
                      !ompi_direct_locate(win, rank, disp, 1, type, &direct) || !type->swappable))
        return false;
    opal_spinlock *lock = ompi_direct_take_stripe(&direct);
    if (OPAL_UNLIKELY(!lock))
        return false;
    ompi_direct_swap(direct.address, origin, direct.bytes, result, compare, lock);
    return true;
}

/* With nothing queued, operations are locally complete; a fence completes them at the target too. */
OPAL_INLINE bool ompi_direct_flush_local(MPI_Win win, int rank)
{
    return win && (unsigned)rank < (unsigned)win->core.direct_size &&
           ompi_epoch_holds_lock(win, (int)(unsigned)rank) &&
           !OPAL_OBSERVE(win->core.targets[(unsigned)rank].queued) &&
           !ompi_progress_is_due(OMPI_FLUSH_WEIGHT);
}

OPAL_INLINE bool ompi_direct_flush_local_all(MPI_Win win)
{
    return win && win->core.direct_size && ompi_epoch_is_passive(win) && !OPAL_OBSERVE(win->core.unsettled) &&
           !ompi_progress_is_due(OMPI_FLUSH_WEIGHT);
}

OPAL_INLINE bool ompi_direct_lock(MPI_Win win, int type, int rank)
{
    if (OPAL_UNLIKELY(!win) || OPAL_UNLIKELY((unsigned)rank >= (unsigned)win->core.direct_size))
        return false;
    struct ompi_osc_target *target = &win->core.targets[(unsigned)rank];
    if (OPAL_UNLIKELY(!ompi_epoch_may_lock(win, target)) || OPAL_UNLIKELY(win->epoch.fenced) ||
        OPAL_UNLIKELY(!target->lock_word) || OPAL_UNLIKELY(ompi_osc_deferred_lock) ||
        OPAL_UNLIKELY(!osc_lock_try_quietly(target->lock_word, type == MPI_LOCK_EXCLUSIVE)))
        return false;
    target->lock_held = type;
    ompi_epoch_set_lock(win, target, type);
    ompi_osc_open_view(target);
    return true;
}

OPAL_INLINE bool ompi_direct_unlock(MPI_Win win, int rank)
{
    if (OPAL_UNLIKELY(!win) || OPAL_UNLIKELY((unsigned)rank >= (unsigned)win->core.direct_size))
        return false;
    struct ompi_osc_target *target = &win->core.targets[(unsigned)rank];
    if (OPAL_UNLIKELY(!OPAL_OBSERVE(target->lock)) || OPAL_UNLIKELY(!target->lock_held) ||
        OPAL_UNLIKELY(!target->lock_word) || OPAL_UNLIKELY(OPAL_OBSERVE(target->queued)) ||
        ompi_progress_is_due(OMPI_FLUSH_WEIGHT) ||
        OPAL_UNLIKELY(!osc_lock_release_quietly(target->lock_word, target->lock_held == MPI_LOCK_EXCLUSIVE)))
        return false;
    target->lock_held = 0;
    ompi_osc_close_view(target);
    ompi_epoch_set_lock(win, target, 0);
    return true;
}
