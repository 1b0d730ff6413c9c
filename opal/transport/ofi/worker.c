/* A VCI's objects in libfabric, its peers, and the polling of its completion queue. */
#include "opal/base/timing.h"
#include "opal/transport/ofi/library.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

#define COMPLETIONS_PER_POLL 16
/* A card fills receives while nobody polls. */
#define RECEIVES 16
#define RECEIVES_WITH_A_CARD 64
#define MOST_UNPOSTED 4

void ofi_lost(const struct ofi_endpoint *peer, int error)
{
    opal_fatal("lost the connection to rank %d: libfabric's %s provider says: %s", peer->base.process,
               ofi.info->fabric_attr->prov_name, ofi.fi_strerror(error));
}

/* The error of a receive or an injected message names no peer, so others get some time to tell more. */
static OPAL_COLD void take_error(struct ofi_worker *worker, ssize_t outcome)
{
    struct fi_cq_err_entry entry = {.err = (int)-outcome};
    if (outcome == -FI_EAVAIL && fi_cq_readerr(worker->cq, &entry, 0) != 1)
        return;
    const struct ofi_operation *operation = entry.op_context;
    if (operation && operation->verb != OFI_RECEIVE)
        ofi_lost(operation->peer, abs(entry.err));
    if (opal_workers_are_closing || worker->failed_at_ns)
        return;
    worker->unexplained_error = abs(entry.err);
    worker->failed_at_ns = opal_now_ns();
    opal_worker_note_pending(&worker->base);
}

static OPAL_NOINLINE int catch_up(struct ofi_worker *worker)
{
    if (worker->failed_at_ns && opal_now_ns() - worker->failed_at_ns > OPAL_OFI_TIME_TO_NAME_A_PEER_NS)
        opal_fatal("lost a connection, and libfabric's %s provider does not say to which rank: %s",
                   ofi.info->fabric_attr->prov_name, ofi.fi_strerror(worker->unexplained_error));
    int work = 0;
    for (struct ofi_endpoint *peer = LIST_FIRST(&worker->blocked), *next; peer; peer = next) {
        next = LIST_NEXT(peer, blocked_link);
        work += ofi_drain(peer);
    }
    return work;
}

static int poll_worker(int vci)
{
    struct ofi_worker *worker = ofi_worker_of(vci);
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_POLL];
    ssize_t count = fi_cq_read(worker->cq, entries, COMPLETIONS_PER_POLL);
    if (OPAL_UNLIKELY(count < 0 && count != -FI_EAGAIN))
        take_error(worker, count);
    int work = 0;
    for (; work < count; work++) {
        struct ofi_operation *operation = entries[work].op_context;
        if (operation->verb == OFI_RECEIVE)
            ofi_message_arrived(worker, operation, entries[work].len);
        else
            ofi_complete(operation);
    }
    /* Posting waits for an idle poll, so that it delays nobody. */
    if (worker->unposted_count > (work ? MOST_UNPOSTED : 0))
        ofi_post_receives(worker);
    if (OPAL_UNLIKELY(!LIST_EMPTY(&worker->blocked) || worker->failed_at_ns))
        work += catch_up(worker);
    /* We may have used up the event for completions that are still there. */
    if (work)
        opal_worker_rouse(&worker->base);
    else if (worker->awake_until_ns)
        work = ofi_may_have_served(worker);
    return opal_worker_end_poll(&worker->base, work);
}

static bool arm(struct opal_worker *base)
{
    struct ofi_worker *worker = (struct ofi_worker *)base;
    return fi_trywait(worker->fabric, &(struct fid *){&worker->cq->fid}, 1) == FI_SUCCESS;
}

static size_t get_address(struct opal_worker *base, void *address, size_t capacity)
{
    int error = fi_getname(&((struct ofi_worker *)base)->ep->fid, address, &capacity);
    if (error)
        opal_fatal("libfabric cannot find its own address: %s", ofi.fi_strerror(-error));
    return capacity;
}

static void connect_endpoint(struct opal_worker_endpoint *common, const void *address)
{
    struct ofi_endpoint *endpoint = (struct ofi_endpoint *)common;
    if (fi_av_insert(endpoint->worker->av, address, 1, &endpoint->address, 0, NULL) != 1)
        opal_fatal("libfabric's %s provider cannot reach rank %d: it refuses the address",
                   ofi.info->fabric_attr->prov_name, endpoint->base.process);
    common->is_connected = true;
    ofi_drain(endpoint);
}

static struct opal_poller poller = {
    .poll = poll_worker, .may_sleep = ofi_may_sleep, .counts_its_traffic = true};
static const struct opal_worker_class class = {&poller, arm, get_address, connect_endpoint};

static OPAL_NOINLINE void open_endpoint(struct ofi_worker *worker, int process)
{
    _Alignas(8) char room[OPAL_MODEX_BYTES];
    const struct opal_network_contact *contact = opal_network_contact_or_fail(process, room);
    struct ofi_endpoint *endpoint = opal_calloc(1, sizeof *endpoint);
    endpoint->base =
        (struct opal_endpoint){.transport = &ofi.transport, .process = process, .vci = worker->base.vci};
    endpoint->worker = worker;
    STAILQ_INIT(&endpoint->queued);
    TAILQ_INIT(&endpoint->undelivered);
    TAILQ_INIT(&endpoint->unanswered);
    worker->base.endpoints[process] = &endpoint->common;
    opal_worker_connect(&endpoint->common, contact);
}

struct opal_endpoint *ofi_endpoint_of(int vci, int process)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    struct ofi_worker *worker = ofi_worker_of(vci);
    if (!worker->base.endpoints[process])
        open_endpoint(worker, process);
    return &worker->base.endpoints[process]->base;
}

/* Some providers refuse a descriptor, and some grant one that they then cannot show. */
static int open_queue(struct ofi_worker *worker)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(worker->domain, &attributes, &worker->cq, NULL) == 0) {
        if (fi_control(&worker->cq->fid, FI_GETWAIT, &worker->base.event_fd) == 0 &&
            worker->base.event_fd >= 0)
            return 0;
        fi_close(&worker->cq->fid);
    }
    worker->cq = NULL;
    worker->base.event_fd = -1;
    attributes = (struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};
    return fi_cq_open(worker->domain, &attributes, &worker->cq, NULL);
}

static int open_objects(struct ofi_worker *worker)
{
    struct fi_av_attr table = {.type = ofi.info->domain_attr->av_type, .count = opal_job.size};
    return ofi.fi_fabric(ofi.info->fabric_attr, &worker->fabric, NULL)
        ?: fi_domain(worker->fabric, ofi.info, &worker->domain, NULL)
        ?: fi_av_open(worker->domain, &table, &worker->av, NULL)
        ?: open_queue(worker)
        ?: fi_endpoint(worker->domain, ofi.info, &worker->ep, NULL)
        ?: fi_ep_bind(worker->ep, &worker->av->fid, 0)
        ?: fi_ep_bind(worker->ep, &worker->cq->fid, FI_TRANSMIT | FI_RECV)
        ?: fi_enable(worker->ep);
}

static int open_buffers(struct ofi_worker *worker)
{
    size_t count =
        OPAL_MIN(ofi.provider->is_software ? RECEIVES : RECEIVES_WITH_A_CARD, ofi.info->rx_attr->size);
    struct ofi_buffers *buffers = &worker->buffers;
    char *room = ofi_buffers_open(buffers, count);
    if (!room)
        return -FI_ENOMEM;
    if (ofi.mr_mode & FI_MR_LOCAL) {
        int error = ofi_register(worker, buffers->start, buffers->bytes,
                                 FI_SEND | FI_RECV | FI_READ | FI_WRITE, &buffers->region);
        if (error)
            return error;
        buffers->descriptor = fi_mr_desc(buffers->region);
    }
    worker->receives = opal_calloc(count, sizeof *worker->receives);
    for (size_t i = 0; i < count; i++) {
        worker->receives[i] =
            (struct ofi_operation){.verb = OFI_RECEIVE, .buffer = room + i * OFI_LARGEST_BUFFER};
        STAILQ_INSERT_TAIL(&worker->unposted_receives, &worker->receives[i], link);
    }
    worker->unposted_count = count;
    ofi_post_receives(worker);
    return 0;
}

#define CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0)

/* An endpoint cannot close while a region is bound to it, nor another region while receives use it. */
static void close_objects(struct ofi_worker *worker)
{
    bool regions_are_bound = ofi.mr_mode & FI_MR_ENDPOINT;
    if (regions_are_bound)
        CLOSE(worker->buffers.region);
    CLOSE(worker->ep);
    if (!regions_are_bound)
        CLOSE(worker->buffers.region);
    CLOSE(worker->cq);
    CLOSE(worker->av);
    CLOSE(worker->domain);
    CLOSE(worker->fabric);
    ofi_buffers_close(&worker->buffers);
    free(worker->receives);
}

const char *ofi_worker_open(int vci)
{
    struct ofi_worker *worker = opal_calloc_lines(sizeof *worker);
    worker->base =
        (struct opal_worker){.class = &class,
                             .vci = vci,
                             .longest_sleep_ns = ofi.provider->is_software ? 0 : OPAL_OFI_LONGEST_SLEEP_NS};
    STAILQ_INIT(&worker->unposted_receives);
    STAILQ_INIT(&worker->spare);
    int error = open_objects(worker) ?: open_buffers(worker);
    if (!error) {
        opal_worker_init(&worker->base);
        return NULL;
    }
    close_objects(worker);
    free(worker);
    static char complaint[256];
    snprintf(complaint, sizeof complaint, "libfabric's %s provider cannot open an endpoint on %s: %s",
             ofi.info->fabric_attr->prov_name, ofi.info->domain_attr->name, ofi.fi_strerror(-error));
    return complaint;
}

void ofi_worker_close(struct ofi_worker *worker)
{
    ofi_operations_finalize(worker);
    close_objects(worker);
    opal_worker_free(&worker->base);
}
