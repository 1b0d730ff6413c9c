#include "ompi/datatype/rows.h"

#include "ompi/datatype/copy.h"

/* Indexed rows are combined this many at a time, in a buffer where the kernel's vectors can have them. */
#define BATCH_ROWS 128
#define LONGEST_BATCHED_ROW 16

OPAL_INLINE char *row_at(struct ompi_rows rows, size_t i, bool indexed)
{
    return (char *)(rows.base + (indexed ? (size_t)rows.index[i] : i * rows.stride));
}

/* Which sides have an index: a constant wherever these functions are inlined. */
enum indexed { NEITHER, TO, FROM, BOTH };

/* Each row takes one move of `unit` bytes if `exact`, and otherwise two that overlap. */
OPAL_INLINE void copy_in_units(struct ompi_rows to, struct ompi_rows from, enum indexed sides, size_t length,
                               size_t rows, size_t unit, bool exact)
{
    if (exact) {
#pragma GCC unroll 8
        for (size_t i = 0; i < rows; i++)
            memmove(row_at(to, i, sides & TO), row_at(from, i, sides & FROM), unit);
    } else {
#pragma GCC unroll 2
        for (size_t i = 0; i < rows; i++)
            ompi_copy_ends(row_at(to, i, sides & TO), row_at(from, i, sides & FROM), length, unit);
    }
}

OPAL_INLINE void copy_rows(struct ompi_rows to, struct ompi_rows from, enum indexed sides, size_t length,
                           size_t rows)
{
    /* A constant stride saves an instruction for each row. */
    if (length == 8 && !(sides & FROM) && from.stride == 8)
        copy_in_units(to, (struct ompi_rows){from.base, 8, NULL}, sides, 8, rows, 8, true);
    else if (length == 8 && !(sides & TO) && to.stride == 8)
        copy_in_units((struct ompi_rows){to.base, 8, NULL}, from, sides, 8, rows, 8, true);
    else if (length == 8)
        copy_in_units(to, from, sides, 8, rows, 8, true);
    else if (length == 4)
        copy_in_units(to, from, sides, 4, rows, 4, true);
    else if (length == 16)
        copy_in_units(to, from, sides, 16, rows, 16, true);
    else if (length > 64)
        for (size_t i = 0; i < rows; i++)
            opal_copy(row_at(to, i, sides & TO), row_at(from, i, sides & FROM), length);
    else if (length > 32)
        copy_in_units(to, from, sides, length, rows, 32, false);
    else if (length > 16)
        copy_in_units(to, from, sides, length, rows, 16, false);
    else if (length > 8)
        copy_in_units(to, from, sides, length, rows, 8, false);
    else if (length > 4)
        copy_in_units(to, from, sides, length, rows, 4, false);
    else if (length == 3)
        copy_in_units(to, from, sides, 3, rows, 2, false);
    else if (length == 2)
        copy_in_units(to, from, sides, 2, rows, 2, true);
    else if (length == 1)
        copy_in_units(to, from, sides, 1, rows, 1, true);
}

void ompi_copy_rows(void *to, const void *from, size_t length, size_t rows, ptrdiff_t to_stride,
                    ptrdiff_t from_stride)
{
    if (rows == 1)
        ompi_copy_run(to, from, length);
    else
        copy_rows((struct ompi_rows){(uintptr_t)to, to_stride, NULL},
                  (struct ompi_rows){(uintptr_t)from, from_stride, NULL}, NEITHER, length, rows);
}

static void copy_indexed(const struct ompi_rows *to, const struct ompi_rows *from, size_t length, size_t rows)
{
    if (!from->index)
        copy_rows(*to, *from, TO, length, rows);
    else if (!to->index)
        copy_rows(*to, *from, FROM, length, rows);
    else
        copy_rows(*to, *from, BOTH, length, rows);
}

/* Gathers, combines and scatters. Unless the rows ascend, one that has changed since it was gathered is
 * listed twice, and is combined again in place. */
OPAL_INLINE void combine_batch(ompi_kernel *kernel, struct ompi_rows to, const char *operands, size_t length,
                               size_t rows)
{
    _Alignas(64) char before[BATCH_ROWS * LONGEST_BATCHED_ROW], after[sizeof before];
    ptrdiff_t last_end = to.index[0], gaps = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        ptrdiff_t offset = to.index[i];
        memcpy(after + i * length, (char *)(to.base + offset), length);
        gaps |= offset - last_end;
        last_end = offset + (ptrdiff_t)length;
    }
    if (gaps >= 0) {
        kernel(after, operands, rows * length, 1, 0, 0);
        copy_in_units(to, (struct ompi_rows){(uintptr_t)after, length, NULL}, TO, length, rows, length, true);
        return;
    }
    memcpy(before, after, rows * length);
    kernel(after, operands, rows * length, 1, 0, 0);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        char *row = row_at(to, i, true);
        if (OPAL_LIKELY(memcmp(row, before + i * length, length) == 0))
            memcpy(row, after + i * length, length);
        else
            kernel(row, operands + i * length, length, 1, 0, 0);
    }
}

static void combine_short_rows(ompi_kernel *kernel, struct ompi_rows to, const char *operands, size_t length,
                               size_t rows)
{
    if (!to.index)
        kernel((void *)to.base, operands, length, rows, to.stride, length);
    else if (length == 8)
        combine_batch(kernel, to, operands, 8, rows);
    else if (length == 4)
        combine_batch(kernel, to, operands, 4, rows);
    else if (length == 16)
        combine_batch(kernel, to, operands, 16, rows);
    else if (length == 2)
        combine_batch(kernel, to, operands, 2, rows);
    else
        combine_batch(kernel, to, operands, 1, rows);
}

static struct ompi_rows rows_from(struct ompi_rows rows, size_t first)
{
    if (rows.index)
        rows.index += first;
    else
        rows.base += first * rows.stride;
    return rows;
}

static void combine_indexed(ompi_kernel *kernel, struct ompi_rows to, struct ompi_rows from, size_t length,
                            size_t rows)
{
    if (length > LONGEST_BATCHED_ROW || (length & (length - 1))) {
        for (size_t i = 0; i < rows; i++)
            kernel(row_at(to, i, to.index), row_at(from, i, from.index), length, 1, 0, 0);
        return;
    }
    _Alignas(64) char packed[BATCH_ROWS * LONGEST_BATCHED_ROW];
    for (size_t done = 0; done < rows; done += BATCH_ROWS) {
        size_t batch = OPAL_MIN(rows - done, BATCH_ROWS);
        struct ompi_rows source = rows_from(from, done);
        const char *operands = packed;
        if (source.index)
            copy_indexed(&(struct ompi_rows){(uintptr_t)packed, length, NULL}, &source, length, batch);
        else if (source.stride != (ptrdiff_t)length)
            ompi_copy_rows(packed, (void *)source.base, length, batch, length, source.stride);
        else
            operands = (const char *)source.base;
        if (!to.index && to.stride == (ptrdiff_t)length)
            kernel(row_at(to, done, false), operands, batch * length, 1, 0, 0);
        else
            combine_short_rows(kernel, rows_from(to, done), operands, length, batch);
    }
}

void ompi_apply_indexed(ompi_kernel *kernel, const struct ompi_rows *to, const struct ompi_rows *from,
                        size_t length, size_t rows)
{
    if (kernel == ompi_copy_rows)
        copy_indexed(to, from, length, rows);
    else
        combine_indexed(kernel, *to, *from, length, rows);
}
