/* The providers that we know, and choosing one. */
#include "opal/base/verbose.h"
#include "opal/transport/ofi/library.h"
#include "opal/transport/pinning.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* From this version on, EFA uses its card for RDMA wherever it can. The structures are still those of 1.15.
 */
#define LATEST_API_VERSION FI_VERSION(1, 18)
/* FI_PROGRESS_CONTROL_UNIFIED, which older headers lack. It lets a provider do without locks. As a
 * hint, libfabric 2 would drop it. */
#define CONTROL_UNIFIED ((enum fi_progress)3)
#define FIRST_WITH_UNIFIED_PROGRESS FI_VERSION(1, 21)
#define MOST_OFFERS 128
/* A long transfer completes piece by piece, which shows that its peer is alive. */
#define LONGEST_PIECE ((size_t)16 << 20)

#define CARD .fragment_bytes = OFI_EAGER_BYTES, .batch_bytes = 4 << 10
#define SOCKETS .is_software = true, .batch_bytes = 32 << 10, .rdma_runs_from = 4 << 10

/* Those with a name are tried in this order. The last stands for any other. */
static const struct ofi_provider providers[] = {
    {"cxi", "/sys/class/cxi/cxi*", CARD, .card_serves_rma = true, .joins_all_cards = true},
    {"efa", "/sys/bus/pci/drivers/efa/*:*", CARD, .pins_within_limit = true, .joins_all_cards = true,
     .caches_own_buffers = true},
    {"opx", "/sys/bus/pci/drivers/hfi[0-9]/*:*", CARD, .rdma_runs_from = 512},
    {"verbs", CARD, .card_serves_rma = true, .pins_within_limit = true, .acknowledges_early = true},
    {"shm", .is_software = true, .is_on_one_node = true, .batch_bytes = 2 << 10, .rdma_runs_from = 4000},
    {"tcp", SOCKETS},
    {"net", SOCKETS},
    {"sockets", SOCKETS},
    {NULL, CARD, .acknowledges_early = true},
};
#define FOR_EACH_PROVIDER(provider)                                                                          \
    for (const struct ofi_provider *provider = providers; provider < providers + OPAL_COUNT_OF(providers);   \
         provider++)

static bool node_has_card_for(const struct ofi_provider *provider)
{
    if (!provider->sign)
        return false;
    glob_t found;
    bool matches = glob(provider->sign, 0, NULL, &found) == 0;
    globfree(&found);
    return matches;
}

bool ofi_sees_a_card(void)
{
    FOR_EACH_PROVIDER (provider)
        if (node_has_card_for(provider))
            return true;
    return false;
}

/* A layered provider is named as in "verbs;ofi_rxm". */
static const struct ofi_provider *provider_of(const struct fi_info *offer)
{
    const char *name = offer->fabric_attr->prov_name;
    size_t length = strcspn(name, ";");
    const struct ofi_provider *provider = providers;
    while (provider->name &&
           !(strlen(provider->name) == length && strncmp(provider->name, name, length) == 0))
        provider++;
    return provider;
}

/* NULL if it has none. */
static struct fi_info *ask_for_offers(const struct ofi_provider *provider)
{
    struct fi_info *hints = ofi.fi_dupinfo(NULL), *offers = NULL;
    if (!hints)
        opal_fatal("out of memory");
    /* opx does not infer the directions. */
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    struct fi_domain_attr *domain = hints->domain_attr;
    domain->threading = FI_THREAD_DOMAIN;
    domain->control_progress = domain->data_progress = FI_PROGRESS_MANUAL;
    domain->resource_mgmt = FI_RM_ENABLED;
    domain->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT |
                      (provider->caches_own_buffers ? 0 : FI_MR_LOCAL);
    hints->fabric_attr->prov_name = (char *)provider->name;
    uint32_t version = ofi.fi_version();
    int error = ofi.fi_getinfo(OPAL_MIN(version, LATEST_API_VERSION), NULL, NULL, 0, hints, &offers);
    hints->fabric_attr->prov_name = NULL;
    ofi.fi_freeinfo(hints);
    return error ? NULL : offers;
}

/* EFA's direct fabric reports the limit of its RDMA as that of its messages, which have only 8 KiB. rxd
 * imitates RDMA over datagrams, and would hide that a card cannot make connections. */
static bool can_serve(const struct fi_info *offer)
{
    return offer->ep_attr->max_msg_size >= OFI_MAX_PACKET &&
           !strstr(offer->fabric_attr->prov_name, "ofi_rxd") &&
           strcmp(offer->fabric_attr->name ?: "", "efa-direct") != 0;
}

/* The first thing that went wrong is the most telling. */
static char complaint[256];

static void complain(const char *text)
{
    OPAL_VERBOSE(btl, "%s", text);
    if (!*complaint)
        snprintf(complaint, sizeof complaint, "%s", text);
}

static void open_with(const struct ofi_provider *provider, const struct fi_info *offer)
{
    ofi.info = ofi.fi_dupinfo(offer);
    if (!ofi.info)
        opal_fatal("out of memory");
    /* Only puts ask for delivery. */
    ofi.info->tx_attr->op_flags = ofi.info->rx_attr->op_flags = FI_COMPLETION;
    if (ofi.fi_version() >= FIRST_WITH_UNIFIED_PROGRESS)
        ofi.info->domain_attr->control_progress = CONTROL_UNIFIED;
    ofi.provider = provider;
    ofi.mr_mode = offer->domain_attr->mr_mode;
    ofi.most_injected = OPAL_MIN(offer->tx_attr->inject_size, OFI_MOST_INJECTED);
    ofi.longest_piece = OPAL_MIN(offer->ep_attr->max_msg_size, LONGEST_PIECE);
    const char *failure = ofi_worker_open(0);
    if (failure) {
        complain(failure);
        ofi.fi_freeinfo(ofi.info);
    }
}

static void open_best(const struct ofi_provider *provider, struct fi_info **offers, size_t count)
{
    const char *too_low =
        provider->pins_within_limit ? opal_raise_pin_limit(OPAL_PINNED_BYTES_PER_CARD) : NULL;
    if (too_low) {
        complain(too_low);
        return;
    }
    count = ofi_sort_offers(provider, offers, count);
    for (size_t i = 0; i < count && !opal_workers[0]; i++)
        open_with(provider, offers[i]);
}

static void try_provider(const struct ofi_provider *provider)
{
    struct fi_info *all = ask_for_offers(provider), *offers[MOST_OFFERS];
    size_t count = 0;
    for (struct fi_info *offer = all; offer && count < MOST_OFFERS; offer = offer->next)
        if (provider_of(offer) == provider && can_serve(offer))
            offers[count++] = offer;
    if (count)
        open_best(provider, offers, count);
    ofi.fi_freeinfo(all);
}

const char *ofi_open_first_worker(bool required)
{
    char text[sizeof complaint];
    FOR_EACH_PROVIDER (provider) {
        /* Anybody may connect to the providers that have no card, so they are used only if asked for. */
        bool has_card = node_has_card_for(provider);
        if ((!has_card && !required) || (provider->is_on_one_node && opal_job_spans_nodes()))
            continue;
        try_provider(provider);
        if (opal_workers[0])
            return *complaint && provider->is_software && opal_job_spans_nodes() ? complaint : NULL;
        snprintf(text, sizeof text,
                 "libfabric's %s provider is missing or finds no usable port (see `fi_info -p %s` and "
                 "FI_PROVIDER)",
                 provider->name ?: "", provider->name ?: "");
        if (has_card && !(required && getenv("FI_PROVIDER")))
            complain(text);
    }
    snprintf(text, sizeof text,
             "no provider has reliable messages and RMA%s (see `fi_info`; FI_PROVIDER is \"%.64s\")",
             opal_job_spans_nodes() ? " between nodes" : "", getenv("FI_PROVIDER") ?: "");
    if (!*complaint)
        complain(text);
    return complaint;
}
