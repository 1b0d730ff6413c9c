/* Hazard slots: a thread says which object of the node's segment it is using, with no locked instruction.
 *
 * A user sets its slot and then looks whether it may go on. Whoever forbids that calls opal_node_fence, which
 * makes every running thread of the node pass a fence, and then opal_hazards_wait_out. So either the user
 * sees the ban, or its slot is seen. Nothing here needs a lock. */
#pragma once

#include "opal/base/compiler.h"

typedef _Atomic uintptr_t opal_hazard;

/* Before any thread is started. */
void opal_hazards_init(void);
void opal_hazards_finalize(void);

/* Whether every rank of the node can be made to pass a fence. Settled once they have all been initialized. */
bool opal_node_fence_works(void);
/* Pairs with a compiler barrier in each of the node's other threads, as a full fence in both would. */
void opal_node_fence(void);

/* NULL until claimed. */
extern OPAL_HIDDEN OPAL_THREAD_LOCAL opal_hazard *opal_own_hazard;
/* False if this thread cannot have one. The thread's end gives it back. */
bool opal_hazard_claim(void);

OPAL_INLINE void opal_hazard_set(opal_hazard *hazard, const void *object)
{
    /* opal_node_fence orders it. */
    atomic_store_explicit(hazard, (uintptr_t)object, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

OPAL_INLINE void opal_hazard_clear(opal_hazard *hazard)
{
    OPAL_PUBLISH(*hazard, 0);
}

/* Returns once each use of `object` that began before the latest opal_node_fence has ended. */
void opal_hazards_wait_out(const void *object);
