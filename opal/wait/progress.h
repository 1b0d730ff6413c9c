/* Progress: the pollers of each VCI, and driving them. Callers hold the locks of the VCIs that they name. */
#pragma once

#include "opal/wait/vci.h"

/* Something to drive, in any number of VCIs. `poll` never blocks and returns how much it did. */
struct opal_poller {
    int (*poll)(int vci);
    /* Optional; called with the bell armed. Returns false if work is on its way. */
    bool (*may_sleep)(int vci);
    bool runs_user_code; /* kept from helper threads */
    /* Whatever of its work may wake a rank shows in the counts of network messages (status_query.h). The
     * rest, such as keep-alives, does not mean that the job moves. */
    bool counts_its_traffic;
    struct opal_poller *next[OPAL_VCIS];
};
void opal_poller_add(struct opal_poller *poller, int vci);
/* Does nothing if it was not there. */
void opal_poller_remove(struct opal_poller *poller, int vci);

/* Drives the VCIs that this thread holds once, and each of the others now and then. Returns how much it did,
 * leaving out what it did in another thread's place. */
int opal_progress(void);
/* The same, with no VCI left for later unless another thread is in it. */
int opal_progress_everywhere(void);
/* The same on a helper thread, for one VCI. Returns false if there is more to do before it sleeps. */
bool opal_progress_in_helper(int vci);

/* Wakes the waiters whose wait this thread may have ended. A call does it as it ends, and so does progress.
 */
void opal_announce_changes(void);

/* For waits: drives one VCI that this thread holds; and asks its pollers whether a thread may sleep. */
int opal_progress_on(int vci);
bool opal_may_sleep_on(int vci);

/* Whether another of the program's threads has lately used the VCI, and so is likely to drive it. */
OPAL_INLINE bool opal_is_used_by_another(int vci)
{
    uint32_t user = OPAL_OBSERVE(opal_vcis[vci].last_user);
    return user && user != opal_thread.number;
}
