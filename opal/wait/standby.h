/* Waiters that hold no lock, and how just the right one of them is woken. This is private to opal/wait.
 *
 * A waiter that steps aside for another thread, or sleeps, stands by: it lists itself with its VCIs, lets go
 * of them and waits on a word of its own. Whoever changes a VCI tests the conditions of its waiters, and
 * wakes those whose wait is over.
 *
 * Other processes know only the rank's doorbell. Of the threads that have come to sleep, the one that came
 * first is the watcher: it sleeps on the doorbell, polls for all of them and tests their conditions. When its
 * wait ends, the next takes over. */
#pragma once

#include "opal/wait/wait.h"

struct opal_waiter {
    opal_condition *is_over;
    opal_explainer *explain; /* optional */
    const void *subject;
    uint64_t deadline_ns; /* if set, no sleep lasts past it */
    bool ends_by_event;

    bool armed, slept;
    bool spun_out; /* sleeps again at once after a wake-up that brought no work */
    bool watches;  /* will sleep on the doorbell */
    uint8_t steps_aside;
    uint32_t idle_polls;
    uint32_t rings_seen;
    uint32_t question;   /* the status query as of when the bell was armed */
    opal_locks unarmed;  /* VCIs that other threads are using */
    uint32_t recheck_ns; /* how long it leaves those to them */
    uint64_t idle_since_ns;
};

struct opal_standby {
    const struct opal_waiter *waiter;
    opal_locks locks, listed_with;
    uint32_t interest; /* its listener's bit, or OPAL_ANY_CHANGE */
    struct opal_sleeper *sleeper;
    struct opal_standby *next[OPAL_VCIS];
};

/* Lets go of the locks, unless the wait is over, for which it returns false. */
bool opal_standby_begin(struct opal_standby *standby, const struct opal_waiter *waiter);
/* With the locks again. */
void opal_standby_end(struct opal_standby *standby);

/* Whether other threads can tell when the wait is over. If not, it has to look for itself, as the watcher
 * does. */
bool opal_others_can_test(const struct opal_waiter *waiter, opal_locks locks);

/* About this thread. A wake-up is remembered until it is forgotten, before the next look at the condition. */
bool opal_is_woken(void);
void opal_forget_wake_up(void);
void opal_sleep_until_woken(uint64_t deadline_ns);
void opal_sleep_on_doorbell(uint32_t rings_seen, uint64_t deadline_ns);

/* Joins the sleepers if need be, and returns whether this thread is the watcher. */
bool opal_sleepers_join(void);
bool opal_is_among_sleepers(void);
void opal_sleepers_leave(void);
void opal_sleepers_wake_all(void);

/* For a VCI that we hold: wakes those of its waiters whose wait is over. */
void opal_test_waiters(int vci);

OPAL_INLINE void opal_test_waiters_if_any(int vci)
{
    if (OPAL_UNLIKELY(opal_may_end_a_wait(&opal_vcis[vci])))
        opal_test_waiters(vci);
}
