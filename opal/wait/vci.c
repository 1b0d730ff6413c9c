#include "opal/wait/vci.h"

#include "opal/base/sanitizer.h"
#include "opal/pm/pm.h"
#include "opal/wait/standby.h"

struct opal_vci opal_vcis[OPAL_VCIS + 1];
_Atomic opal_locks opal_open_vcis = 1;
bool opal_is_multithreaded, opal_calls_hold_all_locks;
OPAL_THREAD_LOCAL struct opal_thread opal_thread;

/* A VCI opens only under every lock, so the answer stands for as long as one of these is held. */
OPAL_INLINE opal_locks existing(opal_locks locks)
{
    return locks & (OPAL_OBSERVE(opal_open_vcis) | OPAL_OBJECTS_LOCK);
}

OPAL_INLINE struct opal_mutex *first_mutex(opal_locks locks)
{
    return &opal_vcis[__builtin_ctz(locks)].mutex;
}

OPAL_INLINE bool is_single(opal_locks locks)
{
    return !(locks & (locks - 1));
}

OPAL_INLINE void note_held(opal_locks locks)
{
    opal_thread.held = locks;
    if (OPAL_UNLIKELY(opal_tsan_is_watching))
        opal_tsan_after_lock(opal_vcis);
}

static OPAL_NOINLINE void acquire_the_rest(opal_locks locks)
{
    for (opal_locks left = existing(locks & (locks - 1)); left; left &= left - 1)
        opal_mutex_acquire(first_mutex(left));
}

OPAL_INLINE void acquire(opal_locks locks)
{
    if (!(locks & opal_vci_lock(0))) {
        opal_mutex_acquire(first_mutex(locks));
    } else {
        opal_thread.has_bias = false;
        if (!opal_mutex_try(first_mutex(locks)))
            opal_bias_acquire(first_mutex(locks), opal_thread.is_helper);
    }
    if (OPAL_UNLIKELY(!is_single(locks)))
        acquire_the_rest(locks);
    note_held(locks);
}

static OPAL_NOINLINE void release_each(opal_locks locks)
{
    for (opal_locks left = existing(locks); left; left &= left - 1)
        opal_mutex_release(first_mutex(left));
}

OPAL_INLINE void release(void)
{
    opal_locks locks = opal_thread.held;
    opal_thread.held = 0;
    if (OPAL_UNLIKELY(opal_tsan_is_watching))
        opal_tsan_before_unlock(opal_vcis);
    if (opal_thread.has_bias && (locks & opal_vci_lock(0))) {
        bool is_ours = opal_bias_end();
        opal_thread.has_bias = false;
        opal_bias_leave();
        if (!is_ours)
            locks &= ~opal_vci_lock(0);
        release_each(locks);
    } else if (OPAL_LIKELY(is_single(locks))) {
        opal_mutex_release(first_mutex(locks));
    } else {
        release_each(locks);
    }
}

void opal_release_or_bias(struct opal_vci *vci)
{
    if (opal_thread.is_helper && vci == opal_vcis)
        opal_bias.calls_without_helper = 0;
    if (opal_thread.is_helper || opal_is_multithreaded || OPAL_OBSERVE(opal_open_vcis) != opal_vci_lock(0))
        opal_mutex_release(&vci->mutex);
    else
        opal_thread.has_bias = opal_bias_keep_or_release(&vci->mutex);
}

void opal_locks_acquire(opal_locks locks)
{
    if (opal_locks_are_real && locks)
        acquire(locks);
    else
        opal_thread.held = locks;
}

void opal_locks_release(void)
{
    if (opal_locks_are_real && opal_thread.held)
        release();
    else
        opal_thread.held = 0;
}

/* The loads spare the holder's cache line a write. */
static bool try_politely(struct opal_mutex *mutex)
{
    return atomic_load(&mutex->state) == OPAL_MUTEX_FREE && !atomic_load(&mutex->contenders) &&
           opal_mutex_try(mutex);
}

bool opal_locks_try(opal_locks locks)
{
    opal_locks taken = 0;
    for (opal_locks left; (left = existing(locks) & ~taken); taken |= left & -left) {
        if (!try_politely(first_mutex(left))) {
            release_each(taken);
            return false;
        }
    }
    note_held(locks);
    return true;
}

bool opal_vci_try(int vci)
{
    bool ends_bias = vci == 0 && !opal_thread.is_helper && opal_bias_end();
    if (!ends_bias && !try_politely(&opal_vcis[vci].mutex))
        return false;
    if (vci == 0)
        opal_thread.has_bias = false;
    opal_thread.held |= opal_vci_lock(vci);
    return true;
}

void opal_vci_release(int vci)
{
    opal_thread.held &= ~opal_vci_lock(vci);
    opal_mutex_release(&opal_vcis[vci].mutex);
}

bool opal_try_with_every_vci(void (*action)(void))
{
    opal_locks lacking = OPAL_OBSERVE(opal_open_vcis) & ~opal_thread.held, taken = 0;
    OPAL_FOR_EACH_VCI (vci, lacking)
        taken |= opal_vci_try(vci) ? opal_vci_lock(vci) : 0;
    if (taken == lacking)
        action();
    OPAL_FOR_EACH_VCI (vci, taken)
        opal_vci_release(vci);
    return taken == lacking;
}

static OPAL_COLD void take_a_number(void)
{
    static _Atomic uint32_t latest;
    if (opal_is_multithreaded && !opal_thread.is_helper)
        opal_thread.number = atomic_fetch_add(&latest, 1) + 1;
}

void opal_enter_in_general(opal_locks locks)
{
    if (opal_calls_hold_all_locks && !opal_thread.is_helper)
        locks = OPAL_ALL_LOCKS;
    acquire(locks);
    if (!opal_thread.number)
        take_a_number();
    OPAL_FOR_EACH_VCI (vci, opal_thread.number ? existing(locks) : 0)
        OPAL_PUBLISH(opal_vcis[vci].last_user, opal_thread.number);
    opal_thread.may_enter_quickly = !opal_tsan_is_watching && !opal_calls_hold_all_locks;
}

void opal_leave_in_general(void)
{
    opal_thread.entered_quickly = NULL;
    if (opal_thread.number && opal_held_vcis())
        opal_announce_changes();
    opal_locks_release();
}

opal_locks opal_enter_more(opal_locks more)
{
    opal_locks before = opal_thread.held;
    if (!opal_holds(more)) {
        opal_leave_in_general();
        opal_enter(before | more);
    }
    return before;
}

void opal_leave_more(opal_locks before)
{
    if (opal_thread.held == before)
        return;
    opal_leave_in_general();
    opal_locks_acquire(before);
}

void opal_make_locks_real(bool multithreaded)
{
    if (multithreaded && !opal_is_multithreaded)
        opal_is_multithreaded = true;
    if (!opal_locks_are_real) {
        opal_locks_are_real = true;
        opal_locks_acquire(opal_thread.held);
    }
    if (!opal_thread.number)
        take_a_number();
}

void opal_vci_open(int vci)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    if (opal_locks_are_real)
        opal_mutex_acquire(&opal_vcis[vci].mutex);
    atomic_fetch_or(&opal_open_vcis, opal_vci_lock(vci));
    atomic_fetch_or(&opal_job.proc->later_vcis, opal_vci_lock(vci));
}
