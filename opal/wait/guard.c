#include "opal/wait/guard.h"

#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

bool opal_guard_enabled, opal_guard_is_shared;
OPAL_THREAD_LOCAL int opal_guard_depth;
_Atomic int opal_guard_contenders;
_Atomic uint32_t opal_guard_word;

void opal_guard_contend(void)
{
    atomic_fetch_add(&opal_guard_contenders, 1);
    while (atomic_exchange(&opal_guard_word, OPAL_GUARD_WANTED) != OPAL_GUARD_FREE)
        syscall(SYS_futex, &opal_guard_word, FUTEX_WAIT_PRIVATE, OPAL_GUARD_WANTED, NULL, NULL, 0);
    atomic_fetch_sub(&opal_guard_contenders, 1);
}

void opal_guard_wake_contender(void)
{
    syscall(SYS_futex, &opal_guard_word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void opal_guard_hand_over(void)
{
    /* Our own threads arm the bell under the guard, so no fence is needed. */
    if (opal_job.proc)
        opal_bell_ring(&opal_job.proc->doorbell);
    opal_guard_unlock();
}

void opal_guard_enable(bool shared)
{
    if (shared)
        opal_guard_is_shared = true;
    if (opal_guard_enabled)
        return;
    if (opal_guard_depth)
        opal_guard_lock();
    opal_guard_enabled = true;
}
