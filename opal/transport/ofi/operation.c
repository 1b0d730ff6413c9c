/* The life of a send, put, get or flush.
 *
 * The provider gets an endpoint's operations in the order in which they came. Only the first in the queue,
 * and those that the provider has, hold buffers; so a buffer that the first waits for always comes back.
 * A put completes when it has been delivered, so a flush merely waits for the puts before it. */
#include "opal/base/bulk_copy.h"
#include "opal/transport/ofi/library.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SPARE 256
/* A put of this much is copied, so that it is complete locally without a round trip. */
#define LARGEST_COPIED_PUT 512
/* Copying this much costs less than registering it. */
#define LARGEST_STAGED (16 << 10)

struct ofi_operation *ofi_operation_new(struct ofi_endpoint *peer, enum ofi_verb verb)
{
    struct ofi_worker *worker = peer->worker;
    OPAL_ASSERT(opal_holds(opal_vci_lock(worker->base.vci)));
    struct ofi_operation *operation = STAILQ_FIRST(&worker->spare);
    if (OPAL_LIKELY(operation)) {
        STAILQ_REMOVE_HEAD(&worker->spare, link);
        worker->spare_count--;
    } else {
        operation = opal_malloc(sizeof *operation);
    }
    operation->verb = verb;
    operation->is_prepared = false;
    operation->times_seen_unanswered = 0;
    operation->peer = peer;
    operation->batch = NULL;
    operation->descriptor = operation->allocation = operation->destination = operation->buffer = NULL;
    operation->region = NULL;
    return operation;
}

static void release(struct ofi_operation *operation)
{
    struct ofi_worker *worker = operation->peer->worker;
    if (operation->buffer)
        ofi_buffer_return(&worker->buffers, operation->buffer);
    if (OPAL_UNLIKELY(operation->region))
        fi_close(&operation->region->fid);
    if (OPAL_UNLIKELY(operation->allocation))
        free(operation->allocation);
    if (OPAL_UNLIKELY(worker->spare_count == MOST_SPARE)) {
        free(operation);
        return;
    }
    STAILQ_INSERT_HEAD(&worker->spare, operation, link);
    worker->spare_count++;
}

static void count_in(struct ofi_operation *operation, struct opal_rdma_batch *batch)
{
    operation->batch = batch;
    batch->pending++;
    batch->peer = &operation->peer->base;
}

static void finish(struct ofi_operation *operation)
{
    struct opal_rdma_batch *batch = operation->batch;
    release(operation);
    if (batch && --batch->pending == 0 && batch->emptied)
        batch->emptied(batch);
}

static void use_buffer(struct ofi_operation *operation, char *buffer)
{
    operation->local.iov_base = operation->buffer = buffer;
    operation->descriptor = operation->peer->worker->buffers.descriptor;
    operation->is_prepared = true;
}

bool ofi_operation_take_buffer(struct ofi_operation *operation, size_t bytes)
{
    struct ofi_endpoint *peer = operation->peer;
    bool is_next = peer->common.is_connected && STAILQ_EMPTY(&peer->queued);
    char *buffer = is_next ? ofi_buffer_take(&peer->worker->buffers, bytes) : NULL;
    if (buffer)
        use_buffer(operation, buffer);
    return buffer;
}

/* Returns the new head of the queue, which has the first `bytes` of the old one. */
static struct ofi_operation *cut_to(struct ofi_operation *rest, size_t bytes)
{
    if (rest->local.iov_len <= bytes)
        return rest;
    OPAL_ASSERT(rest->batch && rest == STAILQ_FIRST(&rest->peer->queued));
    struct ofi_operation *piece = ofi_operation_new(rest->peer, rest->verb);
    piece->local = (struct iovec){rest->local.iov_base, bytes};
    piece->remote = (struct fi_rma_iov){rest->remote.addr, bytes, rest->remote.key};
    piece->remote_base = rest->remote_base;
    count_in(piece, rest->batch);
    rest->local.iov_base = (char *)rest->local.iov_base + bytes;
    rest->remote.addr += bytes;
    rest->remote.len = rest->local.iov_len -= bytes;
    STAILQ_INSERT_HEAD(&rest->peer->queued, piece, link);
    TAILQ_INSERT_BEFORE(rest, piece, rma_link);
    return piece;
}

static bool stage(struct ofi_operation *operation)
{
    char *buffer = ofi_buffer_take(&operation->peer->worker->buffers,
                                   OPAL_MIN(operation->local.iov_len, OFI_LARGEST_BUFFER));
    if (!buffer)
        return false;
    operation = cut_to(operation, OFI_LARGEST_BUFFER);
    if (operation->verb == OFI_GET)
        operation->destination = operation->local.iov_base;
    else
        opal_copy(buffer, operation->local.iov_base, operation->local.iov_len);
    use_buffer(operation, buffer);
    return true;
}

static bool register_in_place(struct ofi_operation *operation)
{
    static const uint64_t access[] = {[OFI_SEND] = FI_SEND, [OFI_PUT] = FI_WRITE, [OFI_GET] = FI_READ};
    struct iovec local = operation->local;
    if (!ofi_rdma.may_register(local.iov_len) ||
        ofi_register(operation->peer->worker, local.iov_base, local.iov_len, access[operation->verb],
                     &operation->region))
        return false;
    operation->descriptor = fi_mr_desc(operation->region);
    operation->is_prepared = true;
    return true;
}

/* Readies the head of the queue, which it may cut in two. Memory that cannot be registered goes through the
 * buffers. False if it has to wait for one. */
static OPAL_NOINLINE bool prepare(struct ofi_operation *operation)
{
    operation = cut_to(operation, ofi.longest_piece);
    if (!(ofi.mr_mode & FI_MR_LOCAL))
        return operation->is_prepared = true;
    return (operation->local.iov_len <= LARGEST_STAGED && stage(operation)) || register_in_place(operation) ||
           stage(operation);
}

static ssize_t post(struct ofi_operation *operation)
{
    const struct ofi_endpoint *peer = operation->peer;
    struct fid_ep *ep = peer->worker->ep;
    if (operation->verb == OFI_SEND)
        return fi_send(ep, operation->local.iov_base, operation->local.iov_len, operation->descriptor,
                       peer->address, operation);
    struct fi_msg_rma transfer = {.msg_iov = &operation->local,
                                  .desc = &operation->descriptor,
                                  .iov_count = 1,
                                  .addr = peer->address,
                                  .rma_iov = &operation->remote,
                                  .rma_iov_count = 1,
                                  .context = operation};
    return operation->verb == OFI_GET ? fi_readmsg(ep, &transfer, FI_COMPLETION)
                                      : fi_writemsg(ep, &transfer, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

static void set_blocked(struct ofi_endpoint *peer, bool is_blocked)
{
    if (OPAL_LIKELY(is_blocked == peer->is_blocked))
        return;
    peer->is_blocked = is_blocked;
    if (is_blocked) {
        LIST_INSERT_HEAD(&peer->worker->blocked, peer, blocked_link);
        opal_worker_note_pending(&peer->worker->base);
    } else {
        LIST_REMOVE(peer, blocked_link);
        peer->worker->base.pending--;
    }
}

int ofi_drain(struct ofi_endpoint *peer)
{
    int count = 0;
    for (struct ofi_operation *operation; (operation = STAILQ_FIRST(&peer->queued)); count++) {
        if (!operation->is_prepared && !prepare(operation))
            break;
        operation = STAILQ_FIRST(&peer->queued);
        ssize_t error = post(operation);
        if (error == -FI_EAGAIN)
            break;
        if (error)
            ofi_lost(peer, (int)-error);
        STAILQ_REMOVE_HEAD(&peer->queued, link);
        opal_worker_note_pending(&peer->worker->base);
        if (operation->verb == OFI_SEND)
            opal_count_network_send(peer->base.vci);
    }
    set_blocked(peer, !STAILQ_EMPTY(&peer->queued));
    return count;
}

void ofi_submit(struct ofi_operation *operation)
{
    struct ofi_endpoint *peer = operation->peer;
    STAILQ_INSERT_TAIL(&peer->queued, operation, link);
    if (OPAL_LIKELY(peer->common.is_connected && !peer->is_blocked))
        ofi_drain(peer);
}

static struct ofi_operation *new_transfer(enum ofi_verb verb, const struct opal_rdma_place *place,
                                          uint64_t offset, const void *local, size_t bytes)
{
    const struct ofi_key *key = place->key;
    struct ofi_operation *operation = ofi_operation_new((struct ofi_endpoint *)place->owner, verb);
    operation->local = (struct iovec){(void *)local, bytes};
    operation->remote = (struct fi_rma_iov){place->address + offset - key->base, bytes, key->key};
    operation->remote_base = key->base;
    return operation;
}

static struct ofi_transfers *list_of(const struct ofi_operation *transfer)
{
    return transfer->verb == OFI_PUT ? &transfer->peer->undelivered : &transfer->peer->unanswered;
}

static void submit_transfer(struct ofi_operation *transfer)
{
    struct ofi_endpoint *target = transfer->peer;
    size_t bytes = transfer->local.iov_len;
    TAILQ_INSERT_TAIL(list_of(transfer), transfer, rma_link);
    target->rma_bytes_in_flight += bytes;
    ofi_submit(transfer);
    if (!ofi.provider->card_serves_rma)
        ofi_keep_target_awake(target, bytes);
}

static void end_transfer(struct ofi_operation *transfer)
{
    struct ofi_endpoint *target = transfer->peer;
    size_t bytes = transfer->local.iov_len;
    TAILQ_REMOVE(list_of(transfer), transfer, rma_link);
    target->rma_bytes_in_flight -= bytes;
    if (transfer->destination)
        opal_copy(transfer->destination, transfer->buffer, bytes);
    if (target->rma_bytes_in_flight && !ofi.provider->card_serves_rma)
        ofi_keep_target_awake(target, bytes);
}

void ofi_put(const struct opal_rdma_place *to, uint64_t offset, const void *from, size_t bytes,
             struct opal_rdma_batch *batch)
{
    struct ofi_operation *put = new_transfer(OFI_PUT, to, offset, from, bytes);
    if (bytes <= LARGEST_COPIED_PUT && ofi_operation_take_buffer(put, bytes))
        memcpy(put->buffer, from, bytes);
    else
        count_in(put, batch);
    submit_transfer(put);
}

void ofi_get(const struct opal_rdma_place *from, uint64_t offset, void *to, size_t bytes,
             struct opal_rdma_batch *batch)
{
    if (!bytes)
        return;
    struct ofi_operation *get = new_transfer(OFI_GET, from, offset, to, bytes);
    count_in(get, batch);
    submit_transfer(get);
}

void ofi_flush(struct opal_endpoint *owner, struct opal_rdma_batch *batch)
{
    struct ofi_endpoint *peer = (struct ofi_endpoint *)owner;
    if (TAILQ_EMPTY(&peer->undelivered))
        return;
    struct ofi_operation *flush = ofi_operation_new(peer, OFI_FLUSH);
    count_in(flush, batch);
    TAILQ_INSERT_TAIL(&peer->undelivered, flush, rma_link);
}

void ofi_complete(struct ofi_operation *operation)
{
    struct ofi_endpoint *peer = operation->peer;
    peer->worker->base.pending--;
    peer->completions++;
    if (operation->verb == OFI_SEND)
        ofi_message_sent(operation);
    else
        end_transfer(operation);
    finish(operation);
    while ((operation = TAILQ_FIRST(&peer->undelivered)) && operation->verb == OFI_FLUSH) {
        TAILQ_REMOVE(&peer->undelivered, operation, rma_link);
        finish(operation);
    }
}

/* Messages that nobody has waited for may be left on an endpoint that never got its connection. */
void ofi_operations_finalize(struct ofi_worker *worker)
{
    for (int process = 0; process < opal_job.size; process++) {
        struct ofi_endpoint *peer = (struct ofi_endpoint *)worker->base.endpoints[process];
        for (struct ofi_operation *left; peer && (left = STAILQ_FIRST(&peer->queued)); release(left))
            STAILQ_REMOVE_HEAD(&peer->queued, link);
    }
    for (struct ofi_operation *spare; (spare = STAILQ_FIRST(&worker->spare)); free(spare))
        STAILQ_REMOVE_HEAD(&worker->spare, link);
}
