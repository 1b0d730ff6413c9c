/* Starting and stopping libfabric. */
#include "opal/base/verbose.h"
#include "opal/transport/ofi/library.h"
#include "opal/transport/pinning.h"

#include <string.h>

/* A worker costs a thread and its buffers. A card has only some hundred endpoints for all ranks of its node.
 */
#define MOST_WORKERS 8
#define MOST_WORKERS_WITH_A_CARD 4
#define MOST_WORKERS_ON_A_NODE 128

struct ofi_library ofi;

/* Never that of UCX, which is 0. */
static uint32_t protocol_of(const struct fi_info *info)
{
    uint32_t hash = info->addr_format;
    for (const char *letter = info->fabric_attr->prov_name; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    return hash << 1 | 1;
}

static const char *init(bool required, struct opal_network_contact *contact, size_t capacity)
{
    if (!required && !ofi_sees_a_card()) {
        OPAL_VERBOSE(btl, "libfabric is not loaded, since the kernel shows no card that is made for it");
        return NULL;
    }
    const char *complaint = ofi_load() ?: ofi_open_first_worker(required);
    struct opal_worker *worker = opal_workers[0];
    if (!worker && required)
        opal_fatal("cannot start libfabric: %s", complaint);
    if (!worker) {
        OPAL_VERBOSE(btl, "libfabric does not start: %s", complaint);
        return complaint;
    }
    OPAL_VERBOSE(btl, "libfabric starts with the provider %s on %s", ofi.info->fabric_attr->prov_name,
                 ofi.info->domain_attr->name);
    ofi.transport = (struct opal_transport){.name = "ofi",
                                            .max_message = OFI_MAX_MESSAGE,
                                            .fragment_bytes = ofi.provider->fragment_bytes,
                                            .batch_bytes = ofi.provider->batch_bytes,
                                            .reserve = ofi_reserve,
                                            .commit = ofi_commit,
                                            .rdma = &ofi_rdma,
                                            .rdma_runs_from = ofi.provider->rdma_runs_from};
    if (strstr(ofi.info->fabric_attr->prov_name, "ofi_rxm")) {
        ofi.transport.fragment_bytes = OFI_EAGER_BYTES;
        ofi.transport.batch_bytes = OPAL_MIN(ofi.transport.batch_bytes, OFI_EAGER_BYTES / 2);
    }
    opal_am_register(OPAL_AM_ATTENTION, ofi_take_request_for_attention, OPAL_AM_IS_REQUEST);
    contact->protocol = protocol_of(ofi.info);
    contact->has_card = !ofi.provider->is_software;
    contact->address_bytes = worker->class->get_address(worker, contact->address, capacity);
    if (opal_job_spans_nodes())
        ofi_probe_publish(contact, capacity - contact->address_bytes);
    return complaint;
}

static void start_worker(struct opal_worker *worker)
{
    opal_worker_start(worker);
    if (ofi.provider->is_on_one_node)
        ofi_unlink_file(worker);
}

static void start(void)
{
    start_worker(opal_workers[0]);
}

/* A finite limit on locked memory was checked for one worker's buffers. */
static int vcis(void)
{
    if (!opal_workers[0])
        return OPAL_VCIS;
    if (ofi.provider->is_on_one_node || (ofi.provider->pins_within_limit && opal_pinning_is_limited()))
        return 1;
    if (ofi.provider->is_software)
        return MOST_WORKERS;
    return OPAL_MIN(MOST_WORKERS_WITH_A_CARD, MOST_WORKERS_ON_A_NODE / opal_job.local_size);
}

static void open_vci(int vci)
{
    OPAL_ASSERT(opal_holds(OPAL_ALL_LOCKS));
    if (!opal_workers[0] || opal_workers[vci])
        return;
    const char *failure = ofi_worker_open(vci);
    if (failure)
        opal_fatal("%s; --mca mpi_vcis 1 needs only one endpoint for each rank", failure);
    start_worker(opal_workers[vci]);
    OPAL_VERBOSE(btl, "VCI %d gets a libfabric endpoint of its own", vci);
}

static void finalize(void)
{
    ofi_probe_stop();
    opal_workers_stop(NULL);
    opal_rdma_deregister_all();
    if (opal_workers[0])
        ofi.fi_freeinfo(ofi.info);
    OPAL_FOR_EACH_VCI (vci, opal_vcis_with_workers())
        ofi_worker_close(ofi_worker_of(vci));
}

const struct opal_network opal_ofi_network = {.name = "ofi",
                                              .init = init,
                                              .start = start,
                                              .finalize = finalize,
                                              .vcis = vcis,
                                              .open_vci = open_vci,
                                              .endpoint = ofi_endpoint_of,
                                              .watch = ofi_watch,
                                              .rdma = &ofi_rdma};
