#include "opal/event/loop.h"

#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/pm/pm.h"
#include "opal/wait/helper.h"
#include "opal/wait/standby.h"
#include "opal/wait/vci.h"
#include "opal/wait/wait.h"

#include <event2/event.h>
#include <event2/thread.h>

/* A favourite that has lasted this many turns leaves the loop, which then runs less often. */
#define TURNS_UNTIL_SUSPENDED 64
#define POLLS_PER_TURN 2
#define POLLS_PER_TURN_IF_SUSPENDED 16

static struct event_base *base;
static struct event *interruption;
static pthread_t helper;
static _Atomic bool running;

/* Whoever turns the loop holds this, and with it the ready list. */
static pthread_mutex_t turning = PTHREAD_MUTEX_INITIALIZER;
static struct opal_watch *ready_list;

static struct opal_parking parking;

/* Having the kernel report a descriptor adds a fifth to a round trip. Only a thread that holds `turning`
 * suspends the favourite, and the helper does not block until it has been resumed. */
static struct opal_watch *favourite;
static unsigned turns_as_favourite;
static _Atomic bool suspended;

static void resume_favourite(void)
{
    turns_as_favourite = 0;
    if (atomic_load(&suspended) && event_add(favourite->event, NULL))
        opal_fatal("cannot watch a socket: out of memory");
    OPAL_PUBLISH(suspended, false);
}

void opal_watch_favour(struct opal_watch *watch)
{
    if (watch == favourite)
        return;
    resume_favourite();
    favourite = watch && watch->event ? watch : NULL;
}

/* Runs inside libevent, perhaps without the guard, so it only takes note. */
static void note_ready(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct opal_watch *watch = argument;
    if (!watch || watch->queued)
        return;
    watch->queued = true;
    watch->timed_out = what == EV_TIMEOUT;
    watch->next_ready = ready_list;
    ready_list = watch;
}

static int run_ready(void)
{
    int count = 0;
    for (struct opal_watch *watch; (watch = ready_list); count++) {
        ready_list = watch->next_ready;
        watch->queued = false;
        watch->ready(watch);
    }
    return count;
}

static int poll_loop(int vci)
{
    (void)vci;
    static unsigned polls;
    if (opal_thread.is_helper)
        return 0;
    opal_parking_note_poll(&parking);
    unsigned period = atomic_load(&suspended) ? POLLS_PER_TURN_IF_SUSPENDED : favourite ? POLLS_PER_TURN : 1;
    if (++polls % period || pthread_mutex_trylock(&turning))
        return 0;
    if (favourite && !atomic_load(&suspended) && ++turns_as_favourite == TURNS_UNTIL_SUSPENDED)
        atomic_store(&suspended, event_del(favourite->event) == 0);
    event_base_loop(base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    int work = run_ready();
    pthread_mutex_unlock(&turning);
    return work;
}

static bool hand_to_helper(int vci)
{
    (void)vci;
    if (!opal_thread.is_helper) {
        resume_favourite();
        opal_parking_release(&parking);
    }
    return true;
}

static struct opal_poller poller = {.poll = poll_loop, .may_sleep = hand_to_helper};

static bool serve_ready(void)
{
    opal_enter(opal_vci_lock(0));
    resume_favourite();
    if (run_ready())
        opal_announce_changes();
    bool quiet = opal_progress_in_helper(0);
    opal_leave();
    return quiet;
}

static void *serve(void *unused)
{
    bool quiet = false;
    while (atomic_load(&running)) {
        if (opal_parking_wait(&parking)) {
            quiet = false;
            continue;
        }
        pthread_mutex_lock(&turning);
        event_base_loop(base,
                        quiet && !atomic_load(&suspended) ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
        quiet = serve_ready();
        pthread_mutex_unlock(&turning);
    }
    return unused;
}

void opal_loop_start(void)
{
    if (base)
        return;
    evthread_use_pthreads();
    /* That cannot be undone, and the program may be using libevent too. */
    opal_keep_loaded((void *)evthread_use_pthreads);
    base = event_base_new();
    /* Never due: it keeps the loop blocking when nothing is watched, and ends the block when activated. */
    interruption = base ? event_new(base, -1, EV_PERSIST, note_ready, NULL) : NULL;
    if (!interruption || event_add(interruption, &(struct timeval){.tv_sec = 86400}))
        opal_fatal("cannot start the event loop: out of descriptors or memory");
    opal_poller_add(&poller, 0);
    atomic_store(&running, true);
    helper = opal_helper_spawn(serve, NULL);
}

void opal_loop_stop(void)
{
    if (!atomic_exchange(&running, false))
        return;
    opal_poller_remove(&poller, 0);
    event_active(interruption, EV_READ, 0);
    opal_parking_release(&parking);
    opal_helper_join(helper);
}

void opal_watch_start(struct opal_watch *watch, int fd, enum opal_interest interest, int timeout_s)
{
    opal_watch_stop(watch);
    short what = EV_PERSIST | (interest == OPAL_READABLE ? EV_READ : EV_WRITE);
    watch->event = event_new(base, fd, what, note_ready, watch);
    if (!watch->event || event_add(watch->event, timeout_s ? &(struct timeval){.tv_sec = timeout_s} : NULL))
        opal_fatal("cannot watch a socket: out of memory");
}

void opal_watch_stop(struct opal_watch *watch)
{
    if (watch == favourite)
        opal_watch_favour(NULL);
    if (watch->event)
        event_free(watch->event);
    watch->event = NULL;
}
