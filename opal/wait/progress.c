#include "opal/wait/progress.h"

#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/chore.h"
#include "opal/wait/standby.h"
#include "opal/wait/status_query.h"

static OPAL_THREAD_LOCAL struct {
    int polls_until_round; /* 0 while some are warm */
    opal_locks warm;
    uint16_t idle_polls, rounds;
} visits;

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

OPAL_INLINE int progress_on(int vci)
{
    int work = 0;
    for (struct opal_poller *poller = opal_vcis[vci].pollers; poller; poller = poller->next[vci])
        work += poller->poll(vci);
    /* With no work done, another process may still have ended a wait, by a store alone. */
    if (!work)
        opal_test_waiters_if_any(vci);
    else if (OPAL_UNLIKELY(opal_has_news_for_others(&opal_vcis[vci], opal_vci_lock(vci))))
        opal_announce_changes();
    return work;
}

int opal_progress_on(int vci)
{
    return progress_on(vci);
}

/* Returns the work done, unless that was in another thread's place. */
static int visit(int vci)
{
    bool is_used = opal_is_used_by_another(vci);
    if (!opal_vci_try(vci))
        return 0;
    OPAL_PUBLISH(opal_vcis[vci].last_user, 0);
    int work = opal_progress_on(vci);
    opal_vci_release(vci);
    return is_used ? 0 : work;
}

static OPAL_NOINLINE opal_locks due_for_a_visit(void)
{
    if (visits.warm && ++visits.idle_polls == OPAL_POLLS_UNTIL_VCI_IS_COLD)
        visits.warm = 0;
    /* With more ranks than cores, polls are far apart in time. */
    bool is_hurried = visits.warm || opal_job.oversubscribed;
    visits.polls_until_round = is_hurried ? 0 : OPAL_POLLS_PER_ROUND;
    if (visits.warm && visits.idle_polls % OPAL_POLLS_PER_ROUND)
        return visits.warm;
    opal_chores_run_if_due();
    opal_locks due = OPAL_OBSERVE(opal_open_vcis) & ~opal_thread.held;
    if (++visits.rounds % OPAL_ROUNDS_PER_VISIT_IF_USED)
        OPAL_FOR_EACH_VCI (vci, due)
            if (opal_is_used_by_another(vci) || atomic_load(&opal_vcis[vci].mutex.state))
                due &= ~opal_vci_lock(vci);
    return due;
}

static OPAL_NOINLINE int progress_on_several(opal_locks visited)
{
    int work = 0;
    OPAL_FOR_EACH_VCI (vci, opal_held_vcis())
        work += opal_progress_on(vci);
    OPAL_FOR_EACH_VCI (vci, visited & ~opal_thread.held) {
        int found = visit(vci);
        if (found) {
            visits.warm |= opal_vci_lock(vci);
            visits.polls_until_round = 0;
            visits.idle_polls %= OPAL_POLLS_PER_ROUND;
        }
        work += found;
    }
    return work;
}

int opal_progress(void)
{
    opal_locks held = opal_held_vcis();
    OPAL_ASSERT(held);
    if (OPAL_UNLIKELY(--visits.polls_until_round < 0))
        return progress_on_several(due_for_a_visit());
    return OPAL_LIKELY(!(held & (held - 1))) ? progress_on(__builtin_ctz(held)) : progress_on_several(0);
}

int opal_progress_everywhere(void)
{
    return progress_on_several(OPAL_OBSERVE(opal_open_vcis));
}

bool opal_progress_in_helper(int vci)
{
    bool has_worked = false;
    for (struct opal_poller *poller = opal_vcis[vci].pollers; poller; poller = poller->next[vci]) {
        if (poller->runs_user_code || !poller->poll(vci))
            continue;
        has_worked = true;
        if (!poller->counts_its_traffic)
            opal_status_query_note_activity();
    }
    if (!has_worked)
        return may_sleep(vci, false);
    opal_announce_changes();
    return false;
}
