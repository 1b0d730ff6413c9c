/* Virtual communication interfaces (VCIs), and the locks that a call holds.
 *
 * Every communicator and window belongs to one VCI, which has the same number on all of its ranks. A VCI owns
 * a lock, its pollers, its endpoints and its matching queues, so threads on different VCIs share nothing.
 *
 * A call that communicates holds the lock of its VCI. One that works on datatypes, groups, attributes and the
 * like holds the objects' lock. One that makes, frees or reconfigures something that communicates holds them
 * all, so what only such calls write may be read under any one lock. Waits, the program's callbacks and
 * system calls on files let go of everything, so state may change across those, and nowhere else.
 *
 * The lock order is: the VCIs by rising number, the objects' lock, and then leaf mutexes (mutex.h). */
#pragma once

#include "opal/base/assert.h"
#include "opal/pm/pm.h"
#include "opal/wait/bias.h"

/* A set of locks. */
typedef uint32_t opal_locks;
#define OPAL_VCI_LOCKS ((1U << OPAL_VCIS) - 1)
#define OPAL_OBJECTS_LOCK (1U << OPAL_VCIS)
#define OPAL_ALL_LOCKS (OPAL_VCI_LOCKS | OPAL_OBJECTS_LOCK)

OPAL_INLINE opal_locks opal_vci_lock(int vci)
{
    return 1U << vci;
}

#define OPAL_FOR_EACH_VCI(vci, locks)                                                                        \
    for (int left_ = (int)((locks)&OPAL_VCI_LOCKS), vci; left_ && ((vci) = __builtin_ctz(left_), true);      \
         left_ &= left_ - 1)

/* In place of a listener's bit: the waiter is tested after every change. */
#define OPAL_ANY_CHANGE (1U << 31)

struct opal_vci {
    _Alignas(128) struct opal_mutex mutex;
    _Atomic uint32_t last_user; /* a hint: the `number` of a thread that has lately made a call here, or 0 */
    uint32_t awaited;           /* the union of the waiters' `interest` */
    struct opal_standby *waiters;
    struct opal_poller *pollers;
    _Atomic uint64_t network_sent, network_received; /* messages of transports that keep some out of sight */
};
/* The last one serves only as the objects' lock. */
extern OPAL_HIDDEN struct opal_vci opal_vcis[OPAL_VCIS + 1];

/* The locks of the VCIs that are open. VCI 0 always is. */
extern OPAL_HIDDEN _Atomic opal_locks opal_open_vcis;
/* Whether more than one of the program's own threads may come in. */
extern OPAL_HIDDEN bool opal_is_multithreaded;

struct opal_thread {
    opal_locks held; /* all of them, while locks are not real */
    uint32_t number; /* from 1 among the program's threads, if several may come in; else 0 */
    uint32_t fired;  /* see opal_event in wait.h, for this and the next */
    uint32_t listener;
    bool is_helper;
    bool has_bias; /* as far as it knows; if it holds VCI 0 meanwhile, that is by the bias (bias.h) */
    bool may_enter_quickly; /* it has its number, and nothing needs to hear of its locks */
    struct opal_vci *entered_quickly;
};
extern OPAL_HIDDEN OPAL_THREAD_LOCAL struct opal_thread opal_thread;

OPAL_INLINE bool opal_holds(opal_locks locks)
{
    return (opal_thread.held & locks) == locks;
}

OPAL_INLINE opal_locks opal_held_vcis(void)
{
    return opal_thread.held & OPAL_OBSERVE(opal_open_vcis);
}

/* Before a second thread exists, and with no leaf mutex held. `multithreaded` is for the program's threads.
 */
void opal_make_locks_real(bool multithreaded);
/* With every lock. */
void opal_vci_open(int vci);

/* If set before there are threads, every call holds every lock. */
extern OPAL_HIDDEN bool opal_calls_hold_all_locks;

void opal_enter_in_general(opal_locks locks);
/* This one also serves for a call that has let go of or gained locks meanwhile. */
void opal_leave_in_general(void);

OPAL_INLINE bool opal_enter_by_bias(void)
{
    if (!opal_thread.has_bias)
        return false;
    if (OPAL_UNLIKELY(!opal_bias_enter()))
        return opal_thread.has_bias = false;
    opal_thread.held = opal_vci_lock(0);
    return true;
}

OPAL_INLINE void opal_enter_one_vci(int index)
{
    struct opal_vci *vci = &opal_vcis[index];
    if (OPAL_UNLIKELY(!opal_thread.may_enter_quickly) || OPAL_UNLIKELY(!opal_mutex_try(&vci->mutex))) {
        opal_enter_in_general(opal_vci_lock(index));
        return;
    }
    opal_thread.held = opal_vci_lock(index);
    opal_thread.entered_quickly = vci;
    OPAL_PUBLISH(vci->last_user, opal_thread.number);
}

OPAL_INLINE void opal_enter_some(opal_locks locks)
{
    if (locks == opal_vci_lock(0) && opal_enter_by_bias())
        return;
    if (locks & OPAL_VCI_LOCKS && !(locks & (locks - 1)))
        opal_enter_one_vci(__builtin_ctz(locks));
    else if (locks || opal_calls_hold_all_locks)
        opal_enter_in_general(locks);
}

/* A call begins with one of these, which do not nest. `locks` may be empty. They are macros so that the
 * argument is worked out only if locks are real. */
#define opal_enter(locks) OPAL_ENTER_BY(opal_enter_some(locks))
#define opal_enter_vci(vci) OPAL_ENTER_BY(opal_enter_by_bias() ? (void)0 : opal_enter_one_vci(vci))
#define OPAL_ENTER_BY(call)                                                                                  \
    (OPAL_ASSERT(!opal_thread.held), opal_locks_are_real ? (call) : (void)(opal_thread.held = OPAL_ALL_LOCKS))

/* Whether a waiter of this VCI may have to be woken. */
OPAL_INLINE bool opal_may_end_a_wait(const struct opal_vci *vci)
{
    return vci->awaited & (opal_thread.fired | OPAL_ANY_CHANGE);
}

/* The same, or else the watcher, which sleeps with the doorbell armed for one of these VCIs. */
OPAL_INLINE bool opal_has_news_for_others(const struct opal_vci *vci, opal_locks lock)
{
    return opal_thread.number &&
           (opal_may_end_a_wait(vci) || OPAL_OBSERVE(opal_job.proc->doorbell.armed) & lock);
}

/* For a helper, or the program's only thread. */
void opal_release_or_bias(struct opal_vci *vci);

OPAL_INLINE void opal_leave(void)
{
    if (!opal_locks_are_real) {
        opal_thread.held = 0;
        return;
    }
    if (opal_thread.has_bias && OPAL_LIKELY(opal_thread.held == opal_vci_lock(0))) {
        opal_thread.held = 0;
        opal_bias_leave();
        return;
    }
    struct opal_vci *vci = opal_thread.entered_quickly;
    if (OPAL_UNLIKELY(!vci) || OPAL_UNLIKELY(opal_has_news_for_others(vci, opal_thread.held))) {
        opal_leave_in_general();
        return;
    }
    opal_thread.held = 0;
    opal_thread.entered_quickly = NULL;
    if (opal_thread.number)
        opal_mutex_release(&vci->mutex);
    else
        opal_release_or_bias(vci);
}

/* For a rare path that needs more locks than its call holds. It lets go first, as a wait does, so a handler
 * or a poller cannot use it. Pass what the first returns to the second. */
opal_locks opal_enter_more(opal_locks more);
void opal_leave_more(opal_locks before);

/* For waits: these neither count as a use of the VCIs nor wake anybody. The try fails if others are queueing.
 */
void opal_locks_acquire(opal_locks locks);
bool opal_locks_try(opal_locks locks);
void opal_locks_release(void);
/* Whether a thread is blocked on a lock that we hold. */
static inline bool opal_locks_are_wanted(void)
{
    if (OPAL_LIKELY(opal_thread.entered_quickly))
        return atomic_load(&opal_thread.entered_quickly->mutex.contenders);
    for (opal_locks left = opal_held_vcis() | (opal_thread.held & OPAL_OBJECTS_LOCK); left; left &= left - 1)
        if (atomic_load(&opal_vcis[__builtin_ctz(left)].mutex.contenders))
            return true;
    return false;
}

/* Adds one VCI to those held, in any order, if that needs no waiting; and takes it away again. */
bool opal_vci_try(int vci);
void opal_vci_release(int vci);
/* Runs the action with the lock of every VCI, and so with no handler running, if that needs no waiting. */
bool opal_try_with_every_vci(void (*action)(void));
