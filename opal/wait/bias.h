/* A biased lock: where the program has one thread in MPI at a time and helpers seldom work, it keeps the
 * mutex of VCI 0 between its calls. A call then says that it is inside by two plain stores, in place of two
 * locked instructions.
 *
 * Invariant: while `is_on` is set, the mutex is held and nobody but the program uses what it covers. Whoever
 * clears the flag gets the mutex. A helper that does so makes the program pass a fence and then waits until
 * it is not inside; so either a call sees the flag cleared, or the helper sees the call.
 * test/models/weak/bias.pml checks this. */
#pragma once

#include "opal/wait/mutex.h"

struct opal_bias {
    _Alignas(128) _Atomic bool is_on;
    _Atomic bool is_inside;
    _Atomic bool can_fence;
    unsigned calls_without_helper; /* under the mutex */
};
extern OPAL_HIDDEN struct opal_bias opal_bias;

/* For a helper, as it starts. In a process that has threads this takes the kernel milliseconds. */
void opal_bias_allow(void);

OPAL_INLINE void opal_bias_leave(void)
{
    OPAL_PUBLISH(opal_bias.is_inside, false);
}

/* False if the bias has ended. */
OPAL_INLINE bool opal_bias_enter(void)
{
    /* The membarrier in opal_bias_acquire orders it. */
    atomic_store_explicit(&opal_bias.is_inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (OPAL_LIKELY(OPAL_OBSERVE(opal_bias.is_on)))
        return true;
    opal_bias_leave();
    return false;
}

/* True if the caller now has the mutex, or will once the program is not inside. */
OPAL_INLINE bool opal_bias_end(void)
{
    return atomic_load(&opal_bias.is_on) && atomic_exchange(&opal_bias.is_on, false);
}

/* For the program, in place of releasing the mutex. Returns whether it has kept it. */
bool opal_bias_keep_or_release(struct opal_mutex *mutex);
/* For whoever has failed to take the mutex at the first try. */
void opal_bias_acquire(struct opal_mutex *mutex, bool is_helper);
