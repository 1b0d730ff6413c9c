/* The flag by which a rank holds all of a window's shared locks at once, with no locked instruction and no
 * message. This is the holder's side of the protocol in base/lock_all.c. Nothing here needs a lock. */
#pragma once

#include "opal/base/compiler.h"

/* While `*allowed` is set, a rank may take every shared lock by setting `*own`. */
struct ompi_osc_lock_all {
    _Atomic bool *own;
    const _Atomic bool *allowed;
    bool spans_nodes; /* then no rank can make the others pass a memory fence, so each passes its own */
    bool counted;     /* the present epoch holds the locks one by one, and not by the flag */
};

/* Wakes the ranks that have forbidden flags and are waiting for ours to fall. */
void ompi_osc_wake_flag_waiters(const struct ompi_osc_lock_all *lock_all);

/* Orders a change of our flag before the next look at whether flags are allowed. */
OPAL_INLINE void ompi_osc_flag_fence(const struct ompi_osc_lock_all *lock_all)
{
    if (OPAL_UNLIKELY(lock_all->spans_nodes))
        opal_full_fence();
    atomic_signal_fence(memory_order_seq_cst); /* pairs with opal_node_fence */
}

OPAL_INLINE void ompi_osc_lower_flag(const struct ompi_osc_lock_all *lock_all)
{
    if (!OPAL_OBSERVE(*lock_all->own))
        return;
    OPAL_PUBLISH(*lock_all->own, false);
    ompi_osc_flag_fence(lock_all);
    if (OPAL_UNLIKELY(!OPAL_OBSERVE(*lock_all->allowed)))
        ompi_osc_wake_flag_waiters(lock_all);
}

/* False, with the flag down, if flags are not allowed. */
OPAL_INLINE bool ompi_osc_raise_flag(const struct ompi_osc_lock_all *lock_all)
{
    if (!OPAL_OBSERVE(*lock_all->allowed))
        return false;
    OPAL_PUBLISH(*lock_all->own, true);
    ompi_osc_flag_fence(lock_all);
    if (OPAL_LIKELY(OPAL_OBSERVE(*lock_all->allowed)))
        return true;
    ompi_osc_lower_flag(lock_all);
    return false;
}
