#include "ompi/mca/osc/stripes.h"

/* Leaving word mode interrupts the node's cores. So a stripe goes back only after enough words in a row to
 * pay for that, and asks twice as many each time. */
#define WORDS_TO_GO_BACK 512u
#define MOST_DOUBLINGS 10u

void ompi_osc_enter_lock_mode(struct ompi_osc_stripe *stripe)
{
    if (atomic_exchange(&stripe->mode, OMPI_OSC_LOCK_MODE) != OMPI_OSC_WORD_MODE)
        return;
    stripe->mode_changes++;
    opal_hazards_wait_out(stripe);
}

uint64_t ompi_osc_lock_stripes(struct ompi_osc_stripe *stripes, uint64_t low, uint64_t high)
{
    uint64_t mask = 0;
    for (uint64_t block = low / OMPI_OSC_BLOCK_BYTES; block <= (high - 1) / OMPI_OSC_BLOCK_BYTES && ~mask;
         block++)
        mask |= UINT64_C(1) << block % OMPI_OSC_STRIPES;
    for (uint64_t left = mask; left; left &= left - 1)
        ompi_osc_lock_stripe(&stripes[__builtin_ctzll(left)]);
    return mask;
}

void ompi_osc_unlock_stripes(struct ompi_osc_stripe *stripes, uint64_t mask)
{
    for (; mask; mask &= mask - 1)
        ompi_osc_unlock_stripe(&stripes[__builtin_ctzll(mask)]);
}

/* Under the lock a word still takes atomic instructions, so that is right in either mode. */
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
    if (has_slot && ++stripe->words_in_a_row >= WORDS_TO_GO_BACK
                                                    << OPAL_MIN(stripe->mode_changes, MOST_DOUBLINGS))
        OPAL_PUBLISH(stripe->mode, OMPI_OSC_WORD_MODE);
    opal_spin_unlock(&stripe->lock);
}

static OPAL_NOINLINE void compare_and_swap(char *target, struct ompi_osc_stripe *stripe,
                                           const struct ompi_osc_run *run)
{
    char before[OMPI_LARGEST_SWAP];
    size_t bytes = OPAL_MIN(run->bytes, sizeof before);
    ompi_osc_lock_stripe(stripe);
    ompi_copy_run(before, target, bytes);
    if (memcmp(before, run->compare, bytes) == 0)
        ompi_copy_run(target, run->origin, bytes);
    ompi_osc_unlock_stripe(stripe);
    ompi_copy_run(run->result, before, bytes);
}

static OPAL_NOINLINE void accumulate_in_parts(char *target, struct ompi_osc_stripe *stripes,
                                              const struct ompi_osc_run *run)
{
    size_t element = ompi_kind_size[run->kind];
    size_t most = run->origin && run->result ? OMPI_OSC_TWICE_READ_BYTES : OMPI_OSC_BLOCK_BYTES;
    for (size_t done = 0, part; done < run->bytes; done += part) {
        size_t left_in_block = OMPI_OSC_BLOCK_BYTES - (run->offset + done) % OMPI_OSC_BLOCK_BYTES;
        part = (OPAL_MIN(left_in_block, most) + element - 1) / element * element;
        part = OPAL_MIN(part, run->bytes - done);
        ompi_osc_accumulate_part(target, stripes, run, done, part);
    }
}

void ompi_osc_update(char *target, struct ompi_osc_stripe *stripes, const struct ompi_osc_run *run)
{
    ompi_word_kernel *word_kernel = ompi_osc_word_kernel(target, run);
    if (word_kernel)
        update_word(word_kernel, target, stripes, run);
    else if (run->action == OMPI_RMA_COMPARE_AND_SWAP)
        compare_and_swap(target, ompi_osc_stripe_of(stripes, run->offset), run);
    else
        accumulate_in_parts(target, stripes, run);
}
