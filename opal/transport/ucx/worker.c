/* A VCI's UCP worker, and the helper thread that drives it while the application computes. */
#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/transport/ucx/operation.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void wake_blocked_helper(struct ucx_worker *worker)
{
    if (worker->helper_blocks)
        eventfd_write(worker->wake_fd, 1);
    worker->helper_blocks = false;
}

void ucx_worker_wake(struct ucx_worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
    opal_parking_release(&worker->parking);
}

void ucx_note_pending(struct ucx_worker *worker)
{
    worker->pending++;
    wake_blocked_helper(worker);
}

static int poll_worker(int vci)
{
    struct ucx_worker *worker = ucx.workers[vci];
    opal_parking_note_poll(&worker->parking);
    int work = (int)ucx.ucp_worker_progress(worker->handle);
    if (OPAL_UNLIKELY(worker->held))
        work += ucx_deliver_held_messages(worker);
    /* This is a hint. Whoever fills the mailbox also wakes the helper, which then sees it. */
    if (OPAL_UNLIKELY(atomic_load_explicit(&ucx_mailboxes[vci].latest, memory_order_relaxed)))
        work += ucx_read_mailbox(worker);
    if (OPAL_UNLIKELY(worker->disorder))
        work += ucx_release_some(worker);
    if (work) {
        worker->idle_since_ns = 0;
        worker->is_armed = false;
    }
    return work;
}

static bool helper_may_sleep(struct ucx_worker *worker)
{
    if (worker->pending || ucx.raises_no_events) {
        uint64_t now = opal_now_ns();
        worker->idle_since_ns = worker->idle_since_ns ?: now;
        if (now - worker->idle_since_ns < OPAL_UCX_GRACE_NS)
            return false;
    }
    /* Verbs raise no event for a completion that came just before the arming, so one more poll follows it. */
    if (worker->is_armed) {
        worker->is_armed = false;
        return true;
    }
    ucs_status_t status = ucx.ucp_worker_arm(worker->handle);
    worker->is_armed = status == UCS_OK || (ucx.raises_no_events && status != UCS_ERR_BUSY);
    return false;
}

static bool may_sleep(int vci)
{
    struct ucx_worker *worker = ucx.workers[vci];
    if (opal_thread.is_helper)
        return helper_may_sleep(worker);
    if (worker->pending)
        return false;
    /* Our polling may have used up the event that the helper was waiting for. */
    wake_blocked_helper(worker);
    opal_parking_release(&worker->parking);
    return true;
}

static struct opal_poller poller = {.poll = poll_worker, .may_sleep = may_sleep, .counts_its_traffic = true};

static void *serve(void *argument)
{
    struct ucx_worker *worker = argument;
    struct pollfd wakers[] = {{.fd = worker->event_fd, .events = POLLIN},
                              {.fd = worker->wake_fd, .events = POLLIN}};
    while (atomic_load(&worker->running)) {
        if (opal_parking_wait(&worker->parking))
            continue;
        opal_enter_vci(worker->vci);
        bool quiet = worker->helper_blocks = opal_progress_in_helper(worker->vci);
        bool naps = worker->pending || ucx.raises_no_events;
        opal_leave();
        eventfd_t count;
        if (!quiet)
            sched_yield();
        else if (ppoll(wakers, 2, naps ? &(struct timespec){.tv_nsec = OPAL_UCX_NAP_NS} : NULL, NULL) > 0 &&
                 wakers[1].revents)
            eventfd_read(worker->wake_fd, &count);
    }
    return NULL;
}

ucs_status_t ucx_worker_create(int vci, ucp_context_h context)
{
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h handle;
    ucs_status_t status = ucx.ucp_worker_create(context, &serialized, &handle);
    if (status != UCS_OK)
        return status;
    struct ucx_worker *worker = opal_calloc_lines(sizeof *worker);
    *worker = (struct ucx_worker){.handle = handle,
                                  .context = context,
                                  .vci = vci,
                                  .endpoints = opal_calloc(opal_job.size, sizeof(struct ucx_endpoint *)),
                                  .disorder = ucx_disorder_new(vci),
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    ucx_insist(worker->wake_fd < 0 ? UCS_ERR_NO_RESOURCE : UCS_OK, "get a descriptor");
    ucx_insist(ucx.ucp_worker_get_efd(handle, &worker->event_fd), "give a descriptor to sleep on");
    ucx_messages_init(worker);
    ucx.workers[vci] = worker;
    return UCS_OK;
}

void ucx_worker_start(struct ucx_worker *worker)
{
    opal_poller_add(&poller, worker->vci);
    atomic_store(&worker->running, true);
    worker->helper = opal_helper_spawn(serve, worker);
}

void ucx_worker_stop(struct ucx_worker *worker)
{
    opal_poller_remove(&poller, worker->vci);
    atomic_store(&worker->running, false);
    ucx_worker_wake(worker);
    opal_helper_join(worker->helper);
}

/* UCX opens a socket in the course of this, and aborts if it cannot. So our descriptor goes first. */
void ucx_worker_close(struct ucx_worker *worker)
{
    close(worker->wake_fd);
    ucx.ucp_worker_destroy(worker->handle);
}

void ucx_worker_destroy(struct ucx_worker *worker)
{
    ucx.ucp_cleanup(worker->context);
    ucx_messages_finalize(worker);
    for (int process = 0; process < opal_job.size; process++)
        free(worker->endpoints[process]);
    free(worker->endpoints);
    free(worker->disorder);
    ucx.workers[worker->vci] = NULL;
    free(worker);
}
