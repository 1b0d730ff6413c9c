/* The guard: one recursive lock over all of the library's private state.
 *
 * Every call but the direct paths runs between enter and leave. The lock is real only once a
 * second thread may come in (MPI_THREAD_MULTIPLE, or a helper thread). Waits, the program's callbacks
 * and system calls on files let go of it, so state may change across those, and nowhere else. */
#pragma once

#include "opal/base/sanitizer.h"

extern OPAL_HIDDEN bool opal_guard_enabled;
/* Whether more than one of the program's own threads may come in. */
extern OPAL_HIDDEN bool opal_guard_is_shared;
extern OPAL_HIDDEN OPAL_THREAD_LOCAL int opal_guard_depth;
/* Threads blocked on the guard; a spinning holder steps aside for them. */
extern OPAL_HIDDEN _Atomic int opal_guard_contenders;

/* A futex of our own, because a pthread mutex costs as much as queueing a small put. */
enum { OPAL_GUARD_FREE, OPAL_GUARD_HELD, OPAL_GUARD_WANTED };
extern OPAL_HIDDEN _Atomic uint32_t opal_guard_word;
void opal_guard_contend(void);
void opal_guard_wake_contender(void);

OPAL_INLINE void opal_guard_lock(void)
{
    if (OPAL_UNLIKELY(
            !atomic_compare_exchange_strong(&opal_guard_word, &(uint32_t){OPAL_GUARD_FREE}, OPAL_GUARD_HELD)))
        opal_guard_contend();
    if (OPAL_UNLIKELY(opal_tsan_is_watching))
        opal_tsan_after_lock(&opal_guard_word);
}

OPAL_INLINE void opal_guard_unlock(void)
{
    if (OPAL_UNLIKELY(opal_tsan_is_watching))
        opal_tsan_before_unlock(&opal_guard_word);
    if (OPAL_UNLIKELY(atomic_exchange(&opal_guard_word, OPAL_GUARD_FREE) == OPAL_GUARD_WANTED))
        opal_guard_wake_contender();
}

/* Unlocks, and wakes waiting threads: the call that ends may have done what they wait for. */
void opal_guard_hand_over(void);
/* Called between enter and leave, before a second thread exists. */
void opal_guard_enable(bool shared);

OPAL_INLINE void opal_guard_enter(void)
{
    if (opal_guard_depth++ == 0 && opal_guard_enabled)
        opal_guard_lock();
}

OPAL_INLINE void opal_guard_leave(void)
{
    if (--opal_guard_depth || !opal_guard_enabled)
        return;
    if (OPAL_UNLIKELY(opal_guard_is_shared))
        opal_guard_hand_over();
    else
        opal_guard_unlock();
}
