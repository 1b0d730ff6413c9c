#include "ompi/mca/osc/stripes.h"

#include "opal/base/assert.h"
#include "opal/base/timing.h"

/* For the stripes in `mask`, whose locks are held. Whoever takes one of the locks next and sees lock mode
 * does not wait for words in flight, so we do before we let go. */
static OPAL_NOINLINE void enter_lock_mode(struct ompi_osc_stripe *stripes, uint64_t mask)
{
    uint64_t changed = 0;
    for (; mask; mask &= mask - 1) {
        struct ompi_osc_stripe *stripe = &stripes[__builtin_ctzll(mask)];
        OPAL_ASSERT(atomic_load(&stripe->lock));
        if (atomic_exchange(&stripe->mode, OMPI_OSC_LOCK_MODE) != OMPI_OSC_WORD_MODE)
            continue;
        stripe->mode_changes++;
        changed |= mask & -mask;
    }
    if (changed)
        opal_node_fence();
    for (; changed; changed &= changed - 1)
        opal_hazards_wait_out(&stripes[__builtin_ctzll(changed)]);
}

static uint64_t mask_of(uint64_t low, uint64_t high)
{
    uint64_t first = low / OMPI_OSC_BLOCK_BYTES, blocks = (high - 1) / OMPI_OSC_BLOCK_BYTES - first + 1;
    if (blocks >= OMPI_OSC_STRIPES)
        return UINT64_MAX;
    uint64_t run = (UINT64_C(1) << blocks) - 1;
    return run << first % OMPI_OSC_STRIPES | run >> -first % OMPI_OSC_STRIPES;
}

/* Returns those of them that are not in lock mode. */
OPAL_INLINE uint64_t take_locks(struct ompi_osc_stripe *stripes, uint64_t mask)
{
    uint64_t others = 0;
    for (; mask; mask &= mask - 1) {
        struct ompi_osc_stripe *stripe = &stripes[__builtin_ctzll(mask)];
        opal_spin_lock(&stripe->lock);
        stripe->words_in_a_row = 0;
        if (OPAL_UNLIKELY(OPAL_OBSERVE(stripe->mode) != OMPI_OSC_LOCK_MODE))
            others |= mask & -mask;
    }
    return others;
}

uint64_t ompi_osc_lock_stripes(struct ompi_osc_stripe *stripes, uint64_t low, uint64_t high)
{
    uint64_t mask = mask_of(low, high), others = take_locks(stripes, mask);
    if (OPAL_UNLIKELY(others))
        enter_lock_mode(stripes, others);
    return mask;
}

/* An unused stripe enters lock mode with no membarrier. False if one of them is in word mode. */
static bool claim_unused(struct ompi_osc_stripe *stripes, uint64_t mask)
{
    for (; mask; mask &= mask - 1)
        if (!atomic_compare_exchange_strong(&stripes[__builtin_ctzll(mask)].mode,
                                            &(uint32_t){OMPI_OSC_UNUSED}, OMPI_OSC_LOCK_MODE))
            return false;
    return true;
}

uint64_t ompi_osc_lock_some(struct ompi_osc_long_update *update, uint64_t low, uint64_t high)
{
    struct ompi_osc_stripe *stripes = update->stripes;
    uint64_t mask = mask_of(low, high);
    OPAL_ASSERT(update->low <= low && high <= update->high);
    if (OPAL_LIKELY(claim_unused(stripes, take_locks(stripes, mask))))
        return mask;
    /* The others may come first in the lock order, so we start again. */
    OPAL_ASSERT(!update->kept);
    ompi_osc_unlock_stripes(stripes, mask);
    update->kept = ompi_osc_lock_stripes(stripes, update->low, update->high);
    for (uint64_t left = update->kept; left; left &= left - 1)
        atomic_fetch_add(&stripes[__builtin_ctzll(left)].long_updates, 1);
    ompi_osc_unlock_stripes(stripes, update->kept & ~mask);
    return mask;
}

void ompi_osc_end_long_update(struct ompi_osc_long_update *update)
{
    for (; update->kept; update->kept &= update->kept - 1)
        atomic_fetch_sub(&update->stripes[__builtin_ctzll(update->kept)].long_updates, 1);
}

void ompi_osc_unlock_stripes(struct ompi_osc_stripe *stripes, uint64_t mask)
{
    for (; mask; mask &= mask - 1)
        ompi_osc_unlock_stripe(&stripes[__builtin_ctzll(mask)]);
}

/* Even under the lock a word is updated by atomic instructions, so it need not change the mode. */
static OPAL_NOINLINE void update_word(ompi_word_kernel *kernel, char *target, struct ompi_osc_stripe *stripes,
                                      const struct ompi_osc_run *run)
{
    struct ompi_osc_stripe *stripe = ompi_osc_stripe_of(stripes, run->offset);
    bool has_slot = opal_own_hazard || opal_hazard_claim();
    if (has_slot && OPAL_OBSERVE(stripe->mode) != OMPI_OSC_LOCK_MODE) {
        atomic_compare_exchange_strong(&stripe->mode, &(uint32_t){OMPI_OSC_UNUSED}, OMPI_OSC_WORD_MODE);
        if (ompi_osc_try_word(kernel, target, stripes, run))
            return;
    }
    opal_hazard unused;
    opal_spin_lock(&stripe->lock);
    ompi_osc_run_word_kernel(kernel, target, run, &unused);
    if (has_slot &&
        ++stripe->words_in_a_row >= OPAL_WORDS_BEFORE_WORD_MODE
                                        << OPAL_MIN(stripe->mode_changes, OPAL_WORD_MODE_DOUBLINGS) &&
        !atomic_load(&stripe->long_updates))
        OPAL_PUBLISH(stripe->mode, OMPI_OSC_WORD_MODE);
    opal_spin_unlock(&stripe->lock);
}

static OPAL_NOINLINE void compare_and_swap(char *target, struct ompi_osc_stripe *stripes,
                                           const struct ompi_osc_run *run)
{
    char before[OMPI_LARGEST_SWAP] = {0};
    size_t bytes = OPAL_MIN(run->bytes, sizeof before);
    uint64_t locked = ompi_osc_lock_stripes(stripes, run->offset, run->offset + 1);
    ompi_copy_run(before, target, bytes);
    if (memcmp(before, run->compare, bytes) == 0)
        ompi_copy_run(target, run->origin, bytes);
    ompi_osc_unlock_stripes(stripes, locked);
    ompi_copy_run(run->result, before, bytes);
}

static OPAL_NOINLINE void accumulate_in_parts(char *target, struct ompi_osc_stripe *stripes,
                                              const struct ompi_osc_run *run)
{
    size_t element = ompi_kind_size[run->kind];
    size_t most = run->origin && run->result ? OMPI_OSC_TWICE_READ_BYTES : OMPI_OSC_BLOCK_BYTES;
    struct ompi_osc_long_update update = {stripes, run->offset, run->offset + run->bytes, 0};
    for (size_t done = 0, part; done < run->bytes; done += part) {
        size_t left_in_block = OMPI_OSC_BLOCK_BYTES - (run->offset + done) % OMPI_OSC_BLOCK_BYTES;
        part = (OPAL_MIN(left_in_block, most) + element - 1) / element * element;
        part = OPAL_MIN(part, run->bytes - done);
        struct ompi_osc_stripe *stripe = ompi_osc_lock_one(&update, run->offset + done);
        ompi_osc_accumulate_part(target, run, done, part);
        ompi_osc_unlock_stripe(stripe);
    }
    ompi_osc_end_long_update(&update);
}

void ompi_osc_update(char *target, struct ompi_osc_stripe *stripes, const struct ompi_osc_run *run)
{
    ompi_word_kernel *word_kernel = ompi_osc_word_kernel(target, run);
    if (word_kernel)
        update_word(word_kernel, target, stripes, run);
    else if (run->action == OMPI_RMA_COMPARE_AND_SWAP)
        compare_and_swap(target, stripes, run);
    else
        accumulate_in_parts(target, stripes, run);
}
