/* Moving all the data of two typed buffers. Cursors can stop anywhere, which makes them slow to start, so
 * regular and short buffers are walked straight from their layouts. */
#include "ompi/datatype/datatype.h"
#include "ompi/datatype/rows.h"

#define MOST_WALKED_BYTES 1024
/* Beyond this many structs, cursors win by going field by field. */
#define MOST_WALKED_PASSES 6
/* Bounds the recursion. */
#define MOST_WALKED_LOOPS 256

/* A whole buffer as evenly spaced rows. */
struct regular {
    char *base;
    size_t length, rows;
    ptrdiff_t stride;
};

OPAL_INLINE bool is_regular(const struct ompi_buffer *buffer, struct regular *shape)
{
    MPI_Datatype type = buffer->type;
    if (type->dense_size) {
        *shape = (struct regular){buffer->base, buffer->count * type->size, 1, 0};
        return true;
    }
    const struct ompi_loop *root = ompi_layout_root(type->layout);
    *shape = (struct regular){(char *)((uintptr_t)buffer->base + root->offset), root->size, root->count,
                              root->stride};
    if (root->length || buffer->count == 1)
        return !root->length;
    shape->rows = buffer->count;
    shape->stride = type->extent;
    return root->count == 1;
}

/* Cuts a single run into rows like the other side's. */
OPAL_INLINE bool line_up(struct regular *shape, const struct regular *other)
{
    if (shape->rows > 1)
        return false;
    *shape = (struct regular){shape->base, other->length, other->rows, other->length};
    return true;
}

struct walk {
    ompi_kernel *kernel;
    const struct ompi_layout *layout;
};

static void gather_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed);
static void scatter_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed);

OPAL_INLINE void walk_loop(struct walk walk, const struct ompi_loop *loop, uintptr_t origin, char *packed,
                           bool packing)
{
    uintptr_t start = origin + loop->offset;
    if (OPAL_LIKELY(!loop->length)) {
        run_rows(walk.kernel, (char *)start, loop->stride, packed, loop->size, loop->count, packing);
    } else if (loop->length == OMPI_INDEXED) {
        struct ompi_rows listed = {start, 0, ompi_layout_offsets(walk.layout) + loop->first};
        struct ompi_rows dense = {(uintptr_t)packed, (ptrdiff_t)loop->size, NULL};
        ompi_apply_indexed(walk.kernel, packing ? &dense : &listed, packing ? &listed : &dense, loop->size,
                           loop->count);
    } else {
        (packing ? gather_bodies : scatter_bodies)(walk, loop, start, packed);
    }
}

OPAL_INLINE void walk_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed,
                             bool packing)
{
    const struct ompi_loop *first = walk.layout->loops + loop->first, *end = first + loop->length;
    for (size_t pass = loop->count; pass; pass--, start += loop->stride, packed += loop->size)
        for (const struct ompi_loop *inner = first; inner < end; inner++)
            walk_loop(walk, inner, start, packed + inner->start, packing);
}

static void gather_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed)
{
    walk_bodies(walk, loop, start, packed, true);
}

static void scatter_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed)
{
    walk_bodies(walk, loop, start, packed, false);
}

OPAL_INLINE void walk_buffer(ompi_kernel *kernel, const struct ompi_buffer *typed, char *packed, bool packing)
{
    const struct ompi_layout *layout = typed->type->layout;
    for (size_t i = 0; i < typed->count; i++)
        walk_loop((struct walk){kernel, layout}, ompi_layout_root(layout),
                  (uintptr_t)typed->base + i * layout->extent, packed + i * layout->size, packing);
}

OPAL_INLINE bool suits_walk(const struct ompi_buffer *buffer)
{
    const struct ompi_layout *layout = buffer->type->layout;
    const struct ompi_loop *root = ompi_layout_root(layout);
    return buffer->type->dense_size ||
           (layout->loop_count <= MOST_WALKED_LOOPS &&
            buffer->count * (ompi_loop_has_body(root) ? root->count : 1) <= MOST_WALKED_PASSES);
}

static OPAL_NOINLINE void apply_by_walk(ompi_kernel *kernel, const struct ompi_buffer *to,
                                        const struct ompi_buffer *from)
{
    if (to->type->dense_size) {
        walk_buffer(kernel, from, to->base, true);
        return;
    }
    char staged[MOST_WALKED_BYTES];
    if (!from->type->dense_size)
        walk_buffer(ompi_copy_rows, from, staged, true);
    walk_buffer(kernel, to, from->type->dense_size ? from->base : staged, false);
}

static OPAL_NOINLINE void apply_by_cursor(ompi_kernel *kernel, const struct ompi_buffer *to,
                                          const struct ompi_buffer *from, size_t bytes)
{
    struct ompi_cursor writer, reader;
    ompi_buffer_cursor(*to, &writer);
    ompi_buffer_cursor(*from, &reader);
    ompi_cursor_combine(kernel, to->type->kind, &writer, &reader, bytes);
}

void ompi_typed_apply(ompi_kernel *kernel, const struct ompi_buffer *to, const struct ompi_buffer *from)
{
    size_t to_bytes = ompi_buffer_bytes(*to), from_bytes = ompi_buffer_bytes(*from);
    if (to_bytes == 0 || from_bytes == 0)
        return;
    /* An element with a hole lies in two rows. */
    bool by_rows = to_bytes == from_bytes && to->type->kind != OMPI_KIND_SHORT_INT;
    struct regular a, b;
    if (by_rows && is_regular(to, &a) && is_regular(from, &b) &&
        (a.length == b.length || line_up(&a, &b) || line_up(&b, &a)))
        run_kernel(kernel, a.base, b.base, a.length, a.rows, a.stride, b.stride);
    else if (by_rows && to_bytes <= MOST_WALKED_BYTES && suits_walk(to) && suits_walk(from))
        apply_by_walk(kernel, to, from);
    else
        apply_by_cursor(kernel, to, from, OPAL_MIN(to_bytes, from_bytes));
}
