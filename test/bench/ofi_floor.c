/* The libfabric calls behind a put or get and its flush, or a message and its answer, made directly on the
 * provider that FI_PROVIDER names. Arguments and output are those of bench.c. */
#define _GNU_SOURCE
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

#define BYTES (4 << 20)

static struct {
    _Atomic int ready, is_over;
    struct side {
        uint64_t address, key;
        char name[256];
    } sides[2];
} * shared;

static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static char *buffer, inbox[64];
static size_t bytes;
static enum { PUT, GET, MESSAGE_TRIP } verb;

static void insist(ssize_t error)
{
    if (error)
        abort();
}

static void start_libfabric(struct side *own, const struct side *other)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    insist(fi_getinfo(FI_VERSION(1, 15), NULL, NULL, 0, hints, &info));
    /* FI_PROGRESS_CONTROL_UNIFIED, as Oriel asks for. */
    if (fi_version() >= FI_VERSION(1, 21))
        info->domain_attr->control_progress = (enum fi_progress)3;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *mr;
    insist(fi_fabric(info->fabric_attr, &fabric, NULL));
    insist(fi_domain(fabric, info, &domain, NULL));
    insist(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    insist(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    insist(fi_endpoint(domain, info, &ep, NULL));
    insist(fi_ep_bind(ep, &av->fid, 0));
    insist(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    insist(fi_enable(ep));
    buffer = touched(BYTES);
    insist(fi_mr_reg(domain, buffer, BYTES, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
    own->key = fi_mr_key(mr);
    own->address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)buffer : 0;
    insist(fi_getname(&ep->fid, own->name, &(size_t){sizeof own->name}));
    shared->ready++;
    while (shared->ready < 2)
        usleep(1000);
    insist(fi_av_insert(av, other->name, 1, &peer, 0, NULL) != 1);
    insist(fi_recv(ep, inbox, sizeof inbox, NULL, FI_ADDR_UNSPEC, NULL));
}

static void await_completion(void)
{
    struct fi_cq_entry entry;
    ssize_t count;
    while ((count = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN && !shared->is_over)
        ;
    insist(count != 1 && !shared->is_over);
}

static ssize_t issue(void)
{
    const struct side *target = &shared->sides[1];
    if (verb == MESSAGE_TRIP)
        return fi_inject(ep, buffer, bytes, peer);
    struct fi_msg_rma message = {.msg_iov = &(struct iovec){buffer, bytes},
                                 .iov_count = 1,
                                 .addr = peer,
                                 .rma_iov = &(struct fi_rma_iov){target->address, bytes, target->key},
                                 .rma_iov_count = 1};
    return verb == PUT ? fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                       : fi_readmsg(ep, &message, FI_COMPLETION);
}

static void submit(void)
{
    ssize_t error;
    while ((error = issue()) == -FI_EAGAIN)
        fi_cq_read(cq, NULL, 0);
    insist(error);
}

static void be_the_target(void)
{
    verb = MESSAGE_TRIP;
    bytes = 8;
    while (await_completion(), !shared->is_over) {
        submit();
        insist(fi_recv(ep, inbox, sizeof inbox, NULL, FI_ADDR_UNSPEC, NULL));
    }
}

static double time_batch(long iterations)
{
    double began = now_ns();
    for (long i = 0; i < iterations; i++) {
        submit();
        await_completion();
        if (verb == MESSAGE_TRIP)
            insist(fi_recv(ep, inbox, sizeof inbox, NULL, FI_ADDR_UNSPEC, NULL));
    }
    return now_ns() - began;
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int is_target = fork() == 0;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    bind_to_nth_core(&allowed, is_target);
    start_libfabric(&shared->sides[is_target], &shared->sides[!is_target]);
    if (is_target)
        be_the_target();
    for (int i = 1; i < argc && !is_target; i++) {
        verb = *argv[i] == 'p' ? PUT : *argv[i] == 'g' ? GET : MESSAGE_TRIP;
        bytes = strchr(argv[i], ':') ? strtoul(strchr(argv[i], ':') + 1, NULL, 10) : 8;
        printf("%s %.2f\n", argv[i], best_per_iteration(time_batch, 1));
    }
    shared->is_over = 1;
    wait(NULL);
    return fi_close(&ep->fid);
}
