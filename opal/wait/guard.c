#include "opal/wait/guard.h"

#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

#include <pthread.h>

bool opal_guard_enabled;
OPAL_THREAD_LOCAL int opal_guard_depth;
_Atomic int opal_guard_contenders;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void opal_guard_lock(void)
{
    if (OPAL_LIKELY(pthread_mutex_trylock(&mutex) == 0))
        return;
    atomic_fetch_add(&opal_guard_contenders, 1);
    pthread_mutex_lock(&mutex);
    atomic_fetch_sub(&opal_guard_contenders, 1);
}

void opal_guard_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void opal_guard_hand_over(void)
{
    /* Our own threads arm the bell under the guard, so no fence is needed. */
    if (opal_job.seat)
        opal_bell_ring(&opal_job.seat->doorbell);
    opal_guard_unlock();
}

void opal_guard_enable(void)
{
    if (opal_guard_enabled)
        return;
    if (opal_guard_depth)
        opal_guard_lock();
    opal_guard_enabled = true;
}
