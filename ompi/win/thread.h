/* What a thread remembers between one-sided calls that hold no lock. */
#pragma once

#include "ompi/win/win.h"
#include "opal/base/timing.h"
#include "opal/shmem/mailbox.h"
#include "opal/transport/transport.h"

/* What the thread's operations have done to window memory since its last flush. */
enum { OMPI_DID_NOTHING = 0, OMPI_DID_LOADS_OR_ATOMICS = 1, OMPI_DID_STORES = 3 };

struct ompi_win_thread {
    int progress_countdown;
    uint8_t did;
};
extern OPAL_HIDDEN OPAL_THREAD_LOCAL struct ompi_win_thread ompi_win_thread;

/* Orders those operations before later loads. On x86, loads and atomic instructions need no fence for that. A
 * flush that follows no operation still gets one, because programs use it to order their own stores. */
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
 * progress. A call that `polls` memory which others write by message does so more often, and as soon as a
 * message shows on the window's VCI. */
OPAL_INLINE bool ompi_progress_is_due(MPI_Win win, bool polls)
{
    /* Such a call counts as this many, since each of its origins waits for us. */
    if (OPAL_LIKELY(!polls))
        return OPAL_UNLIKELY(--ompi_win_thread.progress_countdown < 0);
    return (ompi_win_thread.progress_countdown -= OPAL_POLLING_CALL_WEIGHT) < 0 ||
           opal_vci_has_mail(win->core.comm->vci) || opal_mailboxes_have_mail(win->core.comm->vci);
}

/* With the window's lock. */
void ompi_progress_now(bool polls);

OPAL_INLINE void ompi_progress_if_due(MPI_Win win, bool polls)
{
    if (ompi_progress_is_due(win, polls))
        ompi_progress_now(polls);
}
