/* The shortest of the direct paths (direct.h): one element of 4 or 8 bytes. Its displacement is checked
 * against a precomputed bound, and it is kept small enough to need no saved registers. */
#pragma once

#include "ompi/win/win.h"

#include <string.h>

OPAL_INLINE struct ompi_osc_target *ompi_word_target(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype type)
{
    if (OPAL_RARELY(!win) || OPAL_RARELY(!type) ||
        OPAL_UNLIKELY((unsigned)rank >= (unsigned)win->core.direct_size))
        return NULL;
    struct ompi_osc_target *target = &win->core.targets[(unsigned)rank];
    if (!target)
        __builtin_unreachable();
    return OPAL_LIKELY((uint64_t)disp < OPAL_OBSERVE(target->open_words)) ? target : NULL;
}

OPAL_INLINE bool ompi_word_copy(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype type, void *local,
                                bool is_put)
{
    const struct ompi_osc_target *target = ompi_word_target(win, rank, disp, type);
    if (OPAL_UNLIKELY(!target) || OPAL_RARELY(!local))
        return false;
    char *remote = target->base + disp * target->disp_unit;
    if (OPAL_LIKELY(type->dense_size == 8))
        memmove(is_put ? remote : local, is_put ? local : remote, 8);
    else if (type->dense_size == 4)
        memmove(is_put ? remote : local, is_put ? local : remote, 4);
    else
        return false;
    return true;
}

/* Runs `update`, which may change `*cell` given its value `before`, under the element's lock. */
#define OMPI_WORD_UPDATE(element, update)                                                                    \
    ({                                                                                                       \
        typedef element __attribute__((aligned(1), may_alias)) word;                                         \
        uint64_t offset = disp * target->disp_unit;                                                          \
        opal_spinlock *lock = ompi_osc_lock_of(target->stripes, offset);                                     \
        bool locked = opal_spin_trylock(lock);                                                               \
        if (OPAL_LIKELY(locked)) {                                                                           \
            word *cell = (word *)(target->base + offset), before = *cell;                                    \
            update;                                                                                          \
            opal_spin_unlock(lock);                                                                          \
            if (result)                                                                                      \
                *(word *)result = before;                                                                    \
        }                                                                                                    \
        locked;                                                                                              \
    })

/* `result` is NULL if nothing is fetched. */
OPAL_INLINE bool ompi_word_add(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype type, const void *origin,
                               void *result)
{
    const struct ompi_osc_target *target = ompi_word_target(win, rank, disp, type);
    if (OPAL_UNLIKELY(!target) || OPAL_RARELY(!origin) || OPAL_UNLIKELY(!type->predefined))
        return false;
    if (OPAL_LIKELY(type->kind == OMPI_KIND_INT64 || type->kind == OMPI_KIND_UINT64))
        return OMPI_WORD_UPDATE(uint64_t, *cell = before + *(const word *)origin);
    if (type->kind == OMPI_KIND_DOUBLE)
        return OMPI_WORD_UPDATE(double, *cell = before + *(const word *)origin);
    if (type->kind == OMPI_KIND_INT32 || type->kind == OMPI_KIND_UINT32)
        return OMPI_WORD_UPDATE(uint32_t, *cell = before + *(const word *)origin);
    return false;
}

#define OMPI_WORD_SWAP                                                                                       \
    if (before == *(const word *)compare)                                                                    \
    *cell = *(const word *)origin

OPAL_INLINE bool ompi_word_compare_and_swap(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype type,
                                            const void *origin, const void *compare, void *result)
{
    const struct ompi_osc_target *target = ompi_word_target(win, rank, disp, type);
    if (OPAL_UNLIKELY(!target) || OPAL_RARELY(!origin) || OPAL_RARELY(!compare) || OPAL_RARELY(!result) ||
        OPAL_UNLIKELY(!type->swappable))
        return false;
    if (OPAL_LIKELY(type->dense_size == 8))
        return OMPI_WORD_UPDATE(uint64_t, OMPI_WORD_SWAP);
    return type->dense_size == 4 && OMPI_WORD_UPDATE(uint32_t, OMPI_WORD_SWAP);
}
