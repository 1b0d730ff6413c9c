#include "opal/wait/standby.h"

#include "opal/pm/pm.h"

#include <sys/queue.h>

enum { AWAKE, WOKEN, ASLEEP, ASLEEP_ON_DOORBELL };

/* Others use it only while they hold one of the thread's locks or `sleepers_mutex`, so it outlives them. */
struct opal_sleeper {
    _Atomic uint32_t state;
    bool has_joined;
    TAILQ_ENTRY(opal_sleeper) link;
};
static OPAL_THREAD_LOCAL struct opal_sleeper self;

static struct opal_mutex sleepers_mutex;
static TAILQ_HEAD(, opal_sleeper) sleepers = TAILQ_HEAD_INITIALIZER(sleepers);

static void wake(struct opal_sleeper *sleeper)
{
    uint32_t state = atomic_exchange(&sleeper->state, WOKEN);
    if (state == ASLEEP)
        opal_futex_wake_one(&sleeper->state);
    else if (state == ASLEEP_ON_DOORBELL)
        opal_bell_ring(&opal_job.proc->doorbell);
}

bool opal_is_woken(void)
{
    return atomic_load(&self.state) == WOKEN;
}

void opal_forget_wake_up(void)
{
    atomic_store(&self.state, AWAKE);
}

void opal_sleep_until_woken(uint64_t deadline_ns)
{
    if (atomic_compare_exchange_strong(&self.state, &(uint32_t){AWAKE}, ASLEEP))
        opal_futex_sleep(&self.state, ASLEEP, deadline_ns);
    opal_forget_wake_up();
}

void opal_sleep_on_doorbell(uint32_t rings_seen, uint64_t deadline_ns)
{
    if (atomic_compare_exchange_strong(&self.state, &(uint32_t){AWAKE}, ASLEEP_ON_DOORBELL))
        opal_bell_sleep(&opal_job.proc->doorbell, rings_seen, deadline_ns);
    opal_forget_wake_up();
}

bool opal_sleepers_join(void)
{
    opal_mutex_lock(&sleepers_mutex);
    if (!self.has_joined)
        TAILQ_INSERT_TAIL(&sleepers, &self, link);
    self.has_joined = true;
    bool is_watcher = TAILQ_FIRST(&sleepers) == &self;
    opal_mutex_unlock(&sleepers_mutex);
    return is_watcher;
}

bool opal_is_among_sleepers(void)
{
    return self.has_joined;
}

void opal_sleepers_leave(void)
{
    if (!self.has_joined)
        return;
    self.has_joined = false;
    opal_mutex_lock(&sleepers_mutex);
    if (TAILQ_FIRST(&sleepers) == &self && TAILQ_NEXT(&self, link))
        wake(TAILQ_NEXT(&self, link));
    TAILQ_REMOVE(&sleepers, &self, link);
    opal_mutex_unlock(&sleepers_mutex);
}

void opal_sleepers_wake_all(void)
{
    opal_mutex_lock(&sleepers_mutex);
    for (struct opal_sleeper *sleeper = TAILQ_FIRST(&sleepers); sleeper; sleeper = TAILQ_NEXT(sleeper, link))
        if (sleeper != &self)
            wake(sleeper);
    opal_mutex_unlock(&sleepers_mutex);
}

static bool is_one_vci(opal_locks locks)
{
    return !(locks & (locks - 1));
}

bool opal_others_can_test(const struct opal_waiter *waiter, opal_locks locks)
{
    return waiter->ends_by_event || is_one_vci(locks);
}

static bool is_over(const struct opal_standby *standby)
{
    opal_thread.listener = standby->interest & ~OPAL_ANY_CHANGE;
    bool over = standby->waiter->is_over(standby->waiter->subject);
    opal_thread.listener = 0;
    return over;
}

/* Beyond 30 at a time, waiters share the last bit, and are tested when one another's events fire. */
#define SHARED_LISTENER (1U << 30)
static _Atomic uint32_t listeners_taken;

static uint32_t take_listener(void)
{
    uint32_t taken = atomic_load(&listeners_taken), bit;
    do
        bit = ~taken & (taken + 1);
    while (bit < SHARED_LISTENER && !atomic_compare_exchange_weak(&listeners_taken, &taken, taken | bit));
    return bit;
}

static void give_back_listener(const struct opal_standby *standby)
{
    if (standby->interest < SHARED_LISTENER)
        atomic_fetch_and(&listeners_taken, ~standby->interest);
}

bool opal_standby_begin(struct opal_standby *standby, const struct opal_waiter *waiter)
{
    standby->waiter = waiter;
    standby->locks = opal_thread.held;
    standby->listed_with = opal_others_can_test(waiter, standby->locks) ? opal_held_vcis() : 0;
    standby->interest = waiter->ends_by_event ? take_listener() : OPAL_ANY_CHANGE;
    standby->sleeper = &self;
    if (is_over(standby)) {
        give_back_listener(standby);
        return false;
    }
    OPAL_FOR_EACH_VCI (vci, standby->listed_with) {
        standby->next[vci] = opal_vcis[vci].waiters;
        opal_vcis[vci].waiters = standby;
        opal_vcis[vci].awaited |= standby->interest;
    }
    opal_locks_release();
    return true;
}

void opal_standby_end(struct opal_standby *standby)
{
    give_back_listener(standby);
    OPAL_FOR_EACH_VCI (vci, standby->listed_with) {
        uint32_t awaited = 0;
        for (struct opal_standby **link = &opal_vcis[vci].waiters, *other; (other = *link);) {
            if (other == standby) {
                *link = other->next[vci];
                continue;
            }
            awaited |= other->interest;
            link = &other->next[vci];
        }
        opal_vcis[vci].awaited = awaited;
    }
}

/* We may lack some locks of a waiter that has several, so that one is woken to look for itself. */
void opal_test_waiters(int vci)
{
    uint32_t changes = opal_thread.fired | OPAL_ANY_CHANGE;
    for (struct opal_standby *standby = opal_vcis[vci].waiters; standby; standby = standby->next[vci]) {
        if (!(standby->interest & changes) || atomic_load(&standby->sleeper->state) == WOKEN ||
            (is_one_vci(standby->locks) && !is_over(standby)))
            continue;
        /* It will use the VCI now, so the watcher need not. */
        OPAL_PUBLISH(opal_vcis[vci].last_user, UINT32_MAX);
        wake(standby->sleeper);
    }
}

/* The watcher may have to go on with what we began, such as a long send, so it hears of any VCI for which it
 * has armed the doorbell. It arms under the VCI's lock, or looks there afterwards, so no fence is needed. */
void opal_announce_changes(void)
{
    OPAL_FOR_EACH_VCI (vci, opal_held_vcis())
        opal_test_waiters_if_any(vci);
    opal_thread.fired = 0;
    opal_bell_ring_for(&opal_job.proc->doorbell, opal_held_vcis());
}
