/* Accumulates as the network's atomics, for every origin, the target itself included.
 *
 * MPI promises atomicity only between elements of one type at one place, so the domain may depend on
 * just those two: an aligned element of 4 or 8 bytes belongs to the network, and any other to the target's
 * CPU. Each element completes before the next starts, which keeps accumulates in order. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/rdma/route.h"
#include "ompi/request/request.h"

#include <string.h>

union word {
    uint64_t wide;
    char bytes[8];
};

static bool is_complete(const void *batch)
{
    return !((const struct opal_rdma_batch *)batch)->pending;
}

static union word exchange(const struct opal_rdma_place *place, enum opal_rdma_atomic operation,
                           union word operand, union word replacement, size_t bytes)
{
    struct opal_rdma_batch batch = {0};
    place->owner->transport->rdma->atomic(place, operation, &operand, &replacement, bytes, &batch);
    opal_wait_until(is_complete, NULL, &batch);
    return replacement;
}

static bool is_integer(enum ompi_kind kind)
{
    return kind >= OMPI_KIND_INT8 && kind <= OMPI_KIND_INTEGER64;
}

/* Returns what the element held. */
static union word update(const struct opal_rdma_place *place, const struct ompi_rma *rma, union word operand,
                         size_t bytes)
{
    union word zero = {0}, guess = zero;
    enum ompi_kind kind = rma->target.type->kind;
    if (rma->action == OMPI_RMA_COMPARE_AND_SWAP) {
        memcpy(&guess, rma->compare, bytes);
        return exchange(place, OPAL_RDMA_COMPARE_AND_SWAP, guess, operand, bytes);
    }
    if (rma->op == MPI_REPLACE)
        return exchange(place, OPAL_RDMA_SWAP, operand, zero, bytes);
    if (!rma->origin.type || (rma->op == MPI_SUM && is_integer(kind)))
        return exchange(place, OPAL_RDMA_ADD, operand, zero, bytes);
    for (;;) {
        union word wanted = guess;
        rma->op->kernel[kind](&wanted, &operand, bytes, 1, 0, 0);
        union word found = exchange(place, OPAL_RDMA_COMPARE_AND_SWAP, guess, wanted, bytes);
        if (found.wide == guess.wide)
            return found;
        guess = found;
    }
}

static int update_on_cpu(struct osc_peer *peer, const struct ompi_rma *rma, uint64_t offset,
                         union word *value)
{
    MPI_Datatype basic = rma->target.type->basic;
    union word operand = *value;
    struct ompi_rma one = {.action = rma->action,
                           .rank = rma->rank,
                           .dense = basic->dense_size != 0,
                           .result = ompi_buffer_of(value, 1, basic),
                           .target = ompi_buffer_of((void *)(uintptr_t)offset, 1, basic),
                           .bytes = basic->size,
                           .low = offset,
                           .high = offset + basic->size,
                           .op = rma->op,
                           .compare = rma->compare};
    if (rma->origin.type)
        one.origin = ompi_buffer_of(&operand, 1, basic);
    int rc = osc_offer(peer, OSC_RDMA + 1, &one);
    return rc != MPI_SUCCESS ? rc : osc_flush_peer(peer, OSC_FLUSH_REMOTELY);
}

static uint64_t next_offset(struct ompi_cursor *target, size_t bytes)
{
    struct ompi_cursor any;
    struct ompi_stretch stretch;
    ompi_cursor_init_bytes(&any, NULL, bytes);
    ompi_cursor_zip(target, &any, bytes, &stretch);
    return (uintptr_t)stretch.a;
}

/* An operation that is partly outside the attached memory must change nothing. */
static bool all_attached(struct osc_rdma_route *route, struct ompi_cursor target, size_t count, size_t bytes)
{
    while (count--) {
        uint64_t offset = next_offset(&target, bytes);
        if (!osc_rdma_locate(route, offset, offset + 1) && !route->latest.high)
            return false;
    }
    return true;
}

static int update_element(struct osc_rdma_route *route, const struct ompi_rma *rma, uint64_t offset,
                          size_t bytes, union word *value)
{
    struct osc_peer *peer = route->route.peer;
    bool reached = osc_rdma_locate(route, offset, offset + bytes);
    /* The other origins use the card for this element, so the CPU would not be atomic against them. */
    if (route->latest.registered && !route->latest.key)
        return ompi_fail(MPI_ERR_INTERN,
                         "%s cannot use the key to rank %d's %s, which acc_single_intrinsic needs",
                         opal_network->name, peer->core.rank, ompi_osc_label(peer->module->window));
    struct opal_rdma_place place = route->place;
    place.address += offset;
    if (!reached || place.address % bytes)
        return update_on_cpu(peer, rma, offset, value);
    *value = update(&place, rma, *value, bytes);
    route->bytes_by_atomics += bytes;
    return MPI_SUCCESS;
}

int osc_rdma_accumulate(struct osc_rdma_route *route, const struct ompi_rma *rma)
{
    struct osc_peer *peer = route->route.peer;
    size_t bytes = ompi_kind_size[rma->target.type->kind];
    if (bytes != 4 && bytes != 8)
        return OSC_DECLINED;
    struct ompi_cursor cursors[3];
    struct ompi_cursor *target = osc_cursor_at(&cursors[0], rma->target, rma->skip);
    struct ompi_cursor *origin = osc_cursor_at(&cursors[1], rma->origin, 0);
    struct ompi_cursor *result = osc_cursor_at(&cursors[2], rma->result, rma->skip);
    if (peer->lock_pending)
        peer->sync->await_lock(peer);
    if (peer->module->regions && !all_attached(route, *target, rma->bytes / bytes, bytes))
        return OSC_DECLINED;

    int rc = MPI_SUCCESS;
    for (size_t done = 0; done < rma->bytes && rc == MPI_SUCCESS; done += bytes) {
        union word value = {0};
        if (origin)
            ompi_cursor_pack(origin, &value, bytes);
        rc = update_element(route, rma, next_offset(target, bytes), bytes, &value);
        if (result && rc == MPI_SUCCESS)
            ompi_cursor_unpack(result, &value, bytes);
    }
    if (rma->request && rc == MPI_SUCCESS)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    return rc;
}
