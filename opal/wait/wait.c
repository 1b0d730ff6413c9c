#include "opal/wait/wait.h"

#include "opal/pm/pm.h"
#include "opal/wait/guard.h"
#include "opal/wait/status_query.h"

#include <sched.h>

/* A wait spins, then offers its core between polls, and sleeps once it has been idle this long. */
#define SPIN_POLLS 256
#define POLLS_PER_YIELD 32
#define AWAKE_NS 1000000

/* A process that only computes keeps an offered core for its whole time slice, while a sleeper gets it back
 * as soon as it is woken. So after slow yields, waits go without them for a time, and sleep sooner. */
#define SLOW_YIELD_NS 700000
#define SLOW_YIELDS_OF_16 3
#define YIELD_NS_PER_RANK 20000
#define FIRST_WARY_NS 10000000
#define LONGEST_WARY_NS 1000000000
#define WARY_AWAKE_NS 100000

/* If a wait ends as soon as it sleeps, it has kept its peer off the core; this many then sleep without
 * spinning. */
#define HASTY_WAITS 200
#define PROMPT_WAKE_NS 200000

static uint64_t wary_until_ns, wary_ns;
static unsigned hasty_waits;
static OPAL_THREAD_LOCAL int own_waits; /* this thread's part of `attending` */

bool opal_helper_is_polling;
void (*opal_wait_observer)(void);
static struct opal_poller *pollers;

void opal_poller_add(struct opal_poller *poller)
{
    struct opal_poller **link = &pollers;
    while (*link)
        link = &(*link)->next;
    poller->next = NULL;
    *link = poller;
}

void opal_poller_remove(struct opal_poller *poller)
{
    for (struct opal_poller **link = &pollers; *link; link = &(*link)->next)
        if (*link == poller) {
            *link = poller->next;
            return;
        }
}

OPAL_INLINE int drive(bool user_code_allowed)
{
    int work = 0;
    for (struct opal_poller *poller = pollers; poller; poller = poller->next)
        if (user_code_allowed || !poller->runs_user_code)
            work += poller->poll();
    /* What we did may be what another of our threads sleeps for. */
    if (work && opal_guard_enabled)
        opal_bell_ring(&opal_job.proc->doorbell);
    return work;
}

int opal_progress(void)
{
    return drive(true);
}

static bool may_sleep(bool user_code_allowed)
{
    bool quiet = true;
    for (struct opal_poller *poller = pollers; poller; poller = poller->next)
        if (poller->may_sleep && (user_code_allowed || !poller->runs_user_code))
            quiet &= poller->may_sleep();
    return quiet;
}

bool opal_progress_in_helper(void)
{
    opal_helper_is_polling = true;
    int work = drive(false);
    if (work)
        opal_status_query_note_activity();
    bool quiet = !work && may_sleep(false);
    opal_helper_is_polling = false;
    return quiet;
}

static void note_yield(uint64_t began_ns)
{
    uint64_t now = opal_now_ns();
    static uint16_t slow_ones; /* a bit for each of the latest yields */
    slow_ones =
        slow_ones << 1 | (now - began_ns > SLOW_YIELD_NS + (uint64_t)opal_job.local_size * YIELD_NS_PER_RANK);
    if (!(slow_ones & 1) || __builtin_popcount(slow_ones) < SLOW_YIELDS_OF_16)
        return;
    bool again = began_ns < wary_until_ns + 4 * wary_ns;
    wary_ns = again ? OPAL_MIN(4 * wary_ns, LONGEST_WARY_NS) : FIRST_WARY_NS;
    wary_until_ns = now + wary_ns;
}

static void yield_core(uint64_t now)
{
    bool guarded = opal_guard_enabled;
    if (guarded)
        opal_guard_unlock();
    sched_yield();
    if (guarded)
        opal_guard_lock();
    note_yield(now);
}

/* For a caller that cannot sleep. */
static void offer_core(void)
{
    uint64_t now = opal_now_ns();
    if (now >= wary_until_ns || opal_job.oversubscribed || atomic_load(&opal_guard_contenders))
        yield_core(now);
}

static void answer_if_live(const struct opal_waiter *waiter)
{
    uint32_t question = atomic_load(&opal_job.proc_table->question);
    if (OPAL_UNLIKELY(question & OPAL_QUESTION_LIVE))
        opal_status_query_answer(question, waiter, false);
}

void opal_progress_politely(void)
{
    static unsigned idle_polls;
    if (opal_progress()) {
        idle_polls = 0;
    } else if (opal_job.oversubscribed || ++idle_polls % SPIN_POLLS == 0) {
        answer_if_live(NULL);
        offer_core();
    }
}

static void sleep_on_doorbell(struct opal_waiter *waiter)
{
    if (!waiter->slept)
        opal_status_query_note_activity();
    waiter->slept = true;
    if (waiter->question)
        opal_status_query_answer(waiter->question, waiter, true);
    uint64_t deadline_ns = waiter->deadline_ns ?: opal_status_query_watch();
    uint64_t began_ns = opal_now_ns();
    bool guarded = opal_guard_enabled;
    if (guarded)
        opal_guard_unlock();
    opal_bell_sleep(&opal_job.proc->doorbell, waiter->rings_seen, deadline_ns);
    if (guarded)
        opal_guard_lock();
    if (began_ns < wary_until_ns && began_ns - waiter->idle_since_ns >= WARY_AWAKE_NS &&
        opal_now_ns() - began_ns < PROMPT_WAKE_NS)
        hasty_waits = HASTY_WAITS;
}

static OPAL_NOINLINE void rest(struct opal_waiter *waiter)
{
    answer_if_live(waiter);
    if (waiter->armed) {
        waiter->armed = false;
        if (may_sleep(true))
            sleep_on_doorbell(waiter);
        else
            offer_core();
        return;
    }
    uint64_t now = opal_now_ns();
    if (!waiter->idle_since_ns)
        waiter->idle_since_ns = now;
    uint64_t idle_ns = now - waiter->idle_since_ns;
    if (now >= wary_until_ns && idle_ns < AWAKE_NS && !waiter->drowsy) {
        yield_core(now);
        return;
    }
    if (hasty_waits)
        hasty_waits--;
    else if (idle_ns < WARY_AWAKE_NS && !waiter->drowsy && !opal_job.oversubscribed &&
             !atomic_load(&opal_guard_contenders))
        return;
    waiter->rings_seen = opal_bell_arm(&opal_job.proc->doorbell);
    waiter->question = atomic_load(&opal_job.proc_table->question);
    waiter->armed = true;
    waiter->drowsy = true;
}

/* Only guard holders write the hint, and nothing is ordered by it. */
void opal_count_attending(int change)
{
    _Atomic int *attending = &opal_job.proc->attending;
    atomic_store_explicit(attending, atomic_load_explicit(attending, memory_order_relaxed) + change,
                          memory_order_relaxed);
    own_waits += change;
}

struct opal_absence opal_step_out(void)
{
    struct opal_absence absence = {opal_guard_depth, own_waits};
    if (absence.waits)
        opal_count_attending(-absence.waits);
    opal_guard_depth = 1;
    opal_guard_leave();
    return absence;
}

void opal_step_in(struct opal_absence absence)
{
    opal_guard_enter();
    opal_guard_depth = absence.guard_depth;
    if (absence.waits)
        opal_count_attending(absence.waits);
}

void opal_wait_step(struct opal_waiter *waiter)
{
    if (!waiter->started) {
        waiter->started = true;
        opal_count_attending(1);
        if (OPAL_UNLIKELY(opal_wait_observer))
            opal_wait_observer();
    }
    if (drive(true)) {
        waiter->idle_polls = 0;
        waiter->idle_since_ns = 0;
        waiter->armed = waiter->slept = waiter->drowsy = false;
        if (OPAL_UNLIKELY(atomic_load(&opal_guard_contenders)))
            offer_core();
        return;
    }
    uint32_t polls = ++waiter->idle_polls;
    if (opal_job.oversubscribed || waiter->drowsy || atomic_load(&opal_guard_contenders) ||
        (polls >= SPIN_POLLS && polls % POLLS_PER_YIELD == 0))
        rest(waiter);
    else if (polls >= SPIN_POLLS / 4)
        opal_cpu_relax();
}

void opal_wait_end(struct opal_waiter *waiter)
{
    waiter->started = false;
    opal_count_attending(-1);
}
