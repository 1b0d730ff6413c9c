/* Waking the near ranks that sleep until a control block changes.
 *
 * A sleeper arms its doorbell, sets its bit in the block and then looks at the block once more. A waker
 * changes the block and then looks at the bits. Each passes a fence in between, so one of them sees the
 * other. */
#include "ompi/mca/osc/base/locks.h"

void osc_join_sleepers(const struct osc_module *module, struct osc_control *control)
{
    int bit = module->own_slot % OSC_SLEEPER_BITS;
    _Atomic uint64_t *word = &control->sleepers[bit / 64];
    atomic_fetch_or(word, UINT64_C(1) << bit % 64);
    opal_fence_after_atomic();
}

void osc_wake_sleepers(const struct osc_module *module, struct osc_control *control)
{
    for (int first = 0; first < OPAL_MIN(module->near_count, OSC_SLEEPER_BITS); first += 64) {
        _Atomic uint64_t *word = &control->sleepers[first / 64];
        for (uint64_t bits = atomic_load(word) ? atomic_exchange(word, 0) : 0; bits; bits &= bits - 1)
            for (int slot = first + __builtin_ctzll(bits); slot < module->near_count;
                 slot += OSC_SLEEPER_BITS)
                osc_ring_doorbell(module, module->near[slot].proc);
    }
}
