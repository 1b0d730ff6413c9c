#include "opal/transport/ucx/operation.h"

#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"
#include "opal/wait/vci.h"

#include <stdlib.h>
#include <string.h>

enum ucx_verb { UCX_SEND, UCX_PUT, UCX_GET, UCX_ATOMIC, UCX_FLUSH };

struct ucx_operation {
    enum ucx_verb verb;
    struct opal_ucx_place place;
    void *buffer;
    size_t bytes;
    struct opal_ucx_batch *batch;
    ucp_atomic_op_t atomic;
    void *result;
};

bool ucx_disordered;

/* The test mode does all that UCP may: it issues operations late and in any order, completes puts
 * locally before they have left, and never completes anything else at once. */
#define MAX_HELD 32
static struct ucx_operation held[MAX_HELD];
static unsigned held_count, seed;

struct copied_put {
    struct opal_ucx_batch batch;
    char data[];
};

void ucx_operations_init(void)
{
    seed = strtoul(opal_param.ucx_disorder, NULL, 10) + opal_job.rank;
    ucx_disordered = *opal_param.ucx_disorder;
}

static void count_down(struct opal_ucx_batch *batch)
{
    ucx.pending--;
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
        failed(((struct opal_ucx_batch *)batch)->peer, status);
    ucx.ucp_request_free(request);
    count_down(batch);
}

static OPAL_NOINLINE void await_later(ucs_status_ptr_t request, const struct opal_endpoint *peer,
                                      struct opal_ucx_batch *batch)
{
    if (UCS_PTR_IS_ERR(request))
        failed(peer, UCS_PTR_STATUS(request));
    batch->pending++;
    batch->peer = peer;
    ucx_note_pending();
}

OPAL_INLINE void issue(const struct ucx_operation *operation)
{
    const struct opal_ucx_place *place = &operation->place;
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)place->owner;
    ucp_ep_h ep = endpoint->ep;
    /* UCP reads only the fields that the mask names. */
    ucp_request_param_t wishes;
    wishes.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    wishes.cb.send = completed;
    wishes.user_data = operation->batch;
    ucs_status_ptr_t outcome;
    switch (operation->verb) {
    case UCX_SEND:
        wishes.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        wishes.flags = UCP_AM_SEND_FLAG_EAGER;
        outcome = ucx.ucp_am_send_nbx(ep, UCX_AM_ID, NULL, 0, operation->buffer, operation->bytes, &wishes);
        break;
    case UCX_PUT:
        outcome =
            ucx.ucp_put_nbx(ep, operation->buffer, operation->bytes, place->address, place->key, &wishes);
        break;
    case UCX_GET:
        outcome =
            ucx.ucp_get_nbx(ep, operation->buffer, operation->bytes, place->address, place->key, &wishes);
        break;
    case UCX_ATOMIC:
        wishes.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
        wishes.datatype = ucp_dt_make_contig(operation->bytes);
        wishes.reply_buffer = operation->result;
        outcome = ucx.ucp_atomic_op_nbx(ep, operation->atomic, operation->buffer, 1, place->address,
                                        place->key, &wishes);
        break;
    default:
        /* Flushing the whole worker is the cheaper call, but only if it finds nothing to wait for. Where it
         * does, it also waits for what other threads issue later. */
        outcome = endpoint->flushes_at_once && !ucx.pending && !opal_is_multithreaded
                      ? ucx.ucp_worker_flush_nbx(ucx.worker, &wishes)
                      : ucx.ucp_ep_flush_nbx(ep, &wishes);
        endpoint->flushes_at_once = !outcome;
    }
    if (OPAL_UNLIKELY(outcome))
        await_later(outcome, place->owner, operation->batch);
}

static void release(unsigned index)
{
    struct ucx_operation operation = held[index];
    held[index] = held[--held_count];
    for (unsigned i = 0; operation.verb == UCX_FLUSH && i < held_count;)
        if (held[i].verb == UCX_PUT && held[i].place.owner == operation.place.owner)
            release(i);
        else
            i++;
    issue(&operation);
    count_down(operation.batch);
}

/* Puts wait longest, so that a missing flush shows. */
int ucx_release_some(void)
{
    unsigned index = held_count ? rand_r(&seed) % held_count : 0;
    if (!held_count || rand_r(&seed) % (held[index].verb == UCX_PUT ? 256 : 2))
        return 0;
    release(index);
    return 1;
}

static void free_copy(struct opal_ucx_batch *batch)
{
    free(batch);
}

static OPAL_COLD void hold(struct ucx_operation operation)
{
    if (operation.verb == UCX_PUT && operation.bytes <= 1 << 20 && rand_r(&seed) % 2) {
        struct copied_put *copy = opal_malloc(sizeof *copy + operation.bytes);
        copy->batch = (struct opal_ucx_batch){.emptied = free_copy};
        operation.buffer = memcpy(copy->data, operation.buffer, operation.bytes);
        operation.batch = &copy->batch;
    }
    operation.batch->pending++;
    ucx_note_pending();
    while (held_count == MAX_HELD)
        release(rand_r(&seed) % MAX_HELD);
    held[held_count++] = operation;
}

/* The operation is written out on each side, so that the usual one never stores it. */
#define SUBMIT(...)                                                                                          \
    (OPAL_UNLIKELY(ucx_disordered) ? hold((struct ucx_operation){__VA_ARGS__})                               \
                                   : issue(&(struct ucx_operation){__VA_ARGS__}))

void ucx_send(struct opal_endpoint *to, void *message, size_t bytes, struct opal_ucx_batch *batch)
{
    SUBMIT(.verb = UCX_SEND, .place.owner = to, .buffer = message, .bytes = bytes, .batch = batch);
}

void opal_ucx_put(const struct opal_ucx_place *to, uint64_t offset, const void *from, size_t bytes,
                  struct opal_ucx_batch *batch)
{
    SUBMIT(.verb = UCX_PUT, .place = {to->owner, to->key, to->address + offset}, .buffer = (void *)from,
           .bytes = bytes, .batch = batch);
}

void opal_ucx_get(const struct opal_ucx_place *from, uint64_t offset, void *to, size_t bytes,
                  struct opal_ucx_batch *batch)
{
    SUBMIT(.verb = UCX_GET, .place = {from->owner, from->key, from->address + offset}, .buffer = to,
           .bytes = bytes, .batch = batch);
}

void opal_ucx_flush(struct opal_endpoint *owner, struct opal_ucx_batch *batch)
{
    SUBMIT(.verb = UCX_FLUSH, .place.owner = owner, .batch = batch);
}

void opal_ucx_atomic(const struct opal_ucx_place *at, enum opal_ucx_atomic operation, const void *operand,
                     void *result, size_t bytes, struct opal_ucx_batch *batch)
{
    static const ucp_atomic_op_t codes[] = {UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_OP_CSWAP};
    SUBMIT(UCX_ATOMIC, *at, (void *)operand, bytes, batch, codes[operation], result);
}
