#include "opal/wait/helper.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/wait/guard.h"
#include "opal/wait/threads.h"
#include "opal/wait/wait.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

#define PARK_NS 1000000

static pthread_t helper;
static bool running;

pthread_t opal_helper_spawn(void *(*body)(void *))
{
    opal_guard_enable(false);
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* or its own faults would reach no handler */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        opal_fatal("cannot start a helper thread: %s", strerror(error));

    /* The kernel trims this to the cores that the job may use. */
    cpu_set_t anywhere;
    memset(&anywhere, 0xff, sizeof anywhere);
    pthread_setaffinity_np(thread, sizeof anywhere, &anywhere);
    pthread_setname_np(thread, OPAL_HELPER_NAME);
    return thread;
}

void opal_helper_join(pthread_t thread)
{
    opal_guard_unlock();
    pthread_join(thread, NULL);
    opal_guard_lock();
}

static void *serve(void *unused)
{
    struct opal_bell *bell = &opal_job.proc->helper_bell;
    opal_guard_lock();
    while (running) {
        uint32_t rings = opal_bell_arm(bell);
        bool quiet = opal_progress_in_helper();
        opal_guard_unlock();
        if (quiet) {
            opal_bell_sleep(bell, rings, 0);
            /* Somebody has waited in vain for the application. */
            OPAL_PUBLISH(opal_job.proc->polling, false);
        } else if (atomic_load(&opal_guard_contenders) || opal_job.oversubscribed) {
            sched_yield();
        }
        opal_guard_lock();
    }
    opal_guard_unlock();
    return unused;
}

void opal_helper_start(void)
{
    if (running)
        return;
    running = true;
    helper = opal_helper_spawn(serve);
}

void opal_helper_stop(void)
{
    if (!running)
        return;
    running = false;
    opal_bell_ring(&opal_job.proc->helper_bell);
    opal_helper_join(helper);
}

void opal_parking_release(struct opal_parking *parking)
{
    atomic_store(&parking->application_polled, false);
    opal_bell_ring(&parking->bell);
}

bool opal_parking_wait(struct opal_parking *parking)
{
    uint32_t rings = opal_bell_arm(&parking->bell);
    bool parked = atomic_exchange(&parking->application_polled, false);
    if (parked)
        opal_bell_sleep(&parking->bell, rings, opal_now_ns() + PARK_NS);
    atomic_store(&parking->bell.armed, 0);
    return parked;
}
