/* The rules of each provider, from its manual page and source; and opening and closing its objects. */
#include "strict.h"

#include <rdma/providers/fi_prov.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CARDS 2

/* The longest transfers are far below the real ones, so that tests reach them. */
static const struct rules all_rules[] = {
    {"cxi", "cxi", FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_ENDPOINT, 0, 0, 192, 1 << 20, 100, 1024, true,
     HAS_DESCRIPTOR},
    {"efa", "efa", FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY, FI_MR_LOCAL, 0, 4096, 1 << 20, 4096,
     512, true, REFUSES_DESCRIPTOR},
    {"opx", "opx", 0, 0, FI_CONTEXT2 | FI_ASYNC_IOV, 16, 1 << 20, SIZE_MAX, 512, false, HIDES_DESCRIPTOR},
    /* Every rule at once. */
    {"strictest", "cxi", FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT, 0,
     FI_CONTEXT2 | FI_ASYNC_IOV, 64, 256 << 10, 16, 32, false, HAS_DESCRIPTOR},
};

const struct rules *rules;
static struct fi_info *real_info;
static struct fi_ops_fabric fabric_table, real_fabric_table;

void breach(const char *what)
{
    fprintf(stderr, "strict fabric: breach of the rules of %s: %s\n", rules->name, what);
    _exit(EXIT_FAILURE);
}

struct domain *enter(struct domain *domain)
{
    REQUIRE(!atomic_exchange(&domain->is_entered, true), "two threads are in one domain");
    return domain;
}

void leave(struct domain **domain)
{
    atomic_store(&(*domain)->is_entered, false);
}

static int close_endpoint(struct fid *fid)
{
    ENTER(domain, DOMAIN_OF(fid->ops, ep_fid));
    for (struct region *region = domain->regions; region; region = region->next)
        REQUIRE(!region->is_bound, "an endpoint closes while a region is bound to it");
    int error = domain->real.ep_fid.close(fid);
    drop_operations(domain);
    domain->ep = NULL;
    return error;
}

static int open_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep, void *context)
{
    ENTER(domain, DOMAIN_OF(fid->ops, domain));
    REQUIRE(!domain->ep, "a domain gets a second endpoint");
    REQUIRE(!(info->tx_attr->op_flags & ~(FI_COMPLETION | FI_DELIVERY_COMPLETE)), "unknown default flags");
    int error = domain->real.domain.endpoint(fid, real_info, ep, context);
    if (error)
        return error;
    domain->ep = *ep;
    domain->ours.ep_fid = domain->real.ep_fid = *(*ep)->fid.ops;
    domain->ours.ep_fid.close = close_endpoint;
    (*ep)->fid.ops = &domain->ours.ep_fid;
    impose_on_transfers(domain);
    return 0;
}

static int control_queue(struct fid *fid, int command, void *argument)
{
    struct domain *domain = DOMAIN_OF(fid->ops, cq_fid);
    return rules->waiting == HAS_DESCRIPTOR ? domain->real.cq_fid.control(fid, command, argument)
                                            : -FI_ENOSYS;
}

static int open_queue(struct fid_domain *fid, struct fi_cq_attr *attributes, struct fid_cq **cq,
                      void *context)
{
    ENTER(domain, DOMAIN_OF(fid->ops, domain));
    if (attributes->format != FI_CQ_FORMAT_MSG ||
        (attributes->wait_obj != FI_WAIT_NONE && rules->waiting == REFUSES_DESCRIPTOR))
        return -FI_ENOSYS;
    int error = domain->real.domain.cq_open(fid, attributes, cq, context);
    if (error)
        return error;
    domain->ours.cq_fid = domain->real.cq_fid = *(*cq)->fid.ops;
    domain->ours.cq_fid.control = control_queue;
    (*cq)->fid.ops = &domain->ours.cq_fid;
    domain->ours.cq = domain->real.cq = *(*cq)->ops;
    (*cq)->ops = &domain->ours.cq;
    impose_on_completions(domain);
    return 0;
}

static int try_to_wait(struct fid_fabric *fabric, struct fid **queues, int count)
{
    REQUIRE(rules->waiting == HAS_DESCRIPTOR, "a wait on a queue that has no descriptor");
    ENTER(domain, DOMAIN_OF(queues[0]->ops, cq_fid));
    return domain->unsent_count || domain->unreported_count
               ? -FI_EAGAIN
               : real_fabric_table.trywait(fabric, queues, count);
}

static int close_domain(struct fid *fid)
{
    struct domain *domain = DOMAIN_OF(fid->ops, domain_fid);
    REQUIRE(!domain->ep && !domain->regions, "a domain closes before its endpoint or its regions");
    int error = domain->real.domain_fid.close(fid);
    REQUIRE(!error, "a domain closes before its other objects");
    free(domain);
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
                       void *context)
{
    REQUIRE(strcmp(rules->name, "opx") != 0 || getenv("FI_OPX_UUID"), "the job has no key of its own");
    if (strcmp(getenv("TEST_BROKEN_CARD") ?: "", info->domain_attr->name) == 0)
        return -FI_ENODEV;
    int error = real_fabric_table.domain(fabric, real_info, fid, context);
    if (error)
        return error;
    struct domain *domain = calloc(1, sizeof *domain);
    domain->fid = *fid;
    domain->mr_mode = info->domain_attr->mr_mode;
    domain->seed = strtoul(getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK") ?: "0", NULL, 10) + 1;
    domain->ours.domain_fid = domain->real.domain_fid = *(*fid)->fid.ops;
    domain->ours.domain_fid.close = close_domain;
    (*fid)->fid.ops = &domain->ours.domain_fid;
    domain->ours.domain = domain->real.domain = *(*fid)->ops;
    domain->ours.domain.endpoint = open_endpoint;
    domain->ours.domain.cq_open = open_queue;
    (*fid)->ops = &domain->ours.domain;
    impose_on_regions(domain);
    return 0;
}

static int open_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    REQUIRE(strcmp(attributes->name, "efa-direct") != 0, "efa-direct takes no message over 8 KiB");
    int error = fi_fabric(real_info->fabric_attr, fabric, context);
    if (error)
        return error;
    if (!fabric_table.domain) {
        fabric_table = real_fabric_table = *(*fabric)->ops;
        fabric_table.domain = open_domain;
        fabric_table.trywait = try_to_wait;
    }
    (*fabric)->ops = &fabric_table;
    return 0;
}

static void rename_to(char **name, const char *text)
{
    free(*name);
    *name = text ? strdup(text) : NULL;
}

static struct fi_info *new_offer(const struct fi_info *hints, const char *fabric, int card,
                                 struct fi_info *next)
{
    struct fi_info *offer = fi_dupinfo(real_info);
    char name[64];
    snprintf(name, sizeof name, "%s%d", rules->provider, card);
    rename_to(&offer->domain_attr->name, name);
    rename_to(&offer->fabric_attr->name, fabric);
    rename_to(&offer->fabric_attr->prov_name, NULL);
    offer->next = next;
    offer->mode = rules->mode;
    offer->domain_attr->mr_mode = rules->mr_mode | (rules->optional_mr_mode & hints->domain_attr->mr_mode);
    offer->ep_attr->max_msg_size = rules->max_msg_size;
    offer->ep_attr->max_order_raw_size = offer->ep_attr->max_order_waw_size = 0;
    offer->tx_attr->op_flags = hints->tx_attr->op_flags;
    offer->tx_attr->inject_size = rules->inject_size;
    offer->tx_attr->iov_limit = offer->tx_attr->rma_iov_limit = 1;
    offer->tx_attr->msg_order = offer->rx_attr->msg_order = rules->orders_sends ? FI_ORDER_SAS : 0;
    return offer;
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *hints, struct fi_info **offers)
{
    (void)node, (void)service;
    if (flags || !hints || hints->ep_attr->type != FI_EP_RDM || (rules->mode & ~hints->mode) ||
        (rules->mr_mode & ~hints->domain_attr->mr_mode))
        return -FI_ENODATA;
    if (!real_info) {
        struct fi_info *wanted = fi_dupinfo(hints);
        rename_to(&wanted->fabric_attr->prov_name, "tcp");
        wanted->tx_attr->op_flags = 0;
        int error = fi_getinfo(version, NULL, NULL, 0, wanted, &real_info);
        fi_freeinfo(wanted);
        if (error)
            return error;
    }
    *offers = NULL;
    for (int i = 2 * CARDS; i--;)
        *offers = new_offer(hints, rules->provider, i / 2, *offers);
    if (strcmp(rules->name, "efa") == 0)
        *offers = new_offer(hints, "efa-direct", 0, *offers);
    return 0;
}

static void clean_up(void)
{
    fi_freeinfo(real_info);
}

/* Its version is high enough to replace a provider of the same name. */
FI_EXT_INI
{
    static struct fi_provider provider = {
        .version = FI_VERSION(9999, 0), .getinfo = get_info, .fabric = open_fabric, .cleanup = clean_up};
    for (size_t i = 0; i < sizeof all_rules / sizeof *all_rules; i++)
        if (strcmp(all_rules[i].name, getenv("TEST_FABRIC") ?: "") == 0)
            rules = &all_rules[i];
    provider.fi_version = fi_version();
    provider.name = rules ? rules->provider : NULL;
    return rules ? &provider : NULL;
}
