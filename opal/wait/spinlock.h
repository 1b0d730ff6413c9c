/* A lock for shared memory, held only across loops that never wait. Zero is unlocked. */
#pragma once

#include "opal/base/compiler.h"
#include "opal/base/timing.h"

#include <sched.h>

typedef _Atomic uint32_t opal_spinlock;

/* Acquire pairs with the release in opal_spin_unlock. */
OPAL_INLINE bool opal_spin_trylock(opal_spinlock *lock)
{
    return !atomic_exchange_explicit(lock, 1, memory_order_acquire);
}

static inline void opal_spin_lock(opal_spinlock *lock)
{
    unsigned spins = 0;
    while (!opal_spin_trylock(lock))
        while (atomic_load_explicit(lock, memory_order_relaxed)) {
            if (++spins % OPAL_SPINLOCK_SPINS_PER_YIELD == 0)
                sched_yield();
            opal_cpu_relax();
        }
}

OPAL_INLINE void opal_spin_unlock(opal_spinlock *lock)
{
    atomic_store_explicit(lock, 0, memory_order_release);
}
