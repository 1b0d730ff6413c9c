#include "ompi/mca/osc/base/apply.h"

#include <string.h>

/* What is fetched and then combined should still be in the first-level cache. */
#define TWICE_READ_BYTES 4096

/* Rows whose elements all start in one block. With no origin, side `b` of the stretch is the result. */
OPAL_INLINE void accumulate_rows(const struct osc_work *work, const struct ompi_stretch *stretch,
                                 char *target, char *other, size_t length, size_t rows)
{
    opal_spinlock *lock = ompi_osc_lock_of(work->stripes, (uintptr_t)target - work->shift);
    opal_spin_lock(lock);
    if (!work->origin) {
        ompi_copy_rows(other, target, length, rows, stretch->b_stride, stretch->a_stride);
    } else if (!work->result) {
        work->kernel(target, other, length, rows, stretch->a_stride, stretch->b_stride);
    } else {
        for (size_t row = 0; row < rows; row++)
            ompi_cursor_unpack(work->result, target + (ptrdiff_t)row * stretch->a_stride, length);
        work->kernel(target, other, length, rows, stretch->a_stride, stretch->b_stride);
    }
    opal_spin_unlock(lock);
}

OPAL_INLINE size_t left_in_block(const struct osc_work *work, const char *target)
{
    return OMPI_OSC_BLOCK_BYTES - ((uintptr_t)target - work->shift) % OMPI_OSC_BLOCK_BYTES;
}

static void accumulate_long_row(const struct osc_work *work, const struct ompi_stretch *stretch, char *target,
                                char *other)
{
    size_t element = ompi_kind_size[work->kind];
    size_t most = work->origin && work->result ? TWICE_READ_BYTES : OMPI_OSC_BLOCK_BYTES;
    for (size_t done = 0, part; done < stretch->length; done += part) {
        part = (OPAL_MIN(left_in_block(work, target + done), most) + element - 1) / element * element;
        part = OPAL_MIN(part, stretch->length - done);
        accumulate_rows(work, stretch, target + done, other + done, part, 1);
    }
}

static void accumulate_stretch(const struct osc_work *work, const struct ompi_stretch *stretch)
{
    for (size_t row = 0, rows; row < stretch->rows; row += rows) {
        char *target = stretch->a + (ptrdiff_t)row * stretch->a_stride;
        char *other = stretch->b + (ptrdiff_t)row * stretch->b_stride;
        size_t room = left_in_block(work, target);
        rows = 1;
        if (stretch->length > room) {
            accumulate_long_row(work, stretch, target, other);
            continue;
        }
        if (stretch->a_stride > 0 && stretch->rows - row > 1)
            rows = OPAL_MIN(stretch->rows - row, (room - stretch->length) / stretch->a_stride + 1);
        accumulate_rows(work, stretch, target, other, stretch->length, rows);
    }
}

/* An element with a hole spans two runs, so runs do not show where elements start. */
static void accumulate_with_holes(const struct osc_work *work)
{
    ompi_osc_lock_stripes(work->stripes, OMPI_OSC_ALL_STRIPES);
    if (work->result) {
        struct ompi_cursor target = *work->target;
        ompi_cursor_copy(work->result, &target, work->bytes);
    }
    if (work->origin)
        ompi_op_apply(work->kernel, work->kind, work->target, work->origin, work->bytes);
    ompi_osc_unlock_stripes(work->stripes, OMPI_OSC_ALL_STRIPES);
}

static void accumulate(const struct osc_work *work)
{
    if (OPAL_UNLIKELY(work->kind == OMPI_KIND_SHORT_INT)) {
        accumulate_with_holes(work);
        return;
    }
    struct ompi_cursor *other = work->origin ? work->origin : work->result;
    for (size_t left = work->bytes; left;) {
        struct ompi_stretch stretch;
        left -= ompi_cursor_zip(work->target, other, left, &stretch);
        accumulate_stretch(work, &stretch);
    }
}

static void compare_and_swap(const struct osc_work *work)
{
    char *target = (char *)work->target->at;
    char before[OMPI_LARGEST_SWAP];
    opal_spinlock *lock = ompi_osc_lock_of(work->stripes, work->target->at - work->shift);
    opal_spin_lock(lock);
    memcpy(before, target, work->bytes);
    if (memcmp(before, work->compare, work->bytes) == 0)
        memcpy(target, (const void *)work->origin->at, work->bytes);
    opal_spin_unlock(lock);
    memcpy((void *)work->result->at, before, work->bytes);
}

void osc_apply(const struct osc_work *work)
{
    switch (work->action) {
    case OMPI_RMA_PUT:
        ompi_cursor_copy(work->target, work->origin, work->bytes);
        break;
    case OMPI_RMA_GET:
        ompi_cursor_copy(work->result, work->target, work->bytes);
        break;
    case OMPI_RMA_ACCUMULATE:
        accumulate(work);
        break;
    case OMPI_RMA_COMPARE_AND_SWAP:
        compare_and_swap(work);
        break;
    }
}
