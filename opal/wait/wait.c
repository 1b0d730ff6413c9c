#include "opal/wait/wait.h"

#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/standby.h"
#include "opal/wait/status_query.h"
#include "opal/wait/yield.h"

#include <sched.h>

void (*opal_wait_observer)(void);

static OPAL_THREAD_LOCAL struct {
    int waits, waits_vci; /* this thread's part of `attending`, and where that is counted */
    unsigned waits_without_spinning, idle_tests;
} own;

/* Only holders of the VCI's lock write the hint, and nothing is ordered by it. */
OPAL_INLINE void count_attending(int change)
{
    if (!own.waits)
        own.waits_vci = __builtin_ctz(opal_thread.held);
    _Atomic int *attending = &opal_job.proc->vcis[own.waits_vci].attending;
    atomic_store_explicit(attending, atomic_load_explicit(attending, memory_order_relaxed) + change,
                          memory_order_relaxed);
    own.waits += change;
}

void opal_count_attending(int change)
{
    count_attending(change);
}

struct opal_absence opal_step_out(void)
{
    struct opal_absence absence = {opal_thread.held, own.waits, own.waits_vci};
    if (absence.waits) {
        opal_count_attending(-absence.waits);
        opal_sleepers_leave();
    }
    opal_leave_in_general();
    return absence;
}

void opal_step_in(struct opal_absence absence)
{
    opal_locks_acquire(absence.held);
    if (!absence.waits)
        return;
    own.waits = absence.waits;
    own.waits_vci = absence.waits_vci;
    atomic_fetch_add(&opal_job.proc->vcis[own.waits_vci].attending, absence.waits);
}

/* For a caller that cannot sleep. */
static void offer_core(void)
{
    uint64_t now = opal_now_ns();
    if (opal_yields_are_quick(now) || opal_job.oversubscribed || opal_locks_are_wanted())
        opal_yield(now);
}

static void answer_if_live(const struct opal_waiter *waiter)
{
    uint32_t question = atomic_load(&opal_job.proc_table->question);
    if (OPAL_UNLIKELY(question & OPAL_QUESTION_LIVE))
        opal_status_query_answer(question, waiter, false);
}

void opal_progress_politely(void)
{
    if (opal_progress()) {
        own.idle_tests = 0;
    } else if (opal_job.oversubscribed || ++own.idle_tests % OPAL_WAIT_SPIN_POLLS == 0) {
        answer_if_live(NULL);
        offer_core();
    }
}

static opal_locks vcis_used_by_others(void)
{
    opal_locks used = 0;
    OPAL_FOR_EACH_VCI (vci, opal_thread.number ? OPAL_OBSERVE(opal_open_vcis) : 0) {
        bool is_held = !opal_holds(opal_vci_lock(vci)) && atomic_load(&opal_vcis[vci].mutex.state);
        if (is_held || opal_is_used_by_another(vci))
            used |= opal_vci_lock(vci);
        atomic_store(&opal_vcis[vci].last_user, 0);
    }
    return used;
}

/* The first half of falling asleep. The caller then looks at its condition and polls once more. */
static void arm(struct opal_waiter *waiter)
{
    struct opal_bell *doorbell = &opal_job.proc->doorbell;
    opal_forget_wake_up();
    bool is_watcher = opal_sleepers_join();
    waiter->watches = is_watcher || !opal_others_can_test(waiter, opal_thread.held);
    waiter->rings_seen = opal_bell_rings(doorbell);
    waiter->unarmed = waiter->watches ? vcis_used_by_others() : 0;
    OPAL_FOR_EACH_VCI (vci, opal_held_vcis())
        atomic_store(&opal_vcis[vci].last_user, 0);
    opal_bell_arm_for(doorbell, waiter->watches ? ~waiter->unarmed : opal_held_vcis());
    uint32_t question = atomic_load(&opal_job.proc_table->question);
    if (is_watcher && question != waiter->question)
        opal_sleepers_wake_all();
    waiter->question = question;
    waiter->armed = waiter->spun_out = true;
}

/* Polls the VCIs of the other sleepers too, if the waiter watches. Returns whether nothing is on its way. */
static bool all_is_quiet(struct opal_waiter *waiter)
{
    bool quiet = true;
    OPAL_FOR_EACH_VCI (vci, waiter->watches ? OPAL_OBSERVE(opal_open_vcis) : opal_held_vcis()) {
        bool is_ours = opal_holds(opal_vci_lock(vci));
        if (!is_ours && !opal_vci_try(vci)) {
            waiter->unarmed |= opal_vci_lock(vci);
            continue;
        }
        bool has_worked = !is_ours && opal_progress_on(vci);
        if (has_worked)
            waiter->slept = false;
        if (!(waiter->unarmed & opal_vci_lock(vci)))
            quiet &= !has_worked && opal_may_sleep_on(vci);
        if (!is_ours)
            opal_vci_release(vci);
    }
    return quiet;
}

static uint64_t sooner(uint64_t deadline_ns, uint64_t other_ns)
{
    return deadline_ns && other_ns ? OPAL_MIN(deadline_ns, other_ns) : deadline_ns | other_ns;
}

static void fall_asleep(struct opal_waiter *waiter)
{
    if (!waiter->slept)
        opal_status_query_note_activity();
    waiter->slept = true;
    if (waiter->question && !waiter->unarmed)
        opal_status_query_answer(waiter->question, waiter, true);
    uint64_t began_ns = opal_now_ns();
    uint64_t deadline_ns = sooner(waiter->deadline_ns, waiter->watches ? opal_status_query_watch() : 0);
    waiter->recheck_ns = waiter->unarmed
                             ? OPAL_MIN(OPAL_MAX(2 * waiter->recheck_ns, OPAL_WATCHER_FIRST_RECHECK_NS),
                                        OPAL_WATCHER_LONGEST_RECHECK_NS)
                             : 0;
    if (waiter->unarmed)
        deadline_ns = sooner(deadline_ns, began_ns + waiter->recheck_ns);

    struct opal_standby standby;
    if (!opal_is_among_sleepers() || !opal_standby_begin(&standby, waiter))
        return;
    if (waiter->watches)
        opal_sleep_on_doorbell(waiter->rings_seen, deadline_ns);
    else
        opal_sleep_until_woken(deadline_ns);
    opal_locks_acquire(standby.locks);
    opal_standby_end(&standby);

    if (!opal_yields_are_quick(began_ns) && !waiter->unarmed &&
        began_ns - waiter->idle_since_ns >= OPAL_WAIT_AWAKE_WITHOUT_YIELDS_NS &&
        opal_now_ns() - began_ns < OPAL_WAIT_PROMPT_WAKE_NS)
        own.waits_without_spinning = OPAL_WAITS_WITHOUT_SPINNING;
}

static bool may_stay_awake(struct opal_waiter *waiter, uint64_t now)
{
    if (!waiter->idle_since_ns)
        waiter->idle_since_ns = now;
    return opal_yields_are_quick(now) && now - waiter->idle_since_ns < OPAL_WAIT_AWAKE_NS &&
           !waiter->spun_out;
}

/* Another thread wants one of our locks, and polls for us while it has it. */
static OPAL_NOINLINE void step_aside(struct opal_waiter *waiter)
{
    struct opal_standby standby;
    waiter->armed = false;
    opal_forget_wake_up();
    if (!opal_standby_begin(&standby, waiter))
        return;
    int pauses = OPAL_STEP_ASIDE_PAUSES << waiter->steps_aside;
    waiter->steps_aside += waiter->steps_aside < OPAL_STEP_ASIDE_DOUBLINGS;
    for (;;) {
        for (int paused = 0; paused < pauses && !opal_is_woken(); paused++)
            opal_cpu_relax();
        if (opal_locks_try(standby.locks))
            break;
        uint64_t now = opal_now_ns();
        bool is_due = opal_is_woken();
        if (!is_due && !may_stay_awake(waiter, now))
            waiter->spun_out = true;
        else if (!is_due)
            opal_yield(now);
        if (is_due || waiter->spun_out || !standby.listed_with) {
            opal_locks_acquire(standby.locks);
            break;
        }
    }
    opal_standby_end(&standby);
}

static OPAL_NOINLINE void rest(struct opal_waiter *waiter)
{
    answer_if_live(waiter);
    int cpu = sched_getcpu();
    if (OPAL_OBSERVE(opal_job.proc->waiting_cpu) != cpu)
        OPAL_PUBLISH(opal_job.proc->waiting_cpu, cpu);
    if (waiter->armed) {
        waiter->armed = false;
        if (all_is_quiet(waiter))
            fall_asleep(waiter);
        else
            offer_core();
        return;
    }
    uint64_t now = opal_now_ns();
    if (may_stay_awake(waiter, now)) {
        opal_yield(now);
        return;
    }
    if (own.waits_without_spinning)
        own.waits_without_spinning--;
    else if (now - waiter->idle_since_ns < OPAL_WAIT_AWAKE_WITHOUT_YIELDS_NS && !waiter->spun_out &&
             !opal_job.oversubscribed)
        return;
    arm(waiter);
}

void opal_wait_begin(void)
{
    OPAL_ASSERT(opal_held_vcis() && !opal_thread.is_helper);
    count_attending(1);
    if (opal_thread.number)
        opal_announce_changes();
    if (OPAL_UNLIKELY(opal_wait_observer))
        opal_wait_observer();
}

/* Work on a VCI that another thread is using was most likely that thread's, and is no reason to stay awake.
 */
static bool shares_its_vci(void)
{
    return opal_thread.number && opal_is_used_by_another(__builtin_ctz(opal_thread.held));
}

static void step(struct opal_waiter *waiter)
{
    bool has_worked = opal_progress();
    if (has_worked) {
        waiter->armed = waiter->slept = false;
        if (!shares_its_vci()) {
            waiter->idle_polls = 0;
            waiter->idle_since_ns = 0;
            waiter->spun_out = false;
        }
    }
    if (opal_locks_are_real && (has_worked || !waiter->spun_out) && opal_locks_are_wanted()) {
        step_aside(waiter);
        return;
    }
    if (has_worked)
        return;
    uint32_t polls = ++waiter->idle_polls;
    if (opal_job.oversubscribed || waiter->spun_out ||
        (polls >= OPAL_WAIT_SPIN_POLLS && polls % OPAL_WAIT_POLLS_PER_YIELD == 0))
        rest(waiter);
    else if (polls >= OPAL_WAIT_TIGHT_POLLS)
        opal_cpu_relax();
}

void opal_wait_end(void)
{
    count_attending(-1);
}

bool opal_wait_spin(unsigned *idle_polls)
{
    if (OPAL_UNLIKELY(*idle_polls == OPAL_WAIT_TIGHT_POLLS || opal_job.oversubscribed ||
                      (opal_locks_are_real && opal_locks_are_wanted())))
        return false;
    *idle_polls = opal_progress() ? 0 : *idle_polls + 1;
    return true;
}

void opal_wait_resting(opal_condition *is_over, opal_explainer *explain, const void *subject, bool by_event)
{
    struct opal_waiter waiter = {is_over, explain, subject, .ends_by_event = by_event,
                                 .idle_polls = OPAL_WAIT_TIGHT_POLLS};
    do
        step(&waiter);
    while (!is_over(subject));
    opal_sleepers_leave();
}

bool opal_wait_before(uint64_t deadline_ns, opal_condition *is_over, opal_explainer *explain,
                      const void *subject)
{
    if (is_over(subject))
        return true;
    struct opal_waiter waiter = {is_over, explain, subject, .deadline_ns = deadline_ns};
    bool over;
    opal_wait_begin();
    do
        step(&waiter);
    while (!(over = is_over(subject)) && opal_now_ns() < deadline_ns);
    opal_sleepers_leave();
    opal_wait_end();
    return over;
}
