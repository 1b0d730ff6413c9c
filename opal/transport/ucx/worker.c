/* A VCI's UCP worker. */
#include "opal/transport/ucx/operation.h"

#include <stdlib.h>
#include <string.h>

static int poll_worker(int vci)
{
    struct ucx_worker *worker = ucx_worker_of(vci);
    int work = (int)ucx.ucp_worker_progress(worker->handle);
    if (OPAL_UNLIKELY(worker->disorder))
        work += ucx_release_some(worker);
    return opal_worker_end_poll(&worker->base, work);
}

static bool arm(struct opal_worker *worker)
{
    return ucx.ucp_worker_arm(((struct ucx_worker *)worker)->handle) == UCS_OK;
}

static size_t get_address(struct opal_worker *worker, void *copy, size_t capacity)
{
    ucp_worker_h handle = ((struct ucx_worker *)worker)->handle;
    ucp_address_t *address;
    size_t bytes;
    ucx_insist(ucx.ucp_worker_get_address(handle, &address, &bytes), "find its own address");
    if (bytes > capacity)
        opal_fatal("UCX's address takes %zu bytes, but the limit is %zu; choose devices with UCX_NET_DEVICES",
                   bytes, capacity);
    memcpy(copy, address, bytes);
    ucx.ucp_worker_release_address(handle, address);
    return bytes;
}

static struct opal_poller poller = {
    .poll = poll_worker, .may_sleep = opal_worker_may_sleep, .counts_its_traffic = true};
static const struct opal_worker_class class = {&poller, arm, get_address, ucx_connect};

ucs_status_t ucx_worker_create(int vci, ucp_context_h context)
{
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h handle;
    ucs_status_t status = ucx.ucp_worker_create(context, &serialized, &handle);
    if (status != UCS_OK)
        return status;
    struct ucx_worker *worker = opal_calloc_lines(sizeof *worker);
    *worker = (struct ucx_worker){.base = {.class = &class, .vci = vci, .event_fd = -1},
                                  .handle = handle,
                                  .context = context,
                                  .disorder = ucx_disorder_new(vci)};
    if (!ucx.raises_no_events)
        ucx_insist(ucx.ucp_worker_get_efd(handle, &worker->base.event_fd), "give a descriptor to sleep on");
    opal_worker_init(&worker->base);
    ucx_messages_init(worker);
    return UCS_OK;
}

void ucx_worker_destroy(struct ucx_worker *worker)
{
    ucx.ucp_cleanup(worker->context);
    ucx_messages_finalize(worker);
    free(worker->disorder);
    opal_worker_free(&worker->base);
}
