#include "ompi/datatype/cursor.h"

#include "ompi/datatype/copy.h"

OPAL_INLINE void enter_loop(struct ompi_cursor *cursor, const struct ompi_loop *loop)
{
    cursor->loop = loop;
    cursor->at = cursor->origin + loop->offset;
    cursor->left = cursor->length = loop->size;
    cursor->rows = loop->count - 1;
    cursor->stride = loop->stride;
}

static const struct ompi_loop *sibling_at(const struct ompi_loop *first, size_t length, size_t position)
{
    while (length > 1) {
        size_t half = length / 2;
        if (first[half].start <= position)
            first += half;
        length -= half;
    }
    return first;
}

/* Splits `*position` into whole units, which it returns, and a rest. */
OPAL_INLINE size_t take_units(size_t *position, size_t unit)
{
    if (*position < unit)
        return 0;
    size_t units = *position / unit;
    *position %= unit;
    return units;
}

static void descend(struct ompi_cursor *cursor, size_t position)
{
    const struct ompi_layout *layout = cursor->layout;
    const struct ompi_loop elements = {.stride = layout->extent,
                                       .count = cursor->count,
                                       .size = layout->size,
                                       .first = ompi_layout_root(layout) - layout->loops,
                                       .length = 1};
    const struct ompi_loop *parent = &elements;
    uintptr_t origin = cursor->base;
    size_t rest = position;
    for (;;) {
        size_t pass = take_units(&rest, parent->size);
        origin += parent->offset + pass * parent->stride;
        const struct ompi_loop *first = layout->loops + parent->first;
        const struct ompi_loop *loop = sibling_at(first, parent->length, rest);
        if (loop->length == 0) {
            cursor->first = first;
            cursor->last = first + parent->length - 1;
            cursor->origin = origin;
            cursor->repeats = parent->count - pass - 1;
            cursor->repeat_stride = parent->stride;
            cursor->pass_size = parent->size;
            cursor->pass_end = position - rest + parent->size;
            enter_loop(cursor, loop);
            rest -= loop->start;
            size_t row = take_units(&rest, loop->size);
            cursor->at += row * loop->stride + rest;
            cursor->left -= rest;
            cursor->rows -= row;
            return;
        }
        rest -= loop->start;
        parent = loop;
    }
}

/* Leaves the cursor between rows, so that its next step finds `position` from the root. */
static void park(struct ompi_cursor *cursor, size_t position)
{
    cursor->left = cursor->rows = cursor->repeats = 0;
    cursor->loop = cursor->last = NULL;
    cursor->pass_end = position;
}

void ompi_cursor_init(struct ompi_cursor *cursor, const struct ompi_layout *layout, const void *base,
                      size_t count)
{
    if (layout->size == 0 || count == 0) {
        ompi_cursor_init_bytes(cursor, base, 0);
        return;
    }
    const struct ompi_loop *root = ompi_layout_root(layout);
    bool one_run = root->length == 0 && root->count == 1;
    if (one_run && (count == 1 || (uint64_t)layout->extent == root->size)) {
        ompi_cursor_init_bytes(cursor, (void *)((uintptr_t)base + root->offset), count * root->size);
        return;
    }
    cursor->layout = layout;
    cursor->base = cursor->origin = (uintptr_t)base;
    cursor->count = count;
    if (root->length) {
        park(cursor, 0);
        return;
    }
    cursor->first = cursor->last = root;
    cursor->repeats = count - 1;
    cursor->repeat_stride = layout->extent;
    cursor->pass_end = cursor->pass_size = layout->size;
    enter_loop(cursor, root);
    /* Where the elements carry on the root's stride, they are all rows of one loop. */
    if (one_run)
        cursor->stride = layout->extent;
    if (root->count * cursor->stride == (uint64_t)layout->extent) {
        cursor->rows = count * root->count - 1;
        cursor->repeats = 0;
    }
}

void ompi_cursor_seek(struct ompi_cursor *cursor, size_t packed_position)
{
    if (cursor->layout) {
        park(cursor, packed_position);
    } else {
        cursor->at = cursor->base + packed_position;
        cursor->left = cursor->length - packed_position;
    }
}

/* Moves on to the next row if the current one is used up. */
OPAL_INLINE void refill(struct ompi_cursor *cursor)
{
    if (cursor->left)
        return;
    if (cursor->rows) {
        cursor->rows--;
        cursor->at += cursor->stride - cursor->length;
        cursor->left = cursor->length;
        return;
    }
    const struct ompi_loop *next;
    if (cursor->loop != cursor->last) {
        next = cursor->loop + 1;
    } else if (cursor->repeats) {
        cursor->repeats--;
        cursor->origin += cursor->repeat_stride;
        cursor->pass_end += cursor->pass_size;
        next = cursor->first;
    } else {
        descend(cursor, cursor->pass_end);
        return;
    }
    if (next->length)
        descend(cursor, cursor->pass_end - cursor->pass_size + next->start);
    else
        enter_loop(cursor, next);
}

/* How many runs of `length` the cursor offers from here, within `max_bytes`, and how far apart. */
OPAL_INLINE size_t runs_ahead(const struct ompi_cursor *cursor, size_t length, size_t max_bytes,
                              ptrdiff_t *stride)
{
    if (cursor->left == length) {
        *stride = cursor->stride;
        size_t runs = length == cursor->length ? cursor->rows + 1 : 1;
        return runs * length <= max_bytes ? runs : max_bytes / length;
    }
    *stride = length;
    return OPAL_MIN(cursor->left, max_bytes) / length;
}

OPAL_INLINE void skip_runs(struct ompi_cursor *cursor, size_t length, size_t runs)
{
    if (cursor->left == length) {
        cursor->at += (runs - 1) * cursor->stride + length;
        cursor->rows -= runs - 1;
        cursor->left = 0;
    } else {
        cursor->at += runs * length;
        cursor->left -= runs * length;
    }
}

OPAL_INLINE size_t zip(struct ompi_cursor *a, struct ompi_cursor *b, size_t max_bytes,
                       struct ompi_stretch *stretch)
{
    refill(a);
    refill(b);
    size_t length = OPAL_MIN(OPAL_MIN(a->left, b->left), max_bytes);
    size_t rows = 1;
    stretch->a_stride = stretch->b_stride = length;
    if ((a->left == length && a->rows) || (b->left == length && b->rows)) {
        size_t a_rows = runs_ahead(a, length, max_bytes, &stretch->a_stride);
        size_t b_rows = runs_ahead(b, length, max_bytes, &stretch->b_stride);
        rows = OPAL_MIN(a_rows, b_rows);
    }
    stretch->a = (char *)a->at;
    stretch->b = (char *)b->at;
    stretch->length = length;
    stretch->rows = rows;
    skip_runs(a, length, rows);
    skip_runs(b, length, rows);
    return rows * length;
}

size_t ompi_cursor_zip(struct ompi_cursor *a, struct ompi_cursor *b, size_t max_bytes,
                       struct ompi_stretch *stretch)
{
    return zip(a, b, max_bytes, stretch);
}

OPAL_INLINE void copy_short_rows(char *to, const char *from, size_t length, size_t rows, ptrdiff_t to_stride,
                                 ptrdiff_t from_stride)
{
#pragma GCC unroll 8
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)
        memmove(to + row * to_stride, from + row * from_stride, length);
}

void ompi_copy_rows(void *to, const void *from, size_t length, size_t rows, ptrdiff_t to_stride,
                    ptrdiff_t from_stride)
{
    if (rows == 1)
        ompi_copy_run(to, from, length);
    else if (length == 8 && from_stride == 8) /* a constant stride saves an instruction for each row */
        copy_short_rows(to, from, 8, rows, to_stride, 8);
    else if (length == 8 && to_stride == 8)
        copy_short_rows(to, from, 8, rows, 8, from_stride);
    else if (length == 8)
        copy_short_rows(to, from, 8, rows, to_stride, from_stride);
    else if (length == 4)
        copy_short_rows(to, from, 4, rows, to_stride, from_stride);
    else if (length == 16)
        copy_short_rows(to, from, 16, rows, to_stride, from_stride);
    else if (length == 2)
        copy_short_rows(to, from, 2, rows, to_stride, from_stride);
    else if (length == 1)
        copy_short_rows(to, from, 1, rows, to_stride, from_stride);
    else
        for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)
            ompi_copy_run((char *)to + row * to_stride, (const char *)from + row * from_stride, length);
}

OPAL_INLINE void move_packed(struct ompi_cursor *cursor, char *packed, size_t bytes, bool packing)
{
    while (bytes) {
        refill(cursor);
        char *typed = (char *)cursor->at;
        size_t length = OPAL_MIN(cursor->left, bytes), rows = 1;
        if (cursor->rows && length == cursor->length) {
            ptrdiff_t stride;
            rows = runs_ahead(cursor, length, bytes, &stride);
            if (packing)
                ompi_copy_rows(packed, typed, length, rows, length, stride);
            else
                ompi_copy_rows(typed, packed, length, rows, stride, length);
        } else {
            ompi_copy_run(packing ? packed : typed, packing ? typed : packed, length);
        }
        skip_runs(cursor, length, rows);
        packed += rows * length;
        bytes -= rows * length;
    }
}

void ompi_cursor_pack(struct ompi_cursor *cursor, void *to, size_t bytes)
{
    move_packed(cursor, to, bytes, true);
}

void ompi_cursor_unpack(struct ompi_cursor *cursor, const void *from, size_t bytes)
{
    move_packed(cursor, (char *)from, bytes, false);
}

void ompi_cursor_copy(struct ompi_cursor *to, struct ompi_cursor *from, size_t bytes)
{
    if (from->left >= bytes) {
        ompi_cursor_unpack(to, (void *)from->at, bytes);
        from->at += bytes;
        from->left -= bytes;
    } else if (to->left >= bytes) {
        ompi_cursor_pack(from, (void *)to->at, bytes);
        to->at += bytes;
        to->left -= bytes;
    } else {
        while (bytes) {
            struct ompi_stretch stretch;
            bytes -= zip(to, from, bytes, &stretch);
            ompi_copy_rows(stretch.a, stretch.b, stretch.length, stretch.rows, stretch.a_stride,
                           stretch.b_stride);
        }
    }
}
