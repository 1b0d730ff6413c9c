#include "opal/wait/bias.h"

#include "opal/base/fatal.h"
#include "opal/base/timing.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct opal_bias opal_bias;

void opal_bias_allow(void)
{
    if (!atomic_load(&opal_bias.can_fence) &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0)
        atomic_store(&opal_bias.can_fence, true);
}

bool opal_bias_keep_or_release(struct opal_mutex *mutex)
{
    if (opal_bias.calls_without_helper < OPAL_CALLS_BEFORE_BIAS) {
        opal_bias.calls_without_helper++;
    } else if (OPAL_OBSERVE(opal_bias.can_fence)) {
        /* A contender counts itself before it looks at the flag, so one of us sees the other. */
        atomic_store(&opal_bias.is_on, true);
        if (!atomic_load(&mutex->contenders))
            return true;
        if (!opal_bias_end())
            return false;
    }
    opal_mutex_release(mutex);
    return false;
}

static void wait_out_program(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
        opal_fatal("membarrier, which was registered, fails: %s", strerror(errno));
    while (OPAL_OBSERVE(opal_bias.is_inside))
        sched_yield();
}

void opal_bias_acquire(struct opal_mutex *mutex, bool is_helper)
{
    /* This also makes a wait step aside. */
    atomic_fetch_add(&mutex->contenders, 1);
    if (!opal_bias_end())
        opal_mutex_acquire(mutex);
    else if (is_helper)
        wait_out_program();
    if (is_helper)
        opal_bias.calls_without_helper = 0;
    atomic_fetch_sub(&mutex->contenders, 1);
}
