/* A readers-writer lock in one shared word, which never blocks: callers try again.
 *
 * Anyone may take a free lock, so a waiter that has lost its core holds nobody up. But a waiter that
 * runs out of patience writes the time its wait began into the word. Only the oldest such claim
 * stands, and nobody younger gets the lock until its owner has had it, so nobody starves.
 * An impatient waiter also sets SLEEPERS; whoever clears that bit wakes them all.
 * FLAGGED says that there may be readers who are not counted in the word (base/lock_all.c).
 * RESERVED only sends a rank to the general path, where it sees the reservation (base/reservations.c). */
#pragma once

#include "opal/base/compiler.h"

typedef _Atomic uint64_t osc_lock_word;

#define OSC_LOCK_READER UINT64_C(1)
#define OSC_LOCK_WRITER (UINT64_C(1) << 22)
#define OSC_LOCK_HOLDERS (2 * OSC_LOCK_WRITER - 1)
#define OSC_LOCK_SLEEPERS (UINT64_C(1) << 23)
#define OSC_LOCK_FLAGGED (UINT64_C(1) << 24)
#define OSC_LOCK_RESERVED (UINT64_C(1) << 25)
#define OSC_LOCK_CLAIM (~UINT64_C(0) << 26)

enum osc_lock_outcome { OSC_LOCK_BUSY, OSC_LOCK_TAKEN, OSC_LOCK_TAKEN_WAKE_OTHERS };

/* A time as a claim: in units of 2 microseconds, wrapping, and never 0. */
OPAL_INLINE uint64_t osc_lock_claim_at(uint64_t ns)
{
    return (ns >> 11 | 1) << 26;
}

/* `since` is 0 for a patient waiter, else its claim, the same in every attempt until one succeeds. */
OPAL_INLINE enum osc_lock_outcome osc_lock_try(osc_lock_word *lock, bool exclusive, uint64_t since)
{
    uint64_t seen = atomic_load(lock);
    for (;;) {
        uint64_t claim = seen & OSC_LOCK_CLAIM;
        bool our_turn = !claim || (since && (int64_t)(claim - since) >= 0);
        if (our_turn && !(seen & (exclusive ? OSC_LOCK_HOLDERS : OSC_LOCK_WRITER))) {
            bool ends_claim = since && claim == since;
            uint64_t kept = ends_claim ? seen & ~(OSC_LOCK_CLAIM | OSC_LOCK_SLEEPERS) : seen;
            if (atomic_compare_exchange_weak(lock, &seen,
                                             kept + (exclusive ? OSC_LOCK_WRITER : OSC_LOCK_READER)))
                return ends_claim ? OSC_LOCK_TAKEN_WAKE_OTHERS : OSC_LOCK_TAKEN;
            continue;
        }
        uint64_t marked = (our_turn ? (seen & ~OSC_LOCK_CLAIM) | since : seen) | OSC_LOCK_SLEEPERS;
        if (!since || marked == seen || atomic_compare_exchange_weak(lock, &seen, marked))
            return OSC_LOCK_BUSY;
    }
}

/* True if the caller must wake the waiters. */
OPAL_INLINE bool osc_lock_release(osc_lock_word *lock, bool exclusive)
{
    uint64_t before = atomic_fetch_sub(lock, exclusive ? OSC_LOCK_WRITER : OSC_LOCK_READER);
    opal_fence_after_atomic();
    if (OPAL_LIKELY(!(before & OSC_LOCK_SLEEPERS)))
        return false;
    atomic_fetch_and(lock, ~OSC_LOCK_SLEEPERS);
    return true;
}

/* These two are for the direct path. They fail, and change nothing, if the word has a claim, a sleeper or a
 * reservation. */
OPAL_INLINE bool osc_lock_try_quietly(osc_lock_word *lock, bool exclusive)
{
    uint64_t readers = exclusive ? 0 : atomic_load(lock) & ((OSC_LOCK_WRITER - 1) | OSC_LOCK_FLAGGED);
    return atomic_compare_exchange_strong(lock, &readers,
                                          readers + (exclusive ? OSC_LOCK_WRITER : OSC_LOCK_READER));
}

OPAL_INLINE bool osc_lock_release_quietly(osc_lock_word *lock, bool exclusive)
{
    uint64_t holders =
        exclusive ? OSC_LOCK_WRITER : atomic_load(lock) & (OSC_LOCK_HOLDERS | OSC_LOCK_FLAGGED);
    bool released = atomic_compare_exchange_strong(lock, &holders, exclusive ? 0 : holders - OSC_LOCK_READER);
    opal_fence_after_atomic();
    return released;
}
