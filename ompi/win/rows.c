#include "ompi/win/rows.h"

/* A wider accumulate takes its locks one at a time, so that others can work beside it. */
#define MAX_LOCKED_BYTES (2 * OMPI_OSC_BLOCK_BYTES)

/* NULL unless the buffer is one loop over runs. */
OPAL_INLINE const struct ompi_loop *only_loop(const struct ompi_buffer *buffer)
{
    if (buffer->count != 1 || !buffer->type->committed || !buffer->type->size)
        return NULL;
    const struct ompi_loop *loop = ompi_layout_root(buffer->type->layout);
    return !loop->length && loop->count > 1 ? loop : NULL;
}

/* Cuts a buffer into the same rows as `model`. */
OPAL_INLINE bool as_rows(const struct ompi_buffer *buffer, const struct ompi_loop *model, int64_t *offset,
                         int64_t *stride)
{
    const struct ompi_loop *loop = only_loop(buffer);
    *offset = loop ? loop->offset : 0;
    *stride = loop ? loop->stride : (int64_t)model->size;
    if (loop)
        return loop->size == model->size && loop->count == model->count;
    return buffer->count <= INT32_MAX &&
           buffer->count * buffer->type->dense_size == model->size * model->count;
}

bool ompi_direct_rows(MPI_Win win, enum ompi_rma_action action, const struct ompi_buffer *local, int rank,
                      MPI_Aint disp, const struct ompi_buffer *remote, MPI_Op op)
{
    if (!win || (unsigned)rank >= (unsigned)win->core.direct_size || !local->base || !local->type ||
        !remote->type || disp < 0)
        return false;
    const struct ompi_osc_target *target = &win->core.targets[rank];
    const struct ompi_loop *model = only_loop(remote) ?: only_loop(local);
    int64_t local_at, local_stride, remote_at, remote_stride, offset;
    uint64_t low, high;
    if (!model || !as_rows(local, model, &local_at, &local_stride) ||
        !as_rows(remote, model, &remote_at, &remote_stride) ||
        __builtin_mul_overflow(disp, (int64_t)target->disp_unit, &offset) ||
        __builtin_add_overflow(offset, remote_at, &offset) ||
        !ompi_osc_span(offset, model->count, remote_stride, 0, (int64_t)model->size, &low, &high) ||
        low < target->first || high - target->first > OPAL_OBSERVE(target->open_bytes))
        return false;
    char *here = (char *)local->base + local_at, *there = target->base + (offset - target->first);
    if (action == OMPI_RMA_PUT) {
        ompi_copy_rows(there, here, model->size, model->count, remote_stride, local_stride);
    } else if (action == OMPI_RMA_GET) {
        ompi_copy_rows(here, there, model->size, model->count, local_stride, remote_stride);
    } else {
        enum ompi_kind kind = remote->type->kind;
        if (!op || op == MPI_NO_OP || !op->kernel[kind] || kind != local->type->kind ||
            kind == OMPI_KIND_SHORT_INT || high - low > MAX_LOCKED_BYTES)
            return false;
        unsigned stripes = ompi_osc_stripes_between(low, high);
        ompi_osc_lock_stripes(target->stripes, stripes);
        op->kernel[kind](there, here, model->size, model->count, remote_stride, local_stride);
        ompi_osc_unlock_stripes(target->stripes, stripes);
    }
    return true;
}
