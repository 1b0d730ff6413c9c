#include "opal/wait/mutex.h"

#include "opal/base/timing.h"
#include "opal/wait/bell.h"

bool opal_locks_are_real;

static bool spin_for(struct opal_mutex *mutex)
{
    for (int spins = 0; spins < OPAL_MUTEX_SPINS; spins++) {
        if (atomic_load(&mutex->state) == OPAL_MUTEX_FREE && opal_mutex_try(mutex))
            return true;
        opal_cpu_relax();
    }
    return false;
}

void opal_mutex_contend(struct opal_mutex *mutex)
{
    atomic_fetch_add(&mutex->contenders, 1);
    if (!spin_for(mutex))
        while (atomic_exchange(&mutex->state, OPAL_MUTEX_WANTED) != OPAL_MUTEX_FREE)
            opal_futex_sleep(&mutex->state, OPAL_MUTEX_WANTED, 0);
    atomic_fetch_sub(&mutex->contenders, 1);
}

void opal_mutex_wake_contender(struct opal_mutex *mutex)
{
    opal_futex_wake_one(&mutex->state);
}
