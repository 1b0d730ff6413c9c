#include "opal/wait/wait.h"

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

uint32_t opal_bell_arm(struct opal_bell *bell)
{
    uint32_t rings = atomic_load(&bell->rings);
    atomic_store(&bell->armed, 1);
    opal_full_fence();
    return rings;
}

void opal_bell_sleep(struct opal_bell *bell, uint32_t rings_seen, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND), (long)(deadline_ns % NS_PER_SECOND)};
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET, rings_seen, deadline_ns ? &deadline : NULL, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

void opal_bell_wake(struct opal_bell *bell)
{
    if (!atomic_exchange(&bell->armed, 0))
        return;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
