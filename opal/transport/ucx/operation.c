#include "opal/transport/ucx/operation.h"

#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"
#include "opal/wait/vci.h"

#include <stdlib.h>
#include <string.h>

enum ucx_verb { UCX_SEND, UCX_SEND_PARTS, UCX_PUT, UCX_GET, UCX_ATOMIC, UCX_FLUSH };

struct ucx_operation {
    enum ucx_verb verb;
    struct opal_rdma_place place;
    void *buffer;
    size_t bytes;
    struct opal_rdma_batch *batch;
    ucp_atomic_op_t atomic;
    void *result;
};

/* The test mode does all that UCP may: it issues operations late and in any order, completes puts
 * locally before they have left, and never completes anything else at once. */
#define MAX_HELD 32
struct ucx_disorder {
    struct ucx_operation held[MAX_HELD];
    unsigned count, seed;
};

struct copied_put {
    struct opal_rdma_batch batch;
    char data[];
};

struct ucx_disorder *ucx_disorder_new(int vci)
{
    if (!ucx.is_disordered)
        return NULL;
    struct ucx_disorder *disorder = opal_calloc(1, sizeof *disorder);
    disorder->seed = strtoul(opal_param.ucx_disorder, NULL, 10) + opal_job.rank + (size_t)vci * opal_job.size;
    return disorder;
}

static struct ucx_worker *worker_of(const struct opal_endpoint *peer)
{
    return ((const struct ucx_endpoint *)peer)->worker;
}

static void count_up(struct opal_rdma_batch *batch, struct opal_endpoint *peer)
{
    batch->pending++;
    batch->peer = peer;
    opal_worker_note_pending(&worker_of(peer)->base);
}

static void count_down(struct opal_rdma_batch *batch)
{
    worker_of(batch->peer)->base.pending--;
    if (--batch->pending == 0 && batch->emptied)
        batch->emptied(batch);
}

static _Noreturn void failed(const struct opal_endpoint *peer, ucs_status_t status)
{
    opal_fatal("lost the connection to rank %d: UCX says: %s", peer->process, ucx.ucs_status_string(status));
}

static void completed(void *request, ucs_status_t status, void *batch)
{
    if (status != UCS_OK)
        failed(((struct opal_rdma_batch *)batch)->peer, status);
    ucx.ucp_request_free(request);
    count_down(batch);
}

static OPAL_NOINLINE void await_later(ucs_status_ptr_t request, struct opal_endpoint *peer,
                                      struct opal_rdma_batch *batch)
{
    if (UCS_PTR_IS_ERR(request))
        failed(peer, UCS_PTR_STATUS(request));
    count_up(batch, peer);
}

OPAL_INLINE void issue(const struct ucx_operation *operation)
{
    const struct opal_rdma_place *place = &operation->place;
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)place->owner;
    ucp_ep_h ep = endpoint->ep;
    OPAL_ASSERT(ep && opal_holds(opal_vci_lock(endpoint->base.vci)));
    /* UCP reads only the fields that the mask names. */
    ucp_request_param_t parameters;
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    parameters.cb.send = completed;
    parameters.user_data = operation->batch;
    ucs_status_ptr_t outcome;
    switch (operation->verb) {
    case UCX_SEND_PARTS:
        parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        parameters.datatype = ucp_dt_make_iov();
        __attribute__((fallthrough));
    case UCX_SEND:
        parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        parameters.flags = UCP_AM_SEND_FLAG_EAGER;
        outcome =
            ucx.ucp_am_send_nbx(ep, UCX_AM_ID, NULL, 0, operation->buffer, operation->bytes, &parameters);
        break;
    case UCX_PUT:
        outcome =
            ucx.ucp_put_nbx(ep, operation->buffer, operation->bytes, place->address, place->key, &parameters);
        break;
    case UCX_GET:
        outcome =
            ucx.ucp_get_nbx(ep, operation->buffer, operation->bytes, place->address, place->key, &parameters);
        break;
    case UCX_ATOMIC:
        parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
        parameters.datatype = ucp_dt_make_contig(operation->bytes);
        parameters.reply_buffer = operation->result;
        outcome = ucx.ucp_atomic_op_nbx(ep, operation->atomic, operation->buffer, 1, place->address,
                                        place->key, &parameters);
        break;
    default:
        /* Flushing the whole worker is the cheaper call, but only if it finds nothing to wait for. Where it
         * does, it also waits for what other threads issue later. */
        outcome = endpoint->flushes_at_once && !endpoint->worker->base.pending && !opal_is_multithreaded
                      ? ucx.ucp_worker_flush_nbx(endpoint->worker->handle, &parameters)
                      : ucx.ucp_ep_flush_nbx(ep, &parameters);
        endpoint->flushes_at_once = !outcome;
    }
    if (OPAL_UNLIKELY(outcome))
        await_later(outcome, place->owner, operation->batch);
}

static void release(struct ucx_disorder *disorder, unsigned index)
{
    struct ucx_operation *held = disorder->held, operation = held[index];
    held[index] = held[--disorder->count];
    for (unsigned i = 0; operation.verb == UCX_FLUSH && i < disorder->count;)
        if (held[i].verb == UCX_PUT && held[i].place.owner == operation.place.owner)
            release(disorder, i);
        else
            i++;
    issue(&operation);
    count_down(operation.batch);
}

/* Puts wait longest, so that a missing flush shows. */
int ucx_release_some(struct ucx_worker *worker)
{
    struct ucx_disorder *disorder = worker->disorder;
    unsigned index = disorder->count ? rand_r(&disorder->seed) % disorder->count : 0;
    if (!disorder->count || rand_r(&disorder->seed) % (disorder->held[index].verb == UCX_PUT ? 256 : 2))
        return 0;
    release(disorder, index);
    return 1;
}

static void free_copy(struct opal_rdma_batch *batch)
{
    free(batch);
}

static OPAL_COLD void hold(struct ucx_operation operation)
{
    struct ucx_disorder *disorder = worker_of(operation.place.owner)->disorder;
    if (operation.verb == UCX_PUT && operation.bytes <= 1 << 20 && rand_r(&disorder->seed) % 2) {
        struct copied_put *copy = opal_malloc(sizeof *copy + operation.bytes);
        copy->batch = (struct opal_rdma_batch){.emptied = free_copy};
        operation.buffer = memcpy(copy->data, operation.buffer, operation.bytes);
        operation.batch = &copy->batch;
    }
    count_up(operation.batch, operation.place.owner);
    while (disorder->count == MAX_HELD)
        release(disorder, rand_r(&disorder->seed) % MAX_HELD);
    disorder->held[disorder->count++] = operation;
}

/* The operation is written out on each side, so that the usual one never stores it. */
#define SUBMIT(...)                                                                                          \
    (OPAL_UNLIKELY(ucx.is_disordered) ? hold((struct ucx_operation){__VA_ARGS__})                            \
                                      : issue(&(struct ucx_operation){__VA_ARGS__}))

void ucx_send(struct opal_endpoint *to, void *message, size_t bytes, struct opal_rdma_batch *batch)
{
    SUBMIT(.verb = UCX_SEND, .place.owner = to, .buffer = message, .bytes = bytes, .batch = batch);
}

void ucx_send_parts(struct opal_endpoint *to, ucp_dt_iov_t *parts, size_t count,
                    struct opal_rdma_batch *batch)
{
    SUBMIT(.verb = UCX_SEND_PARTS, .place.owner = to, .buffer = parts, .bytes = count, .batch = batch);
}

void ucx_put(const struct opal_rdma_place *to, uint64_t offset, const void *from, size_t bytes,
             struct opal_rdma_batch *batch)
{
    SUBMIT(.verb = UCX_PUT, .place = {to->owner, to->key, to->address + offset}, .buffer = (void *)from,
           .bytes = bytes, .batch = batch);
}

void ucx_get(const struct opal_rdma_place *from, uint64_t offset, void *to, size_t bytes,
             struct opal_rdma_batch *batch)
{
    SUBMIT(.verb = UCX_GET, .place = {from->owner, from->key, from->address + offset}, .buffer = to,
           .bytes = bytes, .batch = batch);
}

void ucx_flush(struct opal_endpoint *owner, struct opal_rdma_batch *batch)
{
    SUBMIT(.verb = UCX_FLUSH, .place.owner = owner, .batch = batch);
}

void ucx_atomic(const struct opal_rdma_place *at, enum opal_rdma_atomic operation, const void *operand,
                void *result, size_t bytes, struct opal_rdma_batch *batch)
{
    static const ucp_atomic_op_t codes[] = {UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_OP_CSWAP};
    SUBMIT(UCX_ATOMIC, *at, (void *)operand, bytes, batch, codes[operation], result);
}
