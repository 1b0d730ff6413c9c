/* Accumulates as UCP atomics, for every origin, the target itself included.
 *
 * MPI promises atomicity only between elements of one type at one place, so the domain may depend on
 * just those two: an aligned element of 4 or 8 bytes belongs to UCP, and any other to the target's CPU.
 * Each element completes before the next starts, which keeps accumulates in order. */
#include "ompi/mca/osc/ucx/state.h"
#include "ompi/request/request.h"

#include <string.h>

union word {
    uint64_t wide;
    char bytes[8];
};

static union word exchange(const struct opal_ucx_place *place, enum opal_ucx_atomic operation,
                           union word operand, union word replacement, size_t bytes)
{
    struct opal_ucx_batch batch = {0};
    opal_ucx_atomic(place, operation, &operand, &replacement, bytes, &batch);
    OPAL_WAIT_UNTIL(!batch.pending);
    return replacement;
}

static bool is_integer(enum ompi_kind kind)
{
    return kind >= OMPI_KIND_INT8 && kind <= OMPI_KIND_INTEGER64;
}

/* Returns what the element held. */
static union word update(const struct opal_ucx_place *place, const struct ompi_rma *rma, union word operand,
                         size_t bytes)
{
    union word zero = {0}, guess = zero;
    enum ompi_kind kind = rma->target.type->kind;
    if (rma->action == OMPI_RMA_COMPARE_AND_SWAP) {
        memcpy(&guess, rma->compare, bytes);
        return exchange(place, OPAL_UCX_COMPARE_AND_SWAP, guess, operand, bytes);
    }
    if (rma->op == MPI_REPLACE)
        return exchange(place, OPAL_UCX_SWAP, operand, zero, bytes);
    if (!rma->origin.type || (rma->op == MPI_SUM && is_integer(kind)))
        return exchange(place, OPAL_UCX_ADD, operand, zero, bytes);
    for (;;) {
        union word wanted = guess;
        rma->op->kernel[kind](&wanted, &operand, bytes, 1, 0, 0);
        union word found = exchange(place, OPAL_UCX_COMPARE_AND_SWAP, guess, wanted, bytes);
        if (found.wide == guess.wide)
            return found;
        guess = found;
    }
}

static int update_on_cpu(struct ompi_osc_window *window, const struct ompi_rma *rma, uint64_t offset,
                         union word *value)
{
    MPI_Datatype basic = rma->target.type->basic;
    union word operand = *value;
    struct ompi_rma one = {.action = rma->action,
                           .rank = rma->rank,
                           .result = ompi_buffer_of(value, 1, basic),
                           .target = ompi_buffer_of((void *)(uintptr_t)offset, 1, basic),
                           .bytes = basic->size,
                           .low = offset,
                           .high = offset + basic->size,
                           .op = rma->op,
                           .compare = rma->compare};
    if (rma->origin.type)
        one.origin = ompi_buffer_of(&operand, 1, basic);
    int rc = osc_base_transfer(window, &one);
    return rc != MPI_SUCCESS ? rc : osc_base_flush(window, rma->rank, false);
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
static bool all_attached(struct osc_module *module, struct osc_ucx_peer *peer, struct ompi_cursor target,
                         size_t count, size_t bytes)
{
    struct opal_ucx_place place;
    while (count--) {
        uint64_t offset = next_offset(&target, bytes);
        if (!osc_ucx_locate(module, peer, offset, offset + 1, &place) &&
            (offset < peer->latest.low || offset >= peer->latest.high))
            return false;
    }
    return true;
}

int osc_ucx_accumulate(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct osc_module *module = window->module;
    size_t bytes = ompi_kind_size[rma->target.type->kind];
    if (bytes != 4 && bytes != 8)
        return osc_base_transfer(window, rma);
    struct osc_ucx_peer *peer = osc_ucx_peer_of(module, rma->rank);
    struct ompi_cursor cursors[3];
    struct ompi_cursor *target = osc_cursor_at(&cursors[0], rma->target, rma->skip);
    struct ompi_cursor *origin = osc_cursor_at(&cursors[1], rma->origin, 0);
    struct ompi_cursor *result = osc_cursor_at(&cursors[2], rma->result, rma->skip);
    if (window->regions && !all_attached(module, peer, *target, rma->bytes / bytes, bytes))
        return osc_base_transfer(window, rma);
    osc_channel_hold_lock(peer->channel);

    int rc = MPI_SUCCESS;
    for (size_t done = 0; done < rma->bytes && rc == MPI_SUCCESS; done += bytes) {
        uint64_t offset = next_offset(target, bytes);
        union word value = {0};
        if (origin)
            ompi_cursor_pack(origin, &value, bytes);
        struct opal_ucx_place place;
        if (osc_ucx_locate(module, peer, offset, offset + bytes, &place) &&
            (place.address += offset) % bytes == 0) {
            value = update(&place, rma, value, bytes);
            osc_ucx_state_of(window)->bytes_by_atomics += bytes;
        } else {
            rc = update_on_cpu(window, rma, offset, &value);
        }
        if (result && rc == MPI_SUCCESS)
            ompi_cursor_unpack(result, &value, bytes);
    }
    if (rma->request && rc == MPI_SUCCESS)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    return rc;
}
