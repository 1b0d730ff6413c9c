/* Connections between the workers of one VCI. Those of VCI 0 use the addresses that the job has exchanged at
 * its start, and the others wait for worker/addresses.c. */
#include "opal/pm/pm.h"
#include "opal/transport/ucx/library.h"

static struct ucx_endpoint watched[OPAL_MOST_WATCHED];
static int watched_count;

static void endpoint_failed(void *endpoint, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    if (!opal_workers_are_closing)
        opal_fatal("lost the connection to rank %d: UCX says: %s",
                   ((struct opal_endpoint *)endpoint)->process, ucx.ucs_status_string(status));
}

static void create_ep(struct ucx_endpoint *endpoint, const void *address, bool reports_failure)
{
    ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = address,
                                  .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                  .err_handler = {endpoint_failed, endpoint}};
    if (reports_failure)
        parameters.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    ucs_status_t status = ucx.ucp_ep_create(endpoint->worker->handle, &parameters, &endpoint->ep);
    if (status != UCS_OK)
        opal_fatal("UCX cannot reach rank %d: %s; check UCX_TLS and UCX_NET_DEVICES", endpoint->base.process,
                   ucx.ucs_status_string(status));
}

/* UCX leaves out whatever cannot report a failed peer: shared memory, and from 1.16 a card's atomics and
 * gets. There the launcher reports it, or a lifeline. */
void ucx_connect(struct opal_worker_endpoint *common, const void *address)
{
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)common;
    OPAL_ASSERT(!endpoint->ep);
    create_ep(endpoint, address, !opal_proc_of(endpoint->base.process) && !endpoint->uses_card);
    common->is_connected = true;
    ucx_resume_messages(endpoint);
}

void ucx_watch(int process)
{
    if (!opal_has_card_to(process))
        return;
    OPAL_ASSERT(watched_count < OPAL_MOST_WATCHED);
    struct ucx_endpoint *endpoint = &watched[watched_count++];
    endpoint->base.process = process;
    endpoint->worker = ucx_worker_of(0);
    char room[OPAL_MODEX_BYTES];
    const struct opal_network_contact *contact = opal_network_contact(process, room);
    create_ep(endpoint, contact->address, true);
    ucx_probe_start(&endpoint->base, contact);
}

static OPAL_NOINLINE struct ucx_endpoint *open_endpoint(struct ucx_worker *worker, int process)
{
    char room[OPAL_MODEX_BYTES];
    const struct opal_network_contact *contact = opal_network_contact_or_fail(process, room);
    struct ucx_endpoint *endpoint = opal_calloc(1, sizeof *endpoint);
    endpoint->worker = worker;
    endpoint->uses_card = ucx.has_card && contact->has_card;
    bool segmented = endpoint->uses_card || (ucx.has_shared_memory && opal_proc_of(process));
    endpoint->base = (struct opal_endpoint){.transport = segmented ? &ucx_over_segments : &ucx_over_tcp,
                                            .process = process,
                                            .vci = worker->base.vci};
    opal_worker_connect(&endpoint->common, contact);
    return endpoint;
}

struct opal_endpoint *ucx_endpoint_of(int vci, int process)
{
    OPAL_ASSERT(opal_holds(opal_vci_lock(vci)));
    struct opal_worker_endpoint **known = &opal_workers[vci]->endpoints[process];
    if (!*known)
        *known = &open_endpoint(ucx_worker_of(vci), process)->common;
    return &(*known)->base;
}

/* A peer that closes first may reset the connection, which no longer matters. */
static void closed(void *request, ucs_status_t status, void *worker)
{
    (void)status;
    ucx.ucp_request_free(request);
    ((struct ucx_worker *)worker)->base.pending--;
}

static void close_endpoint(const struct ucx_endpoint *endpoint)
{
    ucp_request_param_t parameters = {.op_attr_mask =
                                          UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                      .cb.send = closed,
                                      .user_data = endpoint->worker};
    ucs_status_ptr_t outcome = ucx.ucp_ep_close_nbx(endpoint->ep, &parameters);
    if (UCS_PTR_IS_PTR(outcome))
        opal_worker_note_pending(&endpoint->worker->base);
}

void ucx_close_endpoints(struct ucx_worker *worker)
{
    for (int process = 0; process < opal_job.size; process++) {
        const struct ucx_endpoint *endpoint = (struct ucx_endpoint *)worker->base.endpoints[process];
        if (endpoint && endpoint->ep)
            close_endpoint(endpoint);
    }
    for (int i = 0; worker->base.vci == 0 && i < watched_count; i++)
        close_endpoint(&watched[i]);
}
