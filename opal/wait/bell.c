#include "opal/wait/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000

uint64_t opal_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void sleep_on(_Atomic uint32_t *word, int operation, uint32_t value, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND), (long)(deadline_ns % NS_PER_SECOND)};
    syscall(SYS_futex, word, operation, value, deadline_ns ? &deadline : NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

void opal_futex_sleep(_Atomic uint32_t *word, uint32_t value, uint64_t deadline_ns)
{
    sleep_on(word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline_ns);
}

void opal_futex_wake_one(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void opal_bell_arm_for(struct opal_bell *bell, uint32_t reasons)
{
    atomic_fetch_or(&bell->armed, reasons);
    opal_fence_after_atomic();
}

uint32_t opal_bell_arm(struct opal_bell *bell)
{
    uint32_t rings = opal_bell_rings(bell);
    opal_bell_arm_for(bell, OPAL_BELL_ANY_REASON);
    return rings;
}

void opal_bell_sleep(struct opal_bell *bell, uint32_t rings_seen, uint64_t deadline_ns)
{
    sleep_on(&bell->rings, FUTEX_WAIT_BITSET, rings_seen, deadline_ns);
}

void opal_bell_wake(struct opal_bell *bell)
{
    if (!atomic_exchange(&bell->armed, 0))
        return;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
