#include "ompi/datatype/walk.h"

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

void ompi_cursor_descend(struct ompi_cursor *cursor, size_t position)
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
    for (bool only_child = false;;) {
        size_t pass = take_units(&rest, parent->size);
        origin += parent->offset + pass * parent->stride;
        /* A single pass that is the whole body of a loop repeats with that loop. */
        if (parent->count > 1 || !only_child) {
            cursor->repeats = parent->count - pass - 1;
            cursor->repeat_stride = parent->stride;
        }
        const struct ompi_loop *first = layout->loops + parent->first;
        const struct ompi_loop *loop = sibling_at(first, parent->length, rest);
        if (!ompi_loop_has_body(loop)) {
            cursor->first = first;
            cursor->last = first + parent->length - 1;
            cursor->origin = origin;
            cursor->pass_size = parent->size;
            cursor->pass_end = position - rest + parent->size;
            enter_loop(cursor, loop);
            rest -= loop->start;
            size_t row = take_units(&rest, loop->size);
            pass_rows(cursor, row);
            cursor->at += rest;
            cursor->left -= rest;
            return;
        }
        rest -= loop->start;
        only_child = parent->length == 1;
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
    if (ompi_loop_has_body(root)) {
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
    if (!cursor->index && root->count * cursor->stride == (uint64_t)layout->extent) {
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

size_t ompi_cursor_zip(struct ompi_cursor *a, struct ompi_cursor *b, size_t max_bytes,
                       struct ompi_stretch *stretch)
{
    refill(a);
    refill(b);
    return zip(a, b, max_bytes, stretch);
}
