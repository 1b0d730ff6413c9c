/* The rules of transfers and completions, and the disorder that they allow. A call that is not here is a null
 * entry in its table, so nothing passes unchecked. */
#include "strict.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONGEST_DELAY_NS 20000
/* A write that is complete but not delivered waits longest, so that a flush which trusts it shows. */
#define LONGEST_UNDELIVERED_NS 5000000
#define SCRIBBLE 0x5c

struct operation {
    enum { SEND, WRITE, READ, RECEIVE } verb;
    uint64_t due_ns, flags;
    bool has_completion; /* still to come, for the caller */
    void *context;
    fi_addr_t peer;
    struct region *region;
    struct iovec local, *local_now; /* under FI_ASYNC_IOV the second is the caller's */
    struct fi_rma_iov remote;
    size_t received;
    LIST_ENTRY(operation) link; /* among the receives */
    char copy[];
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static uint64_t within(struct domain *domain, unsigned most_ns)
{
    return now_ns() + (rand_r(&domain->seed) % 2 ? 0 : rand_r(&domain->seed) % most_ns);
}

static bool refuses(struct domain *domain)
{
    return domain->outstanding >= rules->most_outstanding || rand_r(&domain->seed) % 16 == 0;
}

static struct operation *new_operation(int verb, const void *buffer, size_t bytes, bool copies)
{
    REQUIRE(bytes <= rules->max_msg_size, "a transfer exceeds max_msg_size");
    struct operation *operation = malloc(sizeof *operation + (copies ? bytes : 0));
    *operation = (struct operation){.verb = verb, .local = {(void *)buffer, bytes}};
    operation->local_now = &operation->local;
    if (copies)
        operation->local.iov_base = memcpy(operation->copy, buffer, bytes);
    return operation;
}

static int *uses_of(const struct operation *operation)
{
    return operation->verb == RECEIVE ? &operation->region->receives : &operation->region->transfers;
}

static void expect_completion(struct operation *operation, struct region *region, void *context)
{
    operation->has_completion = true;
    operation->context = context;
    operation->region = region;
    if (region)
        ++*uses_of(operation);
    if (rules->mode & FI_CONTEXT2) {
        REQUIRE(context, "an operation has no context");
        memset(context, SCRIBBLE, sizeof(struct fi_context2));
    }
}

static ssize_t hold(struct domain *domain, struct operation *operation, fi_addr_t peer, unsigned most_ns)
{
    operation->peer = peer;
    operation->due_ns = within(domain, most_ns);
    domain->unsent[domain->unsent_count++] = operation;
    domain->outstanding++;
    return 0;
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t bytes, fi_addr_t peer)
{
    ENTER(domain, DOMAIN_OF(ep->msg, msg));
    REQUIRE(bytes <= rules->inject_size, "an injected message exceeds inject_size");
    return refuses(domain) ? -FI_EAGAIN
                           : hold(domain, new_operation(SEND, buffer, bytes, true), peer, LONGEST_DELAY_NS);
}

static ssize_t send(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor, fi_addr_t peer,
                    void *context)
{
    ENTER(domain, DOMAIN_OF(ep->msg, msg));
    struct region *region = region_for(domain, descriptor, buffer, bytes, FI_SEND);
    if (refuses(domain))
        return -FI_EAGAIN;
    struct operation *operation = new_operation(SEND, buffer, bytes, false);
    expect_completion(operation, region, context);
    return hold(domain, operation, peer, LONGEST_DELAY_NS);
}

static ssize_t receive(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor, fi_addr_t peer,
                       void *context)
{
    ENTER(domain, DOMAIN_OF(ep->msg, msg));
    struct region *region = region_for(domain, descriptor, buffer, bytes, FI_RECV);
    struct operation *operation = new_operation(RECEIVE, buffer, bytes, false);
    ssize_t error = rand_r(&domain->seed) % 16
                        ? domain->real.msg.recv(ep, buffer, bytes, NULL, peer, operation)
                        : -FI_EAGAIN;
    if (error) {
        free(operation);
        return error;
    }
    expect_completion(operation, region, context);
    LIST_INSERT_HEAD(&domain->receives, operation, link);
    return 0;
}

static ssize_t transfer(struct fid_ep *ep, int verb, const struct fi_msg_rma *message, uint64_t flags)
{
    ENTER(domain, DOMAIN_OF(ep->rma, rma));
    REQUIRE(message->iov_count == 1 && message->rma_iov_count == 1, "a transfer exceeds iov_limit");
    REQUIRE((flags & ~FI_DELIVERY_COMPLETE) == FI_COMPLETION, "a transfer has unknown flags");
    struct iovec local = *message->msg_iov;
    struct fi_rma_iov remote = *message->rma_iov;
    REQUIRE(local.iov_len == remote.len, "the two sides of a transfer differ in length");
    remote.addr = offset_in_region(domain, remote.key, remote.addr);
    struct region *region = region_for(domain, message->desc ? *message->desc : NULL, local.iov_base,
                                       local.iov_len, verb == WRITE ? FI_WRITE : FI_READ);
    if (refuses(domain))
        return -FI_EAGAIN;
    bool completes_early = verb == WRITE && !(flags & FI_DELIVERY_COMPLETE);
    struct operation *operation = new_operation(verb, local.iov_base, local.iov_len, completes_early);
    operation->flags = flags;
    operation->remote = remote;
    struct operation *reported = completes_early ? new_operation(verb, NULL, 0, false) : operation;
    expect_completion(reported, region, message->context);
    if (completes_early) {
        domain->unreported[domain->unreported_count++] = reported;
        domain->outstanding++;
    } else if (rules->mode & FI_ASYNC_IOV) {
        operation->local_now = (struct iovec *)message->msg_iov;
    }
    return hold(domain, operation, message->addr,
                completes_early ? LONGEST_UNDELIVERED_NS : LONGEST_DELAY_NS);
}

static ssize_t write_message(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return transfer(ep, WRITE, message, flags);
}

static ssize_t read_message(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return transfer(ep, READ, message, flags);
}

void impose_on_transfers(struct domain *domain)
{
    domain->real.msg = *domain->ep->msg;
    domain->real.rma = *domain->ep->rma;
    domain->ours.msg =
        (struct fi_ops_msg){sizeof(struct fi_ops_msg), .recv = receive, .send = send, .inject = inject};
    domain->ours.rma =
        (struct fi_ops_rma){sizeof(struct fi_ops_rma), .readmsg = read_message, .writemsg = write_message};
    domain->ep->msg = &domain->ours.msg;
    domain->ep->rma = &domain->ours.rma;
}

static bool pass_on(struct domain *domain, struct operation *operation)
{
    struct iovec *local = &operation->local;
    REQUIRE(memcmp(local, operation->local_now, sizeof *local) == 0, "an iovec changed under FI_ASYNC_IOV");
    struct fi_msg_rma message = {local, NULL, 1, operation->peer, &operation->remote, 1, operation, 0};
    ssize_t error =
        operation->verb == SEND    ? domain->real.msg.send(domain->ep, local->iov_base, local->iov_len, NULL,
                                                           operation->peer, operation)
        : operation->verb == WRITE ? domain->real.rma.writemsg(domain->ep, &message, operation->flags)
                                   : domain->real.rma.readmsg(domain->ep, &message, operation->flags);
    return error == 0;
}

static void pass_on_what_is_due(struct domain *domain, uint64_t now)
{
    size_t kept = 0;
    bool keeps_sends = false;
    for (size_t i = 0; i < domain->unsent_count; i++) {
        struct operation *operation = domain->unsent[i];
        bool is_send = operation->verb == SEND;
        if (operation->due_ns <= now && !(is_send && keeps_sends) && pass_on(domain, operation))
            continue;
        keeps_sends |= is_send && rules->orders_sends;
        domain->unsent[kept++] = operation;
    }
    domain->unsent_count = kept;
}

/* Returns the caller's context. */
static void *retire(struct domain *domain, struct operation *operation)
{
    void *context = operation->context;
    for (size_t i = 0; context && (rules->mode & FI_CONTEXT2) && i < sizeof(struct fi_context2); i++)
        REQUIRE(((char *)context)[i] == SCRIBBLE, "a context changed before its completion");
    if (operation->region)
        --*uses_of(operation);
    if (operation->verb == RECEIVE)
        LIST_REMOVE(operation, link);
    else
        domain->outstanding--;
    free(operation);
    return context;
}

static ssize_t read_completions(struct fid_cq *cq, void *room, size_t most)
{
    /* libfabric's own fi_trywait looks in this way. */
    if (!most)
        return DOMAIN_OF(cq->ops, cq)->real.cq.read(cq, room, most);
    ENTER(domain, DOMAIN_OF(cq->ops, cq));
    uint64_t now = now_ns();
    pass_on_what_is_due(domain, now);
    struct fi_cq_msg_entry real[32], *entries = room;
    ssize_t found = domain->real.cq.read(cq, real, sizeof real / sizeof *real);
    if (found < 0 && found != -FI_EAGAIN)
        return found;
    for (ssize_t i = 0; i < found; i++) {
        struct operation *operation = real[i].op_context;
        operation->received = real[i].len;
        operation->due_ns = within(domain, LONGEST_DELAY_NS);
        if (operation->has_completion)
            domain->unreported[domain->unreported_count++] = operation;
        else
            retire(domain, operation);
    }
    size_t count = 0;
    now = now_ns();
    for (size_t i = domain->unreported_count; i-- && count < most;) {
        struct operation *operation = domain->unreported[i];
        if (operation->due_ns > now)
            continue;
        domain->unreported[i] = domain->unreported[--domain->unreported_count];
        entries[count].len = operation->verb == RECEIVE ? operation->received : SIZE_MAX;
        entries[count].flags = operation->verb == RECEIVE ? FI_RECV : 0;
        entries[count++].op_context = retire(domain, operation);
    }
    return count ? (ssize_t)count : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    ENTER(domain, DOMAIN_OF(cq->ops, cq));
    ssize_t count = domain->real.cq.readerr(cq, entry, flags);
    if (count == 1 && entry->op_context)
        entry->op_context = retire(domain, entry->op_context);
    return count;
}

void impose_on_completions(struct domain *domain)
{
    domain->ours.cq.read = read_completions;
    domain->ours.cq.readerr = read_error;
}

/* A region that was bound has gone already. */
void drop_operations(struct domain *domain)
{
    for (struct region *region = domain->regions; region; region = region->next)
        region->receives = 0;
    for (size_t i = 0; i < domain->unsent_count; i++)
        free(domain->unsent[i]);
    for (size_t i = 0; i < domain->unreported_count; i++)
        REQUIRE(domain->unreported[i]->verb == RECEIVE, "an endpoint closes before its transfers complete");
    for (struct operation *receive; (receive = LIST_FIRST(&domain->receives)); free(receive))
        LIST_REMOVE(receive, link);
}
