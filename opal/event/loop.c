#include "opal/event/loop.h"

#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/base/timing.h"
#include "opal/wait/helper.h"

#include <event2/event.h>
#include <event2/thread.h>

static struct loop {
    _Alignas(128) struct event_base *base;
    struct event *interruption;
    pthread_t helper;
    _Atomic bool running;
    struct opal_parking parking;
    unsigned polls;

    /* Whoever turns the loop holds this, and with it the ready list. */
    pthread_mutex_t turning;
    struct opal_watch *ready_list;

    /* Having the kernel report a descriptor adds a fifth to a round trip. Only a thread that holds `turning`
     * suspends the favourite, and the helper does not block until it has been resumed. */
    struct opal_watch *favourite;
    unsigned turns_as_favourite;
    _Atomic bool suspended;
} loops[OPAL_VCIS];

static void resume_favourite(struct loop *loop)
{
    loop->turns_as_favourite = 0;
    if (atomic_load(&loop->suspended) && event_add(loop->favourite->event, NULL))
        opal_fatal("cannot watch a socket: out of memory");
    OPAL_PUBLISH(loop->suspended, false);
}

static void favour(struct loop *loop, struct opal_watch *watch)
{
    if (watch == loop->favourite)
        return;
    resume_favourite(loop);
    loop->favourite = watch && watch->event ? watch : NULL;
}

void opal_watch_favour(struct opal_watch *watch)
{
    favour(&loops[watch->vci], watch);
}

/* Runs inside libevent, perhaps without the VCI's lock, so it only takes note. */
static void note_ready(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct opal_watch *watch = argument;
    if (!watch || watch->queued)
        return;
    watch->queued = true;
    watch->timed_out = what == EV_TIMEOUT;
    watch->next_ready = loops[watch->vci].ready_list;
    loops[watch->vci].ready_list = watch;
}

static int run_ready(struct loop *loop)
{
    int count = 0;
    for (struct opal_watch *watch; (watch = loop->ready_list); count++) {
        loop->ready_list = watch->next_ready;
        watch->queued = false;
        watch->ready(watch);
    }
    return count;
}

static int poll_loop(int vci)
{
    struct loop *loop = &loops[vci];
    if (opal_thread.is_helper)
        return 0;
    opal_parking_note_poll(&loop->parking);
    bool suspended = atomic_load(&loop->suspended);
    unsigned period = suspended         ? OPAL_LOOP_POLLS_PER_TURN_IF_SUSPENDED
                      : loop->favourite ? OPAL_LOOP_POLLS_PER_TURN
                                        : 1;
    if (++loop->polls % period || pthread_mutex_trylock(&loop->turning))
        return 0;
    if (loop->favourite && !suspended && ++loop->turns_as_favourite == OPAL_LOOP_TURNS_UNTIL_SUSPENDED)
        atomic_store(&loop->suspended, event_del(loop->favourite->event) == 0);
    event_base_loop(loop->base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    int work = run_ready(loop);
    pthread_mutex_unlock(&loop->turning);
    return work;
}

static bool hand_to_helper(int vci)
{
    if (!opal_thread.is_helper) {
        resume_favourite(&loops[vci]);
        opal_parking_release(&loops[vci].parking);
    }
    return true;
}

static struct opal_poller poller = {.poll = poll_loop, .may_sleep = hand_to_helper};

static bool serve_ready(struct loop *loop)
{
    int vci = (int)(loop - loops);
    opal_enter_vci(vci);
    resume_favourite(loop);
    if (run_ready(loop))
        opal_announce_changes();
    bool quiet = opal_progress_in_helper(vci);
    opal_leave();
    return quiet;
}

static void *serve(void *own_loop)
{
    struct loop *loop = own_loop;
    bool quiet = false;
    while (atomic_load(&loop->running)) {
        if (opal_parking_wait(&loop->parking)) {
            quiet = false;
            continue;
        }
        pthread_mutex_lock(&loop->turning);
        bool blocks = quiet && !atomic_load(&loop->suspended);
        event_base_loop(loop->base, blocks ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
        quiet = serve_ready(loop);
        pthread_mutex_unlock(&loop->turning);
    }
    return NULL;
}

void opal_loop_start(int vci)
{
    struct loop *loop = &loops[vci];
    if (loop->base)
        return;
    evthread_use_pthreads();
    /* That cannot be undone, and the program may be using libevent too. */
    opal_keep_loaded((void *)evthread_use_pthreads);
    pthread_mutex_init(&loop->turning, NULL);
    loop->base = event_base_new();
    /* Never due: it keeps the loop blocking when nothing is watched, and ends the block when activated. */
    loop->interruption = loop->base ? event_new(loop->base, -1, EV_PERSIST, note_ready, NULL) : NULL;
    if (!loop->interruption || event_add(loop->interruption, &(struct timeval){.tv_sec = 86400}))
        opal_fatal("cannot start the event loop: out of descriptors or memory");
    opal_poller_add(&poller, vci);
    atomic_store(&loop->running, true);
    loop->helper = opal_helper_spawn(serve, loop);
}

void opal_loops_stop(void)
{
    OPAL_FOR_EACH_VCI (vci, opal_held_vcis()) {
        struct loop *loop = &loops[vci];
        if (!atomic_exchange(&loop->running, false))
            continue;
        opal_poller_remove(&poller, vci);
        event_active(loop->interruption, EV_READ, 0);
        opal_parking_release(&loop->parking);
        opal_helper_join(loop->helper);
    }
}

void opal_watch_start(struct opal_watch *watch, int fd, enum opal_interest interest, int timeout_s)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(watch->vci)));
    opal_watch_stop(watch);
    short what = EV_PERSIST | (interest == OPAL_READABLE ? EV_READ : EV_WRITE);
    watch->event = event_new(loops[watch->vci].base, fd, what, note_ready, watch);
    if (!watch->event || event_add(watch->event, timeout_s ? &(struct timeval){.tv_sec = timeout_s} : NULL))
        opal_fatal("cannot watch a socket: out of memory");
}

void opal_watch_stop(struct opal_watch *watch)
{
    if (watch == loops[watch->vci].favourite)
        favour(&loops[watch->vci], NULL);
    if (watch->event)
        event_free(watch->event);
    watch->event = NULL;
}

void opal_watch_trigger(struct opal_watch *watch)
{
    event_active(watch->event, EV_READ, 0);
}
