/* Bells: futexes in shared memory that wakers touch only while somebody has armed them.
 *
 * No wake-up is lost: a sleeper arms its bell, fences, checks again and only then sleeps; a waker publishes,
 * fences and then looks at the bell. Nothing here needs a lock. */
#pragma once

#include "opal/base/compiler.h"

struct opal_bell {
    _Atomic uint32_t armed; /* a bit for each reason to ring */
    _Atomic uint32_t rings;
};

#define OPAL_BELL_ANY_REASON UINT32_MAX

/* The count to pass to opal_bell_sleep. It is read before the bell is armed. */
OPAL_INLINE uint32_t opal_bell_rings(const struct opal_bell *bell)
{
    return atomic_load(&bell->rings);
}

void opal_bell_arm_for(struct opal_bell *bell, uint32_t reasons);
/* Arms the bell for any reason, and returns the count. */
uint32_t opal_bell_arm(struct opal_bell *bell);
/* Returns once the bell has rung since the count was read, or early. `deadline_ns` may be 0 for none. */
void opal_bell_sleep(struct opal_bell *bell, uint32_t rings_seen, uint64_t deadline_ns);
/* Disarms the bell, and wakes all its sleepers. */
void opal_bell_wake(struct opal_bell *bell);

/* The caller has published with a sequentially consistent operation or fence. */
OPAL_INLINE void opal_bell_ring_for(struct opal_bell *bell, uint32_t reasons)
{
    if (OPAL_UNLIKELY(atomic_load(&bell->armed) & reasons))
        opal_bell_wake(bell);
}

OPAL_INLINE void opal_bell_ring(struct opal_bell *bell)
{
    opal_bell_ring_for(bell, OPAL_BELL_ANY_REASON);
}

/* For a word that only this process uses. The sleep ends at once unless the word has that value. */
void opal_futex_sleep(_Atomic uint32_t *word, uint32_t value, uint64_t deadline_ns);
void opal_futex_wake_one(_Atomic uint32_t *word);

uint64_t opal_now_ns(void);
