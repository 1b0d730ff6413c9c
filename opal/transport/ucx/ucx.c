/* Starting, driving and stopping the UCP worker. */
#include "opal/base/fatal.h"
#include "opal/base/sanitizer.h"
#include "opal/pm/pm.h"
#include "opal/transport/ucx/operation.h"
#include "opal/wait/guard.h"
#include "opal/wait/helper.h"

#include <dlfcn.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct ucx_library ucx;

/* Not every transport signals that it has room to send again, and one signals nothing. So while anything is
 * pending there, an idle helper first keeps polling, and then sleeps only in naps. */
#define GRACE_NS 50000
#define NAP_NS 200000

static bool has_rdma, raises_no_events;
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

bool opal_ucx_sees_a_card(void)
{
    glob_t cards;
    bool found = glob("/sys/class/infiniband/*", 0, NULL, &cards) == 0;
    globfree(&cards);
    return found;
}

bool opal_ucx_has_rdma(void)
{
    return has_rdma;
}

/* Returns NULL, or what went wrong. */
static const char *load(void)
{
    /* UCX would otherwise swallow SIGHUP, and replace the program's handlers for faults. */
    setenv("UCX_ERROR_SIGNALS", "", false);
    setenv("UCX_DEBUG_SIGNO", "0", false);
    /* Its memory hooks crash under ThreadSanitizer's. Without them it caches no registrations. */
    if (opal_tsan_is_watching)
        setenv("UCX_MEM_EVENTS", "no", false);
    /* Only the lifelines use it there, so it can be ten times more frequent than usual. */
    if (opal_ucx_sees_a_card())
        setenv("UCX_KEEPALIVE_INTERVAL", "2s", false);
    void *library = dlopen(UCX_LIBRARY, RTLD_NOW);
#define UCX_LOAD(name) &&(ucx.name = (__typeof__(ucx.name))dlsym(library, #name))
    return library UCX_FUNCTIONS(UCX_LOAD) ? NULL : dlerror();
}

/* UCP names its transports only in its printed description. */
static void survey_transports(void)
{
    static const char *const rdma[] = {" rc_verbs/", " rc_mlx5/", " dc_mlx5/",
                                       " ud_verbs/", " ud_mlx5/", " srd/"};
    char *description = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&description, &bytes);
    if (!stream)
        opal_fatal("out of memory");
    ucx.ucp_context_print_info(ucx.context, stream);
    fclose(stream);
    for (size_t i = 0; i < OPAL_COUNT_OF(rdma); i++)
        has_rdma |= strstr(description, rdma[i]) != NULL;
    raises_no_events = strstr(description, " srd/") != NULL;
    ucx.has_shared_memory = strstr(description, " posix/") || strstr(description, " sysv/");
    /* Over TCP a put is one system call for each segment, and the usual 8 KiB make it four times slower. */
    if (strstr(description, " tcp/") && !getenv("UCX_TCP_TX_SEG_SIZE") && !getenv("UCX_TCP_RX_SEG_SIZE")) {
        setenv("UCX_TCP_TX_SEG_SIZE", "256k", false);
        setenv("UCX_TCP_RX_SEG_SIZE", "256k", false);
    }
    free(description);
}

static const char *start_worker(void)
{
    ucp_config_t *config;
    ucs_status_t status = ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return ucx.ucs_status_string(status);
    ucp_params_t wishes = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 |
                                       UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP,
                           .estimated_num_eps = opal_job.size};
    status = ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wishes, config, &ucx.context);
    ucx.ucp_config_release(config);
    if (status != UCS_OK)
        return ucx.ucs_status_string(status);
    survey_transports();
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucx_insist(ucx.ucp_worker_create(ucx.context, &serialized, &ucx.worker), "create a worker");
    return NULL;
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

static int poll_worker(void)
{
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
    if (ucx.pending || raises_no_events) {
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
    is_armed = status == UCS_OK || (raises_no_events && status != UCS_ERR_BUSY);
    return false;
}

static bool may_sleep(void)
{
    if (opal_helper_is_polling)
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
        opal_guard_lock();
        bool quiet = helper_blocks = opal_progress_in_helper();
        bool naps = ucx.pending || raises_no_events;
        opal_guard_unlock();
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
    *contact = (struct ucx_contact){.has_rdma = has_rdma, .address_bytes = bytes};
    memcpy(contact->address, address, bytes);
    ucx.ucp_worker_release_address(ucx.worker, address);
    return sizeof *contact + bytes;
}

size_t opal_ucx_init(bool required, void *address, size_t capacity)
{
    const char *failure = load() ?: start_worker();
    if (failure && required)
        opal_fatal("cannot start UCX: %s", failure);
    if (failure)
        return 0;
    ucx_operations_init();
    ucx_messages_init();
    wakers[0].events = wakers[1].events = POLLIN;
    ucx_insist(ucx.ucp_worker_get_efd(ucx.worker, &wakers[0].fd), "give a descriptor to sleep on");
    wakers[1].fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ucx_insist(wakers[1].fd < 0 ? UCS_ERR_NO_RESOURCE : UCS_OK, "get a descriptor");
    return write_contact(address, capacity);
}

void opal_ucx_start_serving(void)
{
    opal_poller_add(&poller);
    atomic_store(&running, true);
    helper = opal_helper_spawn(serve);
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
    opal_guard_unlock();
    opal_pm_barrier();
    opal_guard_lock();
}

void opal_ucx_finalize(void)
{
    meet_outside_ucx();
    if (ucx.worker) {
        ucx_destroy_all_keys();
        ucx_close_endpoints();
    }
    meet_outside_ucx();
    if (!ucx.worker)
        return;
    opal_poller_remove(&poller);
    atomic_store(&running, false);
    eventfd_write(wakers[1].fd, 1);
    opal_parking_release(&parking);
    opal_helper_join(helper);
    close(wakers[1].fd);
    ucx.ucp_worker_destroy(ucx.worker);
    ucx.worker = NULL;
    ucx_deregister_all();
    ucx.ucp_cleanup(ucx.context);
    ucx_messages_finalize();
}
