#include "opal/wait/yield.h"

#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/vci.h"

#include <sched.h>

static OPAL_THREAD_LOCAL struct {
    uint64_t banned_until_ns;
    uint32_t ban_ns;
    uint16_t slow_ones; /* a bit for each of the latest yields */
} yields;

bool opal_yields_are_quick(uint64_t now_ns)
{
    return now_ns >= yields.banned_until_ns;
}

static void note_yield(uint64_t began_ns)
{
    uint64_t now = opal_now_ns(), longer_ns = 4 * (uint64_t)yields.ban_ns;
    bool slow = now - began_ns > OPAL_SLOW_YIELD_NS + (uint64_t)opal_job.local_size * OPAL_YIELD_NS_PER_RANK;
    yields.slow_ones = yields.slow_ones << 1 | slow;
    if (!slow || __builtin_popcount(yields.slow_ones) < OPAL_SLOW_YIELDS_OF_16)
        return;
    bool again = began_ns < yields.banned_until_ns + longer_ns;
    yields.ban_ns = again ? OPAL_MIN(longer_ns, OPAL_LONGEST_YIELD_BAN_NS) : OPAL_FIRST_YIELD_BAN_NS;
    yields.banned_until_ns = now + yields.ban_ns;
}

void opal_yield(uint64_t now_ns)
{
    opal_locks held = opal_thread.held;
    opal_locks_release();
    sched_yield();
    opal_locks_acquire(held);
    note_yield(now_ns);
}
