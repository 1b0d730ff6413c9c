/* Starting, driving and stopping the UCP worker. */
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/transport/ucx/operation.h"
#include "opal/wait/helper.h"
#include "opal/wait/vci.h"

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct ucx_library ucx;

/* Not every transport signals that it has room to send again, and one signals nothing. So while anything is
 * pending there, an idle helper first keeps polling, and then sleeps only in naps. */
#define GRACE_NS 50000
#define NAP_NS 200000

static char complaint[256]; /* why our card goes unused */
static pthread_t helper;
static struct opal_parking parking;
static _Atomic bool running;
static bool helper_blocks;
static bool is_armed; /* and no work has been found since */
static uint64_t idle_since_ns;
static struct pollfd wakers[2]; /* the worker's descriptor, and our own */

void ucx_insist(ucs_status_t status, const char *doing)
{
    if (status != UCS_OK)
        opal_fatal("UCX cannot %s: %s", doing, ucx.ucs_status_string(status));
}

bool opal_ucx_has_rdma(void)
{
    return ucx.has_rdma;
}

static void wake_helper(void)
{
    if (helper_blocks)
        eventfd_write(wakers[1].fd, 1);
    helper_blocks = false;
}

void ucx_note_pending(void)
{
    ucx.pending++;
    wake_helper();
}

static int poll_worker(int vci)
{
    (void)vci;
    opal_parking_note_poll(&parking);
    int work = (int)ucx.ucp_worker_progress(ucx.worker);
    if (OPAL_UNLIKELY(ucx.held))
        work += ucx_deliver_held_messages();
    if (OPAL_UNLIKELY(ucx_disordered))
        work += ucx_release_some();
    if (work) {
        idle_since_ns = 0;
        is_armed = false;
    }
    return work;
}

static bool helper_may_sleep(void)
{
    if (ucx.pending || ucx.raises_no_events) {
        uint64_t now = opal_now_ns();
        idle_since_ns = idle_since_ns ?: now;
        if (now - idle_since_ns < GRACE_NS)
            return false;
    }
    /* Verbs raise no event for a completion that came just before the arming, so one more poll follows it. */
    if (is_armed) {
        is_armed = false;
        return true;
    }
    ucs_status_t status = ucx.ucp_worker_arm(ucx.worker);
    is_armed = status == UCS_OK || (ucx.raises_no_events && status != UCS_ERR_BUSY);
    return false;
}

static bool may_sleep(int vci)
{
    (void)vci;
    if (opal_thread.is_helper)
        return helper_may_sleep();
    if (ucx.pending)
        return false;
    /* Our polling may have used up the event that the helper was waiting for. */
    wake_helper();
    opal_parking_release(&parking);
    return true;
}

static struct opal_poller poller = {.poll = poll_worker, .may_sleep = may_sleep};

static void *serve(void *unused)
{
    while (atomic_load(&running)) {
        if (opal_parking_wait(&parking))
            continue;
        opal_enter(opal_vci_lock(0));
        bool quiet = helper_blocks = opal_progress_in_helper(0);
        bool naps = ucx.pending || ucx.raises_no_events;
        opal_leave();
        eventfd_t count;
        if (!quiet)
            sched_yield();
        else if (ppoll(wakers, 2, naps ? &(struct timespec){.tv_nsec = NAP_NS} : NULL, NULL) > 0 &&
                 wakers[1].revents)
            eventfd_read(wakers[1].fd, &count);
    }
    return unused;
}

static size_t write_contact(struct ucx_contact *contact, size_t capacity)
{
    ucp_address_t *address;
    size_t bytes;
    ucx_insist(ucx.ucp_worker_get_address(ucx.worker, &address, &bytes), "find its own address");
    if (sizeof *contact + bytes > capacity)
        opal_fatal("UCX's address takes %zu bytes, but the limit is %zu; choose devices with UCX_NET_DEVICES",
                   bytes, capacity - sizeof *contact);
    *contact = (struct ucx_contact){
        .has_rdma = ucx.has_rdma, .has_unusable_card = *complaint != 0, .address_bytes = bytes};
    memcpy(contact->address, address, bytes);
    ucx.ucp_worker_release_address(ucx.worker, address);
    bytes += sizeof *contact;
    return bytes + (ucx.card_acknowledges ? ucx_probe_publish(contact, capacity - bytes) : 0);
}

static void create_worker(bool required)
{
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ucx.ucp_worker_create(ucx.context, &serialized, &ucx.worker);
    if (required || status == UCS_OK) {
        ucx_insist(status, "create a worker");
        return;
    }
    snprintf(complaint, sizeof complaint, "UCX cannot create a worker: %s", ucx.ucs_status_string(status));
    ucx_close_context();
}

size_t opal_ucx_init(bool required, void *address, size_t capacity)
{
    snprintf(complaint, sizeof complaint, "%s", ucx_start_context(required) ?: "");
    if (ucx.context)
        create_worker(required);
    if (!ucx.worker) {
        *(struct ucx_contact *)address = (struct ucx_contact){.has_unusable_card = true};
        return sizeof(struct ucx_contact);
    }
    ucx_operations_init();
    ucx_messages_init();
    wakers[0].events = wakers[1].events = POLLIN;
    ucx_insist(ucx.ucp_worker_get_efd(ucx.worker, &wakers[0].fd), "give a descriptor to sleep on");
    wakers[1].fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ucx_insist(wakers[1].fd < 0 ? UCS_ERR_NO_RESOURCE : UCS_OK, "get a descriptor");
    return write_contact(address, capacity);
}

/* The lowest of them speaks for all. Each looks no further than the next, so the job reads each rank once. */
static void report_unusable_card(void)
{
    for (int rank = opal_job.rank - 1; rank >= 0; rank--) {
        const struct ucx_contact *contact = ucx_contact_of(rank);
        if (contact && contact->has_unusable_card)
            return;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    fprintf(stderr, "warning: rank %d cannot use the RDMA card of %s, and uses TCP between nodes: %s\n",
            opal_job.rank, host, complaint);
}

void opal_ucx_start_serving(void)
{
    if (*complaint)
        report_unusable_card();
    if (!ucx.worker)
        return;
    opal_poller_add(&poller, 0);
    atomic_store(&running, true);
    helper = opal_helper_spawn(serve, NULL);
}

/* Meanwhile the helper answers peers that are still closing. */
static void meet_outside_ucx(void)
{
    if (!ucx.worker) {
        opal_pm_barrier();
        return;
    }
    OPAL_WAIT_UNTIL(!ucx.pending);
    ucx.closing = true;
    wake_helper();
    opal_parking_release(&parking);
    struct opal_absence absence = opal_step_out();
    opal_pm_barrier();
    opal_step_in(absence);
}

void opal_ucx_finalize(void)
{
    ucx_probe_stop();
    meet_outside_ucx();
    if (ucx.worker) {
        ucx_destroy_all_keys();
        ucx_close_endpoints();
    }
    meet_outside_ucx();
    if (!ucx.worker)
        return;
    opal_poller_remove(&poller, 0);
    atomic_store(&running, false);
    eventfd_write(wakers[1].fd, 1);
    opal_parking_release(&parking);
    opal_helper_join(helper);
    close(wakers[1].fd);
    ucx.ucp_worker_destroy(ucx.worker);
    ucx.worker = NULL;
    ucx_deregister_all();
    ucx_close_context();
    ucx_messages_finalize();
}
