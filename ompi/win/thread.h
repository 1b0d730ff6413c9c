/* What a thread remembers between one-sided calls that hold no lock. */
#pragma once

#include "opal/transport/transport.h"

/* What the thread's operations have done to window memory since its last flush. */
enum { OMPI_DID_NOTHING = 0, OMPI_DID_LOADS_OR_ATOMICS = 1, OMPI_DID_STORES = 3 };

struct ompi_win_thread {
    int progress_countdown;
    uint8_t did;
};
extern OPAL_HIDDEN OPAL_THREAD_LOCAL struct ompi_win_thread ompi_win_thread;

/* Orders those operations before later loads. On x86 only plain stores need a fence for that; but programs
 * use a flush with nothing outstanding as one. */
OPAL_INLINE void ompi_thread_complete(void)
{
#if defined(__x86_64__)
    if (ompi_win_thread.did != OMPI_DID_LOADS_OR_ATOMICS)
#endif
        opal_full_fence();
    atomic_signal_fence(memory_order_seq_cst);
    ompi_win_thread.did = OMPI_DID_NOTHING;
}

/* A program that polls a window must serve others too, so every so often a call that would not wait runs all
 * progress. One that `polls` memory which others write by message does so more often, and on seeing mail. */
OPAL_INLINE bool ompi_progress_is_due(bool polls)
{
    enum { POLL_WEIGHT = 16 };
    if (OPAL_LIKELY(!polls))
        return OPAL_UNLIKELY(--ompi_win_thread.progress_countdown < 0);
    return (ompi_win_thread.progress_countdown -= POLL_WEIGHT) < 0 || opal_transport_has_mail();
}

/* With the window's lock. */
void ompi_progress_now(bool polls);

OPAL_INLINE void ompi_progress_if_due(bool polls)
{
    if (ompi_progress_is_due(polls))
        ompi_progress_now(polls);
}
