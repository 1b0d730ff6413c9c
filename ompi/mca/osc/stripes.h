/* Carrying out operations on memory that this process can load and store, atomically per element.
 *
 * A target's memory is cut into blocks, which are hashed onto its stripes, and an element belongs to the
 * block of its first byte. Hardware atomics and vector loops do not exclude each other, so a stripe has a
 * mode. In word mode, aligned single elements of up to 8 bytes are updated by atomic instructions, with
 * the stripe named in the thread's hazard slot. All other updates hold the stripe's lock.
 *
 * Invariant: whoever updates without atomic instructions holds the lock, and since the mode last left
 * word mode, somebody has seen every hazard slot clear of the stripe. test/models/stripes.pml checks it.
 *
 * Seeing that takes a membarrier, which interrupts every core that the job is using on the node. So an update
 * takes all its stripes out of word mode at once, and they stay out until it is over.
 * Nothing here needs a VCI's lock. */
#pragma once

#include "ompi/datatype/copy.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/op/op.h"
#include "opal/wait/hazard.h"
#include "opal/wait/spinlock.h"

#define OMPI_OSC_STRIPES 64
#define OMPI_OSC_BLOCK_BYTES (UINT64_C(64) << 10)
/* What is fetched and then combined should still be in the first-level cache. */
#define OMPI_OSC_TWICE_READ_BYTES 8192

enum ompi_osc_mode { OMPI_OSC_UNUSED, OMPI_OSC_WORD_MODE, OMPI_OSC_LOCK_MODE };

/* All zeroes at first. A target has only as many as its memory spans. */
struct ompi_osc_stripe {
    _Alignas(OPAL_CACHE_LINE) _Atomic uint32_t mode;
    opal_spinlock lock;
    uint64_t words_in_a_row; /* under the lock, as is the next */
    uint32_t mode_changes;
    _Atomic uint32_t long_updates; /* how many keep it from going back to word mode; rises under the lock */
};

/* An operation on `bytes` consecutive bytes at window offset `offset`. */
struct ompi_osc_run {
    uint8_t action; /* enum ompi_rma_action */
    uint8_t kind;   /* enum ompi_kind, of an accumulate */
    MPI_Op op;      /* of an accumulate */
    uint64_t offset;
    size_t bytes;
    const void *origin, *compare; /* NULL where the operation has none */
    void *result;
};

OPAL_INLINE struct ompi_osc_stripe *ompi_osc_stripe_of(struct ompi_osc_stripe *stripes, uint64_t offset)
{
    return &stripes[offset / OMPI_OSC_BLOCK_BYTES % OMPI_OSC_STRIPES];
}

OPAL_INLINE void ompi_osc_unlock_stripe(struct ompi_osc_stripe *stripe)
{
#ifdef __SANITIZE_THREAD__
    /* Another rank may be the one that goes back to word mode, and ThreadSanitizer would not see that it
     * orders this update before our other threads' words. */
    atomic_fetch_or(&stripe->mode, 0);
#endif
    opal_spin_unlock(&stripe->lock);
}

/* False, with nothing changed, if the stripe is locked or not in lock mode. */
OPAL_INLINE bool ompi_osc_try_lock_stripe(struct ompi_osc_stripe *stripe)
{
    if (OPAL_UNLIKELY(!opal_spin_trylock(&stripe->lock)))
        return false;
    if (OPAL_UNLIKELY(OPAL_OBSERVE(stripe->mode) != OMPI_OSC_LOCK_MODE)) {
        opal_spin_unlock(&stripe->lock);
        return false;
    }
    stripe->words_in_a_row = 0;
    return true;
}

/* For an update that holds the stripes of the offsets from `low` up to `high` throughout. They are taken in
 * index order, so this cannot deadlock. Returns a mask with which to unlock them. */
uint64_t ompi_osc_lock_stripes(struct ompi_osc_stripe *stripes, uint64_t low, uint64_t high);
void ompi_osc_unlock_stripes(struct ompi_osc_stripe *stripes, uint64_t mask);

/* An update that locks its stripes a few at a time, so that others can work beside it. If it finds one in
 * word mode, it takes all from `low` up to `high` out of that mode, and keeps them out until it ends. */
struct ompi_osc_long_update {
    struct ompi_osc_stripe *stripes;
    uint64_t low, high;
    uint64_t kept; /* a mask of the stripes that count it in `long_updates`; 0 at first */
};

/* As ompi_osc_lock_stripes, for some of the update's offsets. */
uint64_t ompi_osc_lock_some(struct ompi_osc_long_update *update, uint64_t low, uint64_t high);
void ompi_osc_end_long_update(struct ompi_osc_long_update *update);

/* The same for one offset. Returns its stripe. */
OPAL_INLINE struct ompi_osc_stripe *ompi_osc_lock_one(struct ompi_osc_long_update *update, uint64_t offset)
{
    struct ompi_osc_stripe *stripe = ompi_osc_stripe_of(update->stripes, offset);
    if (OPAL_UNLIKELY(!ompi_osc_try_lock_stripe(stripe)))
        ompi_osc_lock_some(update, offset, offset + 1);
    return stripe;
}

/* NULL unless the update is of one aligned word. */
OPAL_INLINE ompi_word_kernel *ompi_osc_word_kernel(const char *target, const struct ompi_osc_run *run)
{
    if (run->bytes != ompi_kind_size[run->kind] || ((uintptr_t)target & (run->bytes - 1)))
        return NULL;
    return (run->action == OMPI_RMA_ACCUMULATE ? run->op->word_kernel : ompi_word_swaps)[run->kind];
}

OPAL_INLINE void ompi_osc_run_word_kernel(ompi_word_kernel *kernel, char *target,
                                          const struct ompi_osc_run *run, opal_hazard *hazard)
{
    kernel(target, run->origin, run->result,
           run->action == OMPI_RMA_ACCUMULATE ? (const void *)&run->op->kernel[run->kind] : run->compare,
           hazard);
}

/* For an aligned word. False, with nothing changed, unless it is in word mode. */
OPAL_INLINE bool ompi_osc_try_word(ompi_word_kernel *kernel, char *target, struct ompi_osc_stripe *stripes,
                                   const struct ompi_osc_run *run)
{
    opal_hazard *hazard = opal_own_hazard;
    if (OPAL_UNLIKELY(!hazard))
        return false;
    struct ompi_osc_stripe *stripe = ompi_osc_stripe_of(stripes, run->offset);
    opal_hazard_set(hazard, stripe);
    /* Pairs with the release by which the last holder of the lock went back to word mode. */
    if (OPAL_UNLIKELY(OPAL_OBSERVE(stripe->mode) != OMPI_OSC_WORD_MODE)) {
        opal_hazard_clear(hazard);
        return false;
    }
    ompi_osc_run_word_kernel(kernel, target, run, hazard);
    return true;
}

/* The `bytes` of an accumulate from `done` on, whose elements all start in one block, with its stripe locked.
 */
OPAL_INLINE void ompi_osc_accumulate_part(char *target, const struct ompi_osc_run *run, size_t done,
                                          size_t bytes)
{
    if (run->result)
        ompi_copy_run((char *)run->result + done, target + done, bytes);
    if (run->origin)
        run->op->kernel[run->kind](target + done, (const char *)run->origin + done, bytes, 1, 0, 0);
}

/* Any accumulate or compare-and-swap. */
void ompi_osc_update(char *target, struct ompi_osc_stripe *stripes, const struct ompi_osc_run *run);

OPAL_INLINE void ompi_osc_copy(void *to, const void *from, size_t bytes)
{
    if (OPAL_LIKELY(bytes == 8))
        memmove(to, from, 8);
    else
        ompi_copy_run(to, from, bytes);
}

/* Any dense operation. False if it used nothing but loads and atomic instructions on the target. */
OPAL_INLINE bool ompi_osc_apply_run(char *target, struct ompi_osc_stripe *stripes,
                                    const struct ompi_osc_run *run)
{
    if (run->action <= OMPI_RMA_GET) {
        bool puts = run->action == OMPI_RMA_PUT;
        ompi_osc_copy(puts ? target : run->result, puts ? run->origin : target, run->bytes);
        return puts;
    }
    ompi_word_kernel *kernel = ompi_osc_word_kernel(target, run);
    if (kernel && ompi_osc_try_word(kernel, target, stripes, run))
        return false;
    struct ompi_osc_stripe *stripe = ompi_osc_stripe_of(stripes, run->offset);
    if (OPAL_LIKELY(!kernel && run->action == OMPI_RMA_ACCUMULATE &&
                    run->bytes <= OMPI_OSC_TWICE_READ_BYTES &&
                    run->offset % OMPI_OSC_BLOCK_BYTES + run->bytes <= OMPI_OSC_BLOCK_BYTES &&
                    ompi_osc_try_lock_stripe(stripe))) {
        ompi_osc_accumulate_part(target, run, 0, run->bytes);
        ompi_osc_unlock_stripe(stripe);
        return run->origin;
    }
    struct ompi_osc_run in_memory = *run;
    ompi_osc_update(target, stripes, &in_memory);
    return true;
}

/* A wider accumulate may take its locks one at a time, so that others can work beside it. */
OPAL_INLINE bool ompi_osc_span_is_narrow(uint64_t low, uint64_t high)
{
    return high - low <= 2 * OMPI_OSC_BLOCK_BYTES;
}

/* Whether the next function takes an operation whose target has this type and spans these offsets. */
OPAL_INLINE bool ompi_osc_applies_whole(enum ompi_rma_action action, MPI_Datatype type, uint64_t low,
                                        uint64_t high)
{
    return action <= OMPI_RMA_GET ||
           (ompi_osc_span_is_narrow(low, high) && type->kind != OMPI_KIND_SHORT_INT);
}

/* An operation on all of `memory`, with any datatypes. A buffer that it lacks has no type. */
OPAL_INLINE void ompi_osc_apply_whole(enum ompi_rma_action action, MPI_Op op, struct ompi_buffer memory,
                                      struct ompi_buffer origin, struct ompi_buffer result,
                                      struct ompi_osc_stripe *stripes, uint64_t low, uint64_t high)
{
    if (action == OMPI_RMA_PUT) {
        ompi_buffer_apply(ompi_copy_rows, memory, origin);
    } else if (action == OMPI_RMA_GET) {
        ompi_buffer_apply(ompi_copy_rows, result, memory);
    } else {
        struct ompi_osc_stripe *only = ompi_osc_stripe_of(stripes, low);
        uint64_t several = 0;
        if (OPAL_UNLIKELY((low ^ (high - 1)) >= OMPI_OSC_BLOCK_BYTES || !ompi_osc_try_lock_stripe(only)))
            several = ompi_osc_lock_stripes(stripes, low, high);
        if (result.type)
            ompi_buffer_apply(ompi_copy_rows, result, memory);
        if (origin.type)
            ompi_buffer_apply(op->kernel[memory.type->kind], memory, origin);
        if (OPAL_LIKELY(!several))
            ompi_osc_unlock_stripe(only);
        else
            ompi_osc_unlock_stripes(stripes, several);
    }
}
