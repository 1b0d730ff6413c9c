/* A notification counter: one shared word, which any rank of the node adds to and only its owner reads.
 *
 * The count lies above the lowest bit. A waiter sets that bit between arming its doorbell and sleeping, and
 * whoever finds it set clears it and rings. Nothing here needs a lock. */
#pragma once

#include "opal/base/compiler.h"

#define OMPI_OSC_MOST_COUNTERS 65536
#define OMPI_OSC_COUNTER_SLEEPERS UINT64_C(1)

typedef _Atomic uint64_t ompi_osc_counter;

/* A window's counters. */
struct ompi_osc_counters {
    ompi_osc_counter *own;
    int count;
    int *counts; /* by rank; NULL if every rank has `count` */
};

/* This thread's earlier loads and stores are ordered before the addition. True if the owner must be woken. */
OPAL_INLINE bool ompi_osc_counter_add(ompi_osc_counter *counter)
{
    return OPAL_UNLIKELY(atomic_fetch_add(counter, 2) & OMPI_OSC_COUNTER_SLEEPERS);
}

OPAL_INLINE int64_t ompi_osc_counter_read(const ompi_osc_counter *counter)
{
    return (int64_t)(OPAL_OBSERVE(*counter) >> 1);
}

OPAL_INLINE int64_t ompi_osc_counter_reset(ompi_osc_counter *counter)
{
    return (int64_t)(atomic_fetch_and(counter, OMPI_OSC_COUNTER_SLEEPERS) >> 1);
}

/* A read that follows sees every addition that has not seen the request. */
OPAL_INLINE void ompi_osc_counter_ask_for_wake_up(ompi_osc_counter *counter)
{
    atomic_fetch_or(counter, OMPI_OSC_COUNTER_SLEEPERS);
}
