/* Ordered active messages over UCP's unordered ones: each carries a sequence number. */
#include "opal/base/bulk_copy.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/transport/tcp/tcp.h"
#include "opal/transport/ucx/operation.h"
#include "opal/wait/status_query.h"

#include <stdlib.h>
#include <string.h>

#define MAX_MESSAGE ((64 << 10) + 128)
/* More than this on its way to one peer counts as a backlog. */
#define MAX_BYTES_IN_FLIGHT (256 << 10)
#define SMALL_PACKET 256

struct header {
    uint32_t rank : 24;
    uint32_t tag : 8;
    uint32_t sequence;
};

struct packet {
    struct opal_ucx_batch batch;
    struct ucx_endpoint *to;
    size_t bytes;
    struct header header;
    char message[];
};

struct ucx_early {
    struct ucx_early *next;
    size_t bytes;
    struct header header;
    char message[];
};

static const struct opal_transport over_tcp, over_segments;
static struct ucx_endpoint **endpoints, watched[UCX_MOST_WATCHED];
static int watched_count;
static struct packet *reserved, *spare; /* `spare` holds SMALL_PACKET bytes */

static void endpoint_failed(void *endpoint, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    if (!ucx.closing)
        opal_fatal("lost the connection to rank %d: UCX says: %s",
                   ((struct opal_endpoint *)endpoint)->process, ucx.ucs_status_string(status));
}

const struct ucx_contact *ucx_contact_of(int rank)
{
    static _Alignas(8) char modex[OPAL_MODEX_BYTES];
    size_t before = sizeof(struct opal_tcp_contact);
    return opal_pm_modex(rank, modex) > before ? (const struct ucx_contact *)(modex + before) : NULL;
}

bool opal_ucx_has_rdma_to(int rank)
{
    const struct ucx_contact *contact = opal_ucx_has_rdma() ? ucx_contact_of(rank) : NULL;
    return contact && contact->has_rdma;
}

static void connect_to(struct ucx_endpoint *endpoint, const struct ucx_contact *contact, bool reports_failure)
{
    ucp_ep_params_t wishes = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)contact->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {endpoint_failed, endpoint}};
    if (reports_failure)
        wishes.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    ucs_status_t status = ucx.ucp_ep_create(ucx.worker, &wishes, &endpoint->ep);
    if (status != UCS_OK)
        opal_fatal("UCX cannot reach rank %d: %s; check UCX_TLS and UCX_NET_DEVICES", endpoint->base.process,
                   ucx.ucs_status_string(status));
}

void opal_ucx_watch(int rank)
{
    struct ucx_endpoint *endpoint = &watched[watched_count++];
    endpoint->base.process = rank;
    const struct ucx_contact *contact = ucx_contact_of(rank);
    connect_to(endpoint, contact, true);
    ucx_probe_start(&endpoint->base, contact);
}

struct opal_endpoint *opal_ucx_open(int vci, int rank)
{
    (void)vci;
    if (endpoints[rank])
        return &endpoints[rank]->base;
    const struct ucx_contact *contact = ucx_contact_of(rank);
    if (!contact || !contact->address_bytes)
        opal_fatal("rank %d has not started UCX; give every rank the same parameters", rank);
    struct ucx_endpoint *endpoint = opal_calloc(1, sizeof *endpoint);
    bool by_rdma = opal_ucx_has_rdma() && contact->has_rdma;
    bool segmented = by_rdma || (ucx.has_shared_memory && opal_proc_of(rank));
    endpoint->base =
        (struct opal_endpoint){.transport = segmented ? &over_segments : &over_tcp, .process = rank};
    /* UCX leaves out whatever cannot report a failed peer: shared memory, and from 1.16 a card's atomics and
     * gets. There the launcher reports it, or a lifeline. */
    connect_to(endpoint, contact, !opal_proc_of(rank) && !by_rdma);
    endpoints[rank] = endpoint;
    return &endpoint->base;
}

static void count_in_flight(struct ucx_endpoint *to, size_t bytes)
{
    to->bytes_in_flight = bytes;
    to->base.backlog_bytes = bytes > MAX_BYTES_IN_FLIGHT ? bytes - MAX_BYTES_IN_FLIGHT : 0;
}

/* Small packets count as large ones would, since each holds a UCP request. */
static size_t weight_of(const struct packet *packet)
{
    return OPAL_MAX(packet->bytes, SMALL_PACKET);
}

static void recycle(struct packet *packet)
{
    if (!spare && packet->bytes <= SMALL_PACKET)
        spare = packet;
    else
        free(packet);
}

static void packet_sent(struct opal_ucx_batch *batch)
{
    struct packet *packet = (struct packet *)batch;
    count_in_flight(packet->to, packet->to->bytes_in_flight - weight_of(packet));
    recycle(packet);
}

static void *reserve(struct opal_endpoint *to, size_t bytes)
{
    if (spare && bytes <= SMALL_PACKET) {
        reserved = spare;
        spare = NULL;
    } else {
        reserved = opal_malloc(sizeof *reserved + OPAL_MAX(bytes, SMALL_PACKET));
    }
    reserved->to = (struct ucx_endpoint *)to;
    reserved->bytes = bytes;
    return reserved->message;
}

static void commit(struct opal_endpoint *to, opal_am_tag tag, size_t bytes)
{
    struct packet *packet = reserved;
    opal_count_network_send(0);
    packet->batch = (struct opal_ucx_batch){.emptied = packet_sent};
    packet->header = (struct header){.rank = opal_job.rank, .tag = tag, .sequence = packet->to->sent++};
    ucx_send(to, &packet->header, sizeof packet->header + bytes, &packet->batch);
    if (packet->batch.pending)
        count_in_flight(packet->to, packet->to->bytes_in_flight + weight_of(packet));
    else
        recycle(packet);
}

static void deliver(struct ucx_endpoint *from, unsigned tag, const void *message, size_t bytes)
{
    from->delivered++;
    opal_count_network_receive(0);
    opal_am_deliver(&from->base, tag, message, bytes);
}

/* Runs inside UCP's progress, where making an endpoint or unpacking a key is best left alone, or inside a
 * send to ourselves, where no handler may run. */
static ucs_status_t receive(void *unused, const void *no_header, size_t no_header_bytes, void *data,
                            size_t bytes, const ucp_am_recv_param_t *about)
{
    (void)unused, (void)no_header, (void)no_header_bytes;
    opal_am_prefetch(data, bytes);
    struct header header;
    if (ucx.closing || bytes < sizeof header || (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        return UCS_OK;
    memcpy(&header, data, sizeof header);
    if (header.rank >= opal_job.size)
        return UCS_OK;
    const char *message = (const char *)data + sizeof header;
    bytes -= sizeof header;
    struct ucx_endpoint *from = endpoints[header.rank];
    if (from && !from->early && header.sequence == from->delivered && bytes <= MAX_MESSAGE &&
        header.tag < OPAL_AM_TAGS && !(opal_am_flags[header.tag] & OPAL_AM_USES_NETWORK) &&
        header.rank != opal_job.rank) {
        static _Alignas(OPAL_CACHE_LINE) char aligned[MAX_MESSAGE];
        if ((uintptr_t)message % 8) {
            opal_copy(aligned, message, bytes);
            message = aligned;
        }
        deliver(from, header.tag, message, bytes);
        return UCS_OK;
    }
    struct ucx_early *copy = opal_malloc(sizeof *copy + bytes);
    *copy = (struct ucx_early){.next = ucx.held, .bytes = bytes, .header = header};
    memcpy(copy->message, message, bytes);
    ucx.held = copy;
    return UCS_OK;
}

int ucx_deliver_held_messages(void)
{
    int count = 0;
    for (struct ucx_early *copy; (copy = ucx.held); count++) {
        ucx.held = copy->next;
        struct ucx_endpoint *from = (struct ucx_endpoint *)opal_ucx_open(0, copy->header.rank);
        struct ucx_early **link = &from->early;
        while (*link && (int32_t)((*link)->header.sequence - copy->header.sequence) < 0)
            link = &(*link)->next;
        copy->next = *link;
        *link = copy;
        while ((copy = from->early) && copy->header.sequence == from->delivered) {
            from->early = copy->next;
            deliver(from, copy->header.tag, copy->message, copy->bytes);
            free(copy);
        }
    }
    return count;
}

#define ENTRIES .name = "ucx", .max_message = MAX_MESSAGE, .reserve = reserve, .commit = commit
static const struct opal_transport over_tcp = {ENTRIES, .batch_bytes = 32 << 10};
/* UCX's shared-memory and RC transports have segments of 8,256 bytes. A longer message is copied once more,
 * to join its parts, and nothing of it is served until all has arrived. */
static const struct opal_transport over_segments = {ENTRIES, .fragment_bytes = 8 << 10,
                                                    .batch_bytes = 4 << 10};

void ucx_messages_init(void)
{
    endpoints = opal_calloc(opal_job.size, sizeof(struct ucx_endpoint *));
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .id = UCX_AM_ID,
                                      .flags = UCP_AM_FLAG_WHOLE_MSG,
                                      .cb = receive};
    ucx_insist(ucx.ucp_worker_set_am_recv_handler(ucx.worker, &handler), "take active messages");
}

/* A peer that closes first may reset the connection, which no longer matters. */
static void closed(void *request, ucs_status_t status, void *unused)
{
    (void)status, (void)unused;
    ucx.ucp_request_free(request);
    ucx.pending--;
}

static void close_endpoint(const struct ucx_endpoint *endpoint)
{
    ucp_request_param_t wishes = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK, .cb.send = closed};
    ucs_status_ptr_t outcome = ucx.ucp_ep_close_nbx(endpoint->ep, &wishes);
    if (UCS_PTR_IS_PTR(outcome))
        ucx_note_pending();
}

void ucx_close_endpoints(void)
{
    for (int rank = 0; rank < opal_job.size; rank++)
        if (endpoints[rank])
            close_endpoint(endpoints[rank]);
    for (int i = 0; i < watched_count; i++)
        close_endpoint(&watched[i]);
}

void ucx_messages_finalize(void)
{
    for (int rank = 0; rank < opal_job.size; rank++)
        free(endpoints[rank]);
    free(endpoints);
    free(spare);
}

bool opal_ucx_reads_remotely(const struct opal_endpoint *endpoint)
{
    return endpoint->transport->commit == commit &&
           (ucx_disordered || (!opal_proc_of(endpoint->process) && opal_ucx_has_rdma_to(endpoint->process)));
}
