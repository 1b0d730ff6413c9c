/* A lock between the threads of one process. Zero is unlocked, and it is not recursive.
 *
 * It is a futex of our own, because a pthread mutex costs as much as queueing a small put. A mutex that
 * covers one module's state is a leaf in the lock order of opal/wait/vci.h: its holder never waits for
 * another rank, drives no progress and runs none of the program's code. Such mutexes nest only as their
 * modules call one another. */
#pragma once

#include "opal/base/compiler.h"

enum { OPAL_MUTEX_FREE, OPAL_MUTEX_HELD, OPAL_MUTEX_WANTED };

struct opal_mutex {
    _Atomic uint32_t state;
    _Atomic int
        contenders; /* threads that are blocked on it; a holder that only polls steps aside for them */
};

void opal_mutex_contend(struct opal_mutex *mutex);
void opal_mutex_wake_contender(struct opal_mutex *mutex);

OPAL_INLINE bool opal_mutex_try(struct opal_mutex *mutex)
{
    return atomic_compare_exchange_strong(&mutex->state, &(uint32_t){OPAL_MUTEX_FREE}, OPAL_MUTEX_HELD);
}

/* These two always take effect. */
OPAL_INLINE void opal_mutex_acquire(struct opal_mutex *mutex)
{
    if (OPAL_UNLIKELY(!opal_mutex_try(mutex)))
        opal_mutex_contend(mutex);
}

OPAL_INLINE void opal_mutex_release(struct opal_mutex *mutex)
{
    if (OPAL_UNLIKELY(atomic_exchange(&mutex->state, OPAL_MUTEX_FREE) == OPAL_MUTEX_WANTED))
        opal_mutex_wake_contender(mutex);
}

/* Whether a second thread may be in the library. It changes while no leaf mutex is held. */
extern OPAL_HIDDEN bool opal_locks_are_real;

/* These two cost one predictable branch until then. */
OPAL_INLINE void opal_mutex_lock(struct opal_mutex *mutex)
{
    if (opal_locks_are_real)
        opal_mutex_acquire(mutex);
}

OPAL_INLINE void opal_mutex_unlock(struct opal_mutex *mutex)
{
    if (opal_locks_are_real)
        opal_mutex_release(mutex);
}

OPAL_INLINE void opal_mutex_unlock_at(struct opal_mutex **mutex)
{
    opal_mutex_unlock(*mutex);
}

/* For the first line of a function that holds a mutex throughout. */
#define OPAL_LOCK_UNTIL_RETURN(mutex)                                                                        \
    __attribute__((cleanup(opal_mutex_unlock_at), unused)) struct opal_mutex *locked_ =                      \
        (opal_mutex_lock(mutex), (mutex))

/* A count of references that holders of different locks change. Returns the new count. */
OPAL_INLINE int opal_count_references(_Atomic int *references, int change)
{
    if (opal_locks_are_real)
        return atomic_fetch_add(references, change) + change;
    /* There is no other thread to order anything against. */
    int count = atomic_load_explicit(references, memory_order_relaxed) + change;
    atomic_store_explicit(references, count, memory_order_relaxed);
    return count;
}
