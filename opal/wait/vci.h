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
#include "opal/pm/proc_table.h"
#include "opal/wait/mutex.h"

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
    bool is_usual; /* has its number, and no ThreadSanitizer to tell of its locks */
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

void opal_enter_really(opal_locks locks);
void opal_leave_really(void);

/* A call begins and ends with these. They do not nest. `locks` may be empty, and is evaluated only if locks
 * are real. */
#define opal_enter(locks)                                                                                    \
    (OPAL_ASSERT(!opal_thread.held),                                                                         \
     opal_locks_are_real ? opal_enter_really(locks) : (void)(opal_thread.held = OPAL_ALL_LOCKS))

OPAL_INLINE void opal_leave(void)
{
    if (opal_locks_are_real)
        opal_leave_really();
    else
        opal_thread.held = 0;
}

/* For a rare path that holds some locks or none, and needs all. It lets go first, as a wait does, so a
 * handler or a poller cannot use it. Pass what the first returns to the second. */
opal_locks opal_enter_all(void);
void opal_leave_all(opal_locks before);

/* For waits: these neither count as a use of the VCIs nor wake anybody. The try fails if others are queueing.
 */
void opal_locks_acquire(opal_locks locks);
bool opal_locks_try(opal_locks locks);
void opal_locks_release(void);
/* Whether a thread is blocked on a lock that we hold. */
bool opal_locks_are_wanted(void);
/* Adds one VCI to those held, in any order, if that needs no waiting; and takes it away again. */
bool opal_vci_try(int vci);
void opal_vci_release(int vci);
/* Runs the action with the lock of every VCI, and so with no handler running, if that needs no waiting. */
bool opal_try_with_every_vci(void (*action)(void));
