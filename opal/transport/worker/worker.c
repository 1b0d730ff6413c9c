/* A worker's helper thread, and the beginning and end of its life. */
#include "opal/transport/worker/worker.h"

#include "opal/base/fatal.h"
#include "opal/base/timing.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct opal_worker *opal_workers[OPAL_VCIS];
bool opal_workers_are_closing;

void opal_worker_wake_blocked_helper(struct opal_worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
    worker->helper_blocks = false;
}

void opal_worker_wake(struct opal_worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
    opal_parking_release(&worker->parking);
}

static bool needs_naps(const struct opal_worker *worker)
{
    return worker->pending || worker->event_fd < 0;
}

static uint64_t idle_ns(struct opal_worker *worker)
{
    uint64_t now = opal_now_ns();
    worker->idle_since_ns = worker->idle_since_ns ?: now;
    return now - worker->idle_since_ns;
}

static bool helper_may_sleep(struct opal_worker *worker)
{
    if (needs_naps(worker) && idle_ns(worker) < OPAL_WORKER_GRACE_NS)
        return false;
    /* Verbs raise no event for a completion that came just before the arming, so one more poll follows it. */
    if (worker->is_armed || worker->event_fd < 0) {
        worker->is_armed = false;
        return true;
    }
    worker->is_armed = worker->class->arm(worker);
    return false;
}

bool opal_worker_may_sleep(int vci)
{
    struct opal_worker *worker = opal_workers[vci];
    if (opal_thread.is_helper)
        return helper_may_sleep(worker);
    if (worker->pending)
        return false;
    /* Our polling may have used up the event that the helper was waiting for. */
    opal_worker_rouse(worker);
    opal_parking_release(&worker->parking);
    return true;
}

/* 0 if only an event ends it. */
static uint64_t length_of_sleep_ns(struct opal_worker *worker)
{
    if (!needs_naps(worker))
        return worker->longest_sleep_ns;
    uint64_t nap_ns = worker->pending ? 0 : idle_ns(worker) / OPAL_WORKER_IDLE_TIME_PER_NAP;
    return OPAL_MIN(OPAL_MAX(nap_ns, OPAL_WORKER_SHORTEST_NAP_NS), OPAL_WORKER_LONGEST_NAP_NS);
}

static void *serve(void *argument)
{
    struct opal_worker *worker = argument;
    struct pollfd wakers[] = {{.fd = worker->event_fd, .events = POLLIN},
                              {.fd = worker->wake_fd, .events = POLLIN}};
    while (atomic_load(&worker->running)) {
        if (opal_parking_wait(&worker->parking))
            continue;
        opal_enter_vci(worker->vci);
        worker->helper_blocks = false;
        bool quiet = worker->helper_blocks = opal_progress_in_helper(worker->vci);
        struct timespec timeout = {.tv_nsec = quiet ? (long)length_of_sleep_ns(worker) : 0};
        opal_leave();
        eventfd_t count;
        if (!quiet)
            sched_yield();
        else if (ppoll(wakers, 2, timeout.tv_nsec ? &timeout : NULL, NULL) > 0 && wakers[1].revents)
            eventfd_read(worker->wake_fd, &count);
    }
    return NULL;
}

void opal_worker_init(struct opal_worker *worker)
{
    worker->endpoints = opal_calloc(opal_job.size, sizeof(struct opal_worker_endpoint *));
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wake_fd < 0)
        opal_fatal("cannot get a descriptor for the network's helper thread: %s", strerror(errno));
    opal_workers[worker->vci] = worker;
    if (worker->vci == 0)
        opal_addresses_init();
}

void opal_worker_start(struct opal_worker *worker)
{
    opal_poller_add(worker->class->poller, worker->vci);
    atomic_store(&worker->running, true);
    worker->helper = opal_helper_spawn(serve, worker);
}

opal_locks opal_vcis_with_workers(void)
{
    opal_locks set = 0;
    for (int vci = 0; vci < OPAL_VCIS; vci++)
        set |= opal_workers[vci] ? opal_vci_lock(vci) : 0;
    return set;
}

static bool nothing_is_pending(const void *unused)
{
    (void)unused;
    size_t pending = 0;
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        pending += opal_workers[vci]->pending;
    return !pending;
}

/* Meanwhile the helpers answer peers that are still closing. */
static void meet_outside_the_network(void)
{
    opal_wait_until(nothing_is_pending, NULL, NULL);
    opal_workers_are_closing = true;
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        opal_worker_wake(opal_workers[vci]);
    struct opal_absence absence = opal_step_out();
    opal_pm_barrier();
    opal_step_in(absence);
}

static void stop(struct opal_worker *worker)
{
    opal_poller_remove(worker->class->poller, worker->vci);
    atomic_store(&worker->running, false);
    opal_worker_wake(worker);
    opal_helper_join(worker->helper);
}

void opal_workers_stop(void (*hang_up)(struct opal_worker *worker))
{
    meet_outside_the_network();
    OPAL_FOR_EACH_VCI (vci, hang_up ? opal_vcis_with_workers() : 0)
        hang_up(opal_workers[vci]);
    meet_outside_the_network();
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        stop(opal_workers[vci]);
    /* UCX opens a socket as it ends, and aborts if it cannot. So our descriptors go first. */
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        close(opal_workers[vci]->wake_fd);
    opal_addresses_finalize();
}

void opal_worker_free(struct opal_worker *worker)
{
    for (int process = 0; process < opal_job.size; process++) {
        if (worker->endpoints[process])
            opal_worker_drop_early(worker->endpoints[process]);
        free(worker->endpoints[process]);
    }
    free(worker->endpoints);
    opal_workers[worker->vci] = NULL;
    free(worker);
}
