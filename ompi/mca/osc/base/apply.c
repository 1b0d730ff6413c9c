#include "ompi/mca/osc/base/apply.h"

/* A stretch of this length takes long enough to be worth a lock of its own. */
#define LONG_STRETCH_BYTES 512
/* Taking a lock costs about as much as this many elements. */
#define ELEMENTS_PER_LOCK 4

/* Rows whose elements all start in one block. With no origin, side `b` of the stretch is the result. */
OPAL_INLINE void accumulate_rows(const struct osc_work *work, const struct ompi_stretch *stretch,
                                 char *target, char *other, size_t length, size_t rows)
{
    struct ompi_osc_stripe *stripe = ompi_osc_lock_one(work->update, (uintptr_t)target - work->shift);
    if (!work->origin) {
        ompi_copy_rows(other, target, length, rows, stretch->b_stride, stretch->a_stride);
    } else if (!work->result) {
        work->kernel(target, other, length, rows, stretch->a_stride, stretch->b_stride);
    } else {
        ompi_cursor_unpack_rows(work->result, target, length, rows, stretch->a_stride);
        work->kernel(target, other, length, rows, stretch->a_stride, stretch->b_stride);
    }
    ompi_osc_unlock_stripe(stripe);
}

OPAL_INLINE size_t left_in_block(const struct osc_work *work, const char *target)
{
    return OMPI_OSC_BLOCK_BYTES - ((uintptr_t)target - work->shift) % OMPI_OSC_BLOCK_BYTES;
}

static void accumulate_long_row(const struct osc_work *work, const struct ompi_stretch *stretch, char *target,
                                char *other)
{
    size_t element = ompi_kind_size[work->kind];
    size_t most = work->origin && work->result ? OMPI_OSC_TWICE_READ_BYTES : OMPI_OSC_BLOCK_BYTES;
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

static void accumulate_by_stretch(const struct osc_work *work)
{
    struct ompi_cursor *other = work->origin ? work->origin : work->result;
    for (size_t left = work->bytes; left;) {
        struct ompi_stretch stretch;
        left -= ompi_cursor_zip(work->target, other, left, &stretch);
        accumulate_stretch(work, &stretch);
    }
}

/* Holds every lock of the span, or of the part if the target is one run, and lets others in between parts. */
static void accumulate_by_span(const struct osc_work *work)
{
    size_t element = ompi_kind_size[work->kind], most = OMPI_OSC_BLOCK_BYTES / element * element;
    for (size_t left = work->bytes, part; left; left -= part) {
        part = OPAL_MIN(left, most);
        uint64_t at = work->target->at - work->shift;
        uint64_t locked = work->target->layout ? ompi_osc_lock_some(work->update, work->low, work->high)
                                               : ompi_osc_lock_some(work->update, at, at + part);
        struct ompi_cursor fetching;
        if (work->result)
            ompi_cursor_copy(work->result,
                             work->origin ? (fetching = *work->target, &fetching) : work->target, part);
        if (work->origin)
            ompi_cursor_combine(work->kernel, work->kind, work->target, work->origin, part);
        ompi_osc_unlock_stripes(work->update->stripes, locked);
    }
}

static bool span_is_cheaper(const struct osc_work *work)
{
    /* An element with a hole spans two runs, so runs do not show where elements start. */
    if (ompi_osc_span_is_narrow(work->low, work->high) || work->kind == OMPI_KIND_SHORT_INT)
        return true;
    /* Cursors have quicker ways than stretches to gather into one run. */
    if (!work->target->layout && work->origin && work->origin->layout)
        return true;
    size_t locks = OPAL_MIN((work->high - work->low) / OMPI_OSC_BLOCK_BYTES + 1, OMPI_OSC_STRIPES);
    if (work->bytes / ompi_kind_size[work->kind] < locks * ELEMENTS_PER_LOCK)
        return false;
    struct ompi_cursor target = *work->target, other = work->origin ? *work->origin : *work->result;
    return ompi_cursor_zip(&target, &other, work->bytes, &(struct ompi_stretch){0}) < LONG_STRETCH_BYTES;
}

void osc_apply(const struct osc_work *work)
{
    if (work->action == OMPI_RMA_PUT)
        ompi_cursor_copy(work->target, work->origin, work->bytes);
    else if (work->action == OMPI_RMA_GET)
        ompi_cursor_copy(work->result, work->target, work->bytes);
    else if (span_is_cheaper(work))
        accumulate_by_span(work);
    else
        accumulate_by_stretch(work);
}
