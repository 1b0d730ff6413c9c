/* Talks to itself through libfabric, and breaks the rule that its argument names, or none. */
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *mistake;
static struct fid_domain *domain;
static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t self;
static char memory[1 << 20];

#define INSIST(error) ((error) ? abort() : (void)0)

static int makes(const char *name)
{
    return strcmp(mistake, name) == 0;
}

static void open_endpoint(void)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->data_progress = hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = strdup("cxi");
    struct fid_fabric *fabric;
    struct fid_av *av;
    char name[256];
    INSIST(fi_getinfo(FI_VERSION(1, 15), NULL, NULL, 0, hints, &info) ||
           fi_fabric(info->fabric_attr, &fabric, NULL) || fi_domain(fabric, info, &domain, NULL) ||
           fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL) ||
           fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &cq, NULL) ||
           fi_endpoint(domain, info, &ep, NULL) || fi_ep_bind(ep, &av->fid, 0) ||
           fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) || fi_enable(ep) ||
           fi_getname(&ep->fid, name, &(size_t){sizeof name}) ||
           fi_av_insert(av, name, 1, &self, 0, NULL) != 1);
}

int main(int argc, char **argv)
{
    mistake = argv[argc - 1];
    open_endpoint();
    struct fid_mr *region;
    uint64_t access = FI_REMOTE_WRITE | (makes("access") ? FI_READ : FI_WRITE);
    INSIST(fi_mr_reg(domain, memory, sizeof memory, access, 0, 0, 0, &region, NULL));
    uint64_t early_key = fi_mr_key(region);
    INSIST((!makes("unbound") && fi_mr_bind(region, &ep->fid, 0)) || fi_mr_enable(region));
    if (makes("inject"))
        fi_inject(ep, memory, 65, self);

    struct fi_context2 context;
    char outside = memory[0] = 1, *target = memory + sizeof memory / 2;
    struct iovec local = {makes("outside") ? &outside : memory, makes("long") ? sizeof memory / 2 : 1};
    struct fi_rma_iov remote = {makes("offset") ? sizeof memory / 2 : (uintptr_t)target, local.iov_len,
                                makes("key") ? early_key : fi_mr_key(region)};
    void *descriptor = makes("descriptor") ? NULL : fi_mr_desc(region);
    struct fi_msg_rma put = {&local, &descriptor, 1, self, &remote, 1, &context, 0};
    while (fi_writemsg(ep, &put, FI_COMPLETION | (makes("undelivered") ? 0 : FI_DELIVERY_COMPLETE)) ==
           -FI_EAGAIN)
        ;
    if (makes("context"))
        memset(&context, 0, sizeof context);
    if (makes("iovec"))
        local.iov_len = 0;
    if (makes("in use"))
        fi_close(&region->fid);
    while (fi_cq_read(cq, &(struct fi_cq_msg_entry){0}, 1) == -FI_EAGAIN)
        ;
    puts(*target ? "delivered" : "not delivered");
    if (!makes("bound"))
        INSIST(fi_close(&region->fid));
    return fi_close(&ep->fid);
}
