#include "opal/wait/progress.h"

#include "opal/pm/pm.h"
#include "opal/wait/chore.h"
#include "opal/wait/standby.h"
#include "opal/wait/status_query.h"

#include <string.h>

/* A VCI that we do not hold is visited on every poll while that brings work, and less often as it stays idle.
 */
#define IDLE_VISITS_PER_EXTRA_POLL 8
#define MOST_POLLS_PER_VISIT 64
/* A visit costs a thread that uses the VCI a cache miss, and perhaps a wait for the lock. */
#define POLLS_PER_VISIT_IF_USED 1024

static OPAL_THREAD_LOCAL struct visit {
    uint16_t polls_until_due, idle_visits;
} visits[OPAL_VCIS];

void opal_poller_add(struct opal_poller *poller, int vci)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    struct opal_poller **link = &opal_vcis[vci].pollers;
    for (; *link; link = &(*link)->next[vci])
        OPAL_ASSERT(*link != poller);
    poller->next[vci] = NULL;
    *link = poller;
}

void opal_poller_remove(struct opal_poller *poller, int vci)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    for (struct opal_poller **link = &opal_vcis[vci].pollers; *link; link = &(*link)->next[vci])
        if (*link == poller) {
            *link = poller->next[vci];
            return;
        }
}

OPAL_INLINE int drive(int vci, bool user_code_allowed)
{
    int work = 0;
    for (struct opal_poller *poller = opal_vcis[vci].pollers; poller; poller = poller->next[vci])
        if (user_code_allowed || !poller->runs_user_code)
            work += poller->poll(vci);
    return work;
}

static bool may_sleep(int vci, bool user_code_allowed)
{
    bool quiet = true;
    for (struct opal_poller *poller = opal_vcis[vci].pollers; poller; poller = poller->next[vci])
        if (poller->may_sleep && (user_code_allowed || !poller->runs_user_code))
            quiet &= poller->may_sleep(vci);
    return quiet;
}

bool opal_may_sleep_on(int vci)
{
    return may_sleep(vci, true);
}

int opal_progress_on(int vci)
{
    int work = drive(vci, true);
    if (!opal_thread.number || OPAL_LIKELY(!opal_has_sleepers()))
        return work;
    /* Another process may have ended a wait by a store alone. */
    if (work)
        opal_announce_changes_to(opal_vci_lock(vci));
    else
        opal_test_waiters(vci, opal_thread.fired | OPAL_ANY_CHANGE);
    return work;
}

static int pay_visit(int vci)
{
    struct visit *visit = &visits[vci];
    bool is_used = opal_is_used_by_another(vci);
    int work = 0;
    if (opal_vci_try(vci)) {
        OPAL_PUBLISH(opal_vcis[vci].last_user, 0);
        work = opal_progress_on(vci);
        opal_vci_release(vci);
    } else {
        is_used = true;
    }
    if (work)
        visit->idle_visits = 0;
    else if (visit->idle_visits < MOST_POLLS_PER_VISIT * IDLE_VISITS_PER_EXTRA_POLL)
        visit->idle_visits++;
    /* With more ranks than cores, polls are far apart in time. */
    visit->polls_until_due = opal_job.oversubscribed ? 0
                             : is_used               ? POLLS_PER_VISIT_IF_USED
                                                     : visit->idle_visits / IDLE_VISITS_PER_EXTRA_POLL;
    return is_used ? 0 : work;
}

static OPAL_NOINLINE int progress_with_threads(void)
{
    int work = 0;
    OPAL_FOR_EACH_VCI (vci, OPAL_OBSERVE(opal_open_vcis)) {
        if (opal_holds(opal_vci_lock(vci)))
            work += opal_progress_on(vci);
        else if (!visits[vci].polls_until_due--)
            work += pay_visit(vci);
    }
    opal_thread.fired = 0;
    return work;
}

int opal_progress(void)
{
    opal_chores_run_if_due();
    bool is_alone = !opal_thread.number && OPAL_OBSERVE(opal_open_vcis) == 1 && opal_holds(opal_vci_lock(0));
    return OPAL_LIKELY(is_alone) ? drive(0, true) : progress_with_threads();
}

int opal_progress_everywhere(void)
{
    memset(visits, 0, sizeof visits);
    return opal_progress();
}

bool opal_progress_in_helper(int vci)
{
    if (!drive(vci, false))
        return may_sleep(vci, false);
    opal_status_query_note_activity();
    opal_announce_changes();
    return false;
}
