/* A cursor's steps, for the files of this folder that move one. */
#pragma once

#include "ompi/datatype/cursor.h"

/* Finds a packed position from the root. */
void ompi_cursor_descend(struct ompi_cursor *cursor, size_t position);

OPAL_INLINE void enter_loop(struct ompi_cursor *cursor, const struct ompi_loop *loop)
{
    cursor->loop = loop;
    cursor->at = cursor->origin + loop->offset;
    cursor->left = cursor->length = loop->size;
    cursor->rows = loop->count - 1;
    cursor->stride = loop->stride;
    cursor->index = NULL;
    if (loop->length == OMPI_INDEXED) {
        cursor->index = ompi_layout_offsets(cursor->layout) + loop->first;
        cursor->at += *cursor->index;
    }
}

/* Goes to the same place in a later row of the loop. */
OPAL_INLINE void pass_rows(struct ompi_cursor *cursor, size_t rows)
{
    cursor->rows -= rows;
    if (cursor->index) {
        cursor->at += (ptrdiff_t)cursor->index[rows] - cursor->index[0];
        cursor->index += rows;
    } else {
        cursor->at += rows * cursor->stride;
    }
}

/* Moves on to the next row if the current one is used up. */
OPAL_INLINE void refill(struct ompi_cursor *cursor)
{
    if (cursor->left)
        return;
    if (cursor->rows) {
        pass_rows(cursor, 1);
        cursor->at -= cursor->length;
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
        ompi_cursor_descend(cursor, cursor->pass_end);
        return;
    }
    if (ompi_loop_has_body(next))
        ompi_cursor_descend(cursor, cursor->pass_end - cursor->pass_size + next->start);
    else
        enter_loop(cursor, next);
}

/* Whether the runs of `length` from here on are the cursor's rows, and not parts of the current one. */
OPAL_INLINE bool offers_rows(const struct ompi_cursor *cursor, size_t length)
{
    return cursor->left == length && cursor->length == length;
}

/* How many runs of `length` the cursor offers from here, within `max_bytes`, and how far apart. */
OPAL_INLINE size_t runs_ahead(const struct ompi_cursor *cursor, size_t length, size_t max_bytes,
                              ptrdiff_t *stride)
{
    if (offers_rows(cursor, length)) {
        *stride = cursor->stride;
        return (cursor->rows + 1) * length <= max_bytes ? cursor->rows + 1 : max_bytes / length;
    }
    *stride = length;
    return OPAL_MIN(cursor->left, max_bytes) / length;
}

OPAL_INLINE void skip_runs(struct ompi_cursor *cursor, size_t length, size_t runs)
{
    if (cursor->left == length) {
        pass_rows(cursor, runs - 1);
        runs = 1;
    }
    cursor->at += runs * length;
    cursor->left -= runs * length;
}

/* ompi_cursor_zip, for cursors that have been refilled. */
OPAL_INLINE size_t zip(struct ompi_cursor *a, struct ompi_cursor *b, size_t max_bytes,
                       struct ompi_stretch *stretch)
{
    size_t length = OPAL_MIN(OPAL_MIN(a->left, b->left), max_bytes);
    size_t rows = 1;
    bool a_ends = a->left == length, b_ends = b->left == length;
    stretch->a_stride = stretch->b_stride = length;
    if (((a_ends && a->rows) || (b_ends && b->rows)) && !(a_ends && a->index) && !(b_ends && b->index)) {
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
