/* Starting and stopping UCX. */
#include "opal/base/verbose.h"
#include "opal/pm/pm.h"
#include "opal/transport/ucx/library.h"
#include "opal/transport/ucx/pinning.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* A worker costs a thread and a dozen descriptors. With a card it also pins some 75 MiB, on every rank. */
#define MOST_WORKERS 8
#define MOST_WORKERS_WITH_A_CARD 4

struct ucx_library ucx;

static char complaint[256]; /* why our card goes unused */

void ucx_insist(ucs_status_t status, const char *doing)
{
    if (status != UCS_OK)
        opal_fatal("UCX cannot %s: %s", doing, ucx.ucs_status_string(status));
}

static size_t write_contact(struct ucx_contact *contact, size_t capacity)
{
    ucp_worker_h worker = ucx.workers[0]->handle;
    ucp_address_t *address;
    size_t bytes;
    ucx_insist(ucx.ucp_worker_get_address(worker, &address, &bytes), "find its own address");
    if (sizeof *contact + bytes > capacity)
        opal_fatal("UCX's address takes %zu bytes, but the limit is %zu; choose devices with UCX_NET_DEVICES",
                   bytes, capacity - sizeof *contact);
    *contact = (struct ucx_contact){
        .has_card = ucx.has_card, .has_unusable_card = *complaint != 0, .address_bytes = bytes};
    memcpy(contact->address, address, bytes);
    ucx.ucp_worker_release_address(worker, address);
    bytes += sizeof *contact;
    return bytes + (ucx.card_acknowledges ? ucx_probe_publish(contact, capacity - bytes) : 0);
}

static void create_first_worker(bool required, ucp_context_h context)
{
    ucs_status_t status = ucx_worker_create(0, context);
    if (required || status == UCS_OK) {
        ucx_insist(status, "create a worker");
        return;
    }
    snprintf(complaint, sizeof complaint, "UCX cannot create a worker: %s", ucx.ucs_status_string(status));
    ucx.ucp_cleanup(context);
    ucx.has_card = false;
}

static size_t init(bool required, void *contact, size_t capacity)
{
    if (!required && !ucx_sees_a_card()) {
        OPAL_VERBOSE(btl, "UCX is not loaded, since the kernel shows no RDMA card");
        return 0;
    }
    ucp_context_h context = NULL;
    ucx.is_disordered = *opal_param.ucx_disorder;
    snprintf(complaint, sizeof complaint, "%s", ucx_open_first_context(required, &context) ?: "");
    if (context)
        create_first_worker(required, context);
    if (!ucx.workers[0]) {
        OPAL_VERBOSE(btl, "UCX does not start: %s", complaint);
        *(struct ucx_contact *)contact = (struct ucx_contact){.has_unusable_card = true};
        return sizeof(struct ucx_contact);
    }
    OPAL_VERBOSE(btl, "UCX starts %s", ucx.has_card ? "with an RDMA card" : "without a card, as asked");
    ucx_addresses_init();
    return write_contact(contact, capacity);
}

/* The lowest of them speaks for all. Each looks no further than the next, so the job reads each rank once. */
static void report_unusable_card(void)
{
    char room[OPAL_MODEX_BYTES];
    for (int rank = opal_job.rank - 1; rank >= 0; rank--) {
        const struct ucx_contact *contact = opal_network_contact(rank, room);
        if (contact && contact->has_unusable_card)
            return;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    fprintf(stderr, "warning: rank %d cannot use the RDMA card of %s, and uses TCP between nodes: %s\n",
            opal_job.rank, host, complaint);
}

static void start(void)
{
    if (*complaint)
        report_unusable_card();
    if (ucx.workers[0])
        ucx_worker_start(ucx.workers[0]);
}

/* UCX waits for ever when it cannot pin its buffers, and a finite limit was checked for one worker's. */
static int vcis(void)
{
    if (!ucx.workers[0])
        return OPAL_VCIS;
    return !ucx.has_card ? MOST_WORKERS : ucx_pinning_is_limited() ? 1 : MOST_WORKERS_WITH_A_CARD;
}

static void open_vci(int vci)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    if (!ucx.workers[0] || ucx.workers[vci])
        return;
    ucx_insist(ucx_worker_create(vci, ucx_open_another_context()), "create another worker");
    ucx_worker_start(ucx.workers[vci]);
    OPAL_VERBOSE(btl, "VCI %d gets a UCX worker of its own", vci);
}

static opal_locks vcis_with_workers(void)
{
    opal_locks set = 0;
    for (int vci = 0; vci < OPAL_VCIS; vci++)
        set |= ucx.workers[vci] ? opal_vci_lock(vci) : 0;
    return set;
}

static bool nothing_is_pending(const void *unused)
{
    (void)unused;
    size_t pending = 0;
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers())
        pending += ucx.workers[vci]->pending;
    return !pending;
}

/* Meanwhile the helpers answer peers that are still closing. */
static void meet_outside_ucx(void)
{
    opal_wait_until(nothing_is_pending, NULL, NULL);
    ucx.closing = true;
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers())
        ucx_worker_wake(ucx.workers[vci]);
    struct opal_absence absence = opal_step_out();
    opal_pm_barrier();
    opal_step_in(absence);
}

static void finalize(void)
{
    ucx_probe_stop();
    meet_outside_ucx();
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers()) {
        ucx_destroy_all_keys(ucx.workers[vci]);
        ucx_close_endpoints(ucx.workers[vci]);
    }
    meet_outside_ucx();
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers())
        ucx_worker_stop(ucx.workers[vci]);
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers())
        ucx_worker_close(ucx.workers[vci]);
    opal_rdma_deregister_all();
    OPAL_FOR_EACH_VCI (vci, vcis_with_workers())
        ucx_worker_destroy(ucx.workers[vci]);
    ucx_addresses_finalize();
    ucx.has_card = false;
}

const struct opal_network opal_ucx_network = {.name = "ucx",
                                              .init = init,
                                              .start = start,
                                              .finalize = finalize,
                                              .vcis = vcis,
                                              .open_vci = open_vci,
                                              .endpoint = ucx_endpoint_of,
                                              .has_card_to = ucx_has_card_to,
                                              .watch = ucx_watch,
                                              .rdma = &ucx_rdma};
