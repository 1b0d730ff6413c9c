/* Starting and stopping UCX. */
#include "opal/base/verbose.h"
#include "opal/transport/pinning.h"
#include "opal/transport/ucx/library.h"

/* A worker costs a thread and a dozen descriptors. With a card it also pins some 75 MiB, on every rank. */
#define MOST_WORKERS 8
#define MOST_WORKERS_WITH_A_CARD 4

struct ucx_library ucx;

void ucx_insist(ucs_status_t status, const char *doing)
{
    if (status != UCS_OK)
        opal_fatal("UCX cannot %s: %s", doing, ucx.ucs_status_string(status));
}

static const char *create_first_worker(bool required, ucp_context_h context)
{
    ucs_status_t status = ucx_worker_create(0, context);
    if (required || status == UCS_OK) {
        ucx_insist(status, "create a worker");
        return NULL;
    }
    static char complaint[128];
    snprintf(complaint, sizeof complaint, "UCX cannot create a worker: %s", ucx.ucs_status_string(status));
    ucx.ucp_cleanup(context);
    ucx.has_card = false;
    return complaint;
}

static const char *init(bool required, struct opal_network_contact *contact, size_t capacity)
{
    if (!required && !ucx_sees_a_card()) {
        OPAL_VERBOSE(btl, "UCX is not loaded, since the kernel shows no RDMA card");
        return NULL;
    }
    ucp_context_h context = NULL;
    ucx.is_disordered = *opal_param.ucx_disorder;
    const char *complaint = ucx_open_first_context(required, &context);
    if (context)
        complaint = create_first_worker(required, context) ?: complaint;
    struct opal_worker *worker = opal_workers[0];
    if (!worker) {
        OPAL_VERBOSE(btl, "UCX does not start: %s", complaint);
        return complaint;
    }
    OPAL_VERBOSE(btl, "UCX starts %s", ucx.has_card ? "with an RDMA card" : "without a card, as asked");
    contact->has_card = ucx.has_card;
    contact->address_bytes = worker->class->get_address(worker, contact->address, capacity);
    if (ucx.card_acknowledges)
        ucx_probe_publish(contact, capacity - contact->address_bytes);
    return complaint;
}

static void start(void)
{
    opal_worker_start(opal_workers[0]);
}

/* UCX waits for ever when it cannot pin its buffers, and a finite limit was checked for one worker's. */
static int vcis(void)
{
    if (!opal_workers[0])
        return OPAL_VCIS;
    return !ucx.has_card ? MOST_WORKERS : opal_pinning_is_limited() ? 1 : MOST_WORKERS_WITH_A_CARD;
}

static void open_vci(int vci)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    if (!opal_workers[0] || opal_workers[vci])
        return;
    ucx_insist(ucx_worker_create(vci, ucx_open_another_context()), "create another worker");
    opal_worker_start(opal_workers[vci]);
    OPAL_VERBOSE(btl, "VCI %d gets a UCX worker of its own", vci);
}

static void hang_up(struct opal_worker *worker)
{
    ucx_destroy_all_keys((struct ucx_worker *)worker);
    ucx_close_endpoints((struct ucx_worker *)worker);
}

static void finalize(void)
{
    ucx_probe_stop();
    opal_workers_stop(hang_up);
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        ucx.ucp_worker_destroy(ucx_worker_of(vci)->handle);
    opal_rdma_deregister_all();
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        ucx_worker_destroy(ucx_worker_of(vci));
}

const struct opal_network opal_ucx_network = {.name = "ucx",
                                              .init = init,
                                              .start = start,
                                              .finalize = finalize,
                                              .vcis = vcis,
                                              .open_vci = open_vci,
                                              .endpoint = ucx_endpoint_of,
                                              .watch = ucx_watch,
                                              .rdma = &ucx_rdma};
