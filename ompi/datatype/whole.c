/* Moving all the data of two typed buffers. Cursors can stop anywhere, which makes them slow to start, so
 * all but deeply nested buffers are walked straight from their layouts. */
#include "ompi/datatype/datatype.h"
#include "ompi/datatype/rows.h"

#include <stdlib.h>

#define STAGED_BYTES 4096
/* Bounds the recursion. */
#define MOST_WALKED_LOOPS 256
/* An array of small structs goes field by field, over as many elements at a time as stay in the cache. */
#define CACHED_BYTES 8192
/* Beyond this many passes over a nested layout, cursors win by finding such arrays inside it. */
#define MOST_WALKED_PASSES 6

/* A whole buffer as evenly spaced rows. */
struct regular {
    char *base;
    size_t length, rows;
    ptrdiff_t stride;
};

OPAL_INLINE bool is_regular(struct ompi_buffer buffer, struct regular *shape)
{
    const struct ompi_loop *root = &buffer.type->root;
    *shape = (struct regular){(char *)((uintptr_t)buffer.base + root->offset), root->size, root->count,
                              root->stride};
    if (root->length || buffer.count == 1)
        return !root->length;
    shape->rows = buffer.count;
    shape->stride = buffer.type->extent;
    return root->count == 1;
}

struct walk {
    ompi_kernel *kernel;
    const struct ompi_layout *layout;
};

OPAL_INLINE void run_listed(ompi_kernel *kernel, const struct ompi_layout *layout,
                            const struct ompi_loop *loop, uintptr_t start, char *packed, bool packing)
{
    const int32_t *index = ompi_layout_offsets(layout) + loop->first;
    if (!packing)
        scatter_listed(kernel, start, packed, loop->size, loop->count, index);
    else if (kernel == ompi_copy_rows)
        ompi_gather_listed(packed, start, loop->size, loop->count, index);
    else
        ompi_combine_listed(kernel, packed, start, loop->size, loop->count, index);
}

static void gather_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed);
static void scatter_bodies(struct walk walk, const struct ompi_loop *loop, uintptr_t start, char *packed);

OPAL_INLINE void walk_loop(struct walk walk, const struct ompi_loop *loop, uintptr_t origin, char *packed,
                           bool packing)
{
    uintptr_t start = origin + loop->offset;
    if (OPAL_LIKELY(!loop->length))
        run_rows(walk.kernel, (char *)start, loop->stride, packed, loop->size, loop->count, packing);
    else if (loop->length == OMPI_INDEXED)
        run_listed(walk.kernel, walk.layout, loop, start, packed, packing);
    else
        (packing ? gather_bodies : scatter_bodies)(walk, loop, start, packed);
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

/* Structs, each of which is one pass over the same few loops. */
struct array {
    const struct ompi_loop *first, *end;
    uintptr_t base;
    size_t count, size;
    ptrdiff_t stride;
};

OPAL_INLINE bool is_array(struct ompi_buffer buffer, struct array *array)
{
    MPI_Datatype type = buffer.type;
    const struct ompi_loop *root = &type->root;
    *array = (struct array){root, root + 1, (uintptr_t)buffer.base, buffer.count, type->size, type->extent};
    if (ompi_loop_has_body(root)) {
        array->first = type->layout->loops + root->first;
        array->end = array->first + root->length;
        array->base += root->offset;
        if (root->count > 1) {
            array->count = buffer.count == 1 ? root->count : 0;
            array->size = root->size;
            array->stride = root->stride;
        }
    }
    /* Going by field calls the kernel once for each field, and walking once for each loop of each struct. */
    return type->fields && type->fields < array->count * (array->end - array->first);
}

OPAL_INLINE void run_fields(ompi_kernel *kernel, const struct ompi_layout *layout, struct array array,
                            char *packed, bool packing)
{
    for (const struct ompi_loop *loop = array.first; loop < array.end; loop++) {
        for (size_t row = 0; row < loop->count; row++, packed += loop->size) {
            ptrdiff_t offset =
                loop->length ? ompi_layout_offsets(layout)[loop->first + row] : (ptrdiff_t)row * loop->stride;
            char *typed = (char *)(array.base + loop->offset + offset);
            if (packing)
                kernel(packed, typed, loop->size, array.count, (ptrdiff_t)array.size, array.stride);
            else
                kernel(typed, packed, loop->size, array.count, array.stride, (ptrdiff_t)array.size);
        }
    }
}

static OPAL_NOINLINE void run_fields_in_batches(ompi_kernel *kernel, struct ompi_buffer typed, char *packed,
                                                bool packing)
{
    struct array array;
    is_array(typed, &array);
    size_t batch = 8 + CACHED_BYTES / (labs(array.stride) + array.size);
    for (size_t left = array.count; left; left -= array.count) {
        array.count = OPAL_MIN(left, batch);
        run_fields(kernel, typed.type->layout, array, packed, packing);
        array.base += array.count * array.stride;
        packed += array.count * array.size;
    }
}

static OPAL_NOINLINE void apply_by_cursor(ompi_kernel *kernel, struct ompi_buffer to, struct ompi_buffer from,
                                          enum ompi_kind kind)
{
    struct ompi_cursor writer, reader;
    ompi_buffer_cursor(to, &writer);
    ompi_buffer_cursor(from, &reader);
    ompi_cursor_combine(kernel, kind, &writer, &reader,
                        OPAL_MIN(ompi_buffer_bytes(to), ompi_buffer_bytes(from)));
}

static OPAL_NOINLINE void walk_buffer(ompi_kernel *kernel, struct ompi_buffer typed, char *packed,
                                      bool packing)
{
    const struct ompi_layout *layout = typed.type->layout;
    const struct ompi_loop *root = &typed.type->root;
    bool is_nested = ompi_loop_has_body(root) && layout->loop_count > root->length + (size_t)1;
    if (is_nested &&
        (layout->loop_count > MOST_WALKED_LOOPS || typed.count * root->count > MOST_WALKED_PASSES)) {
        struct ompi_buffer run = ompi_buffer_of_bytes(packed, ompi_buffer_bytes(typed));
        apply_by_cursor(kernel, packing ? run : typed, packing ? typed : run, typed.type->kind);
        return;
    }
    for (size_t i = 0; i < typed.count; i++)
        walk_loop((struct walk){kernel, layout}, root, (uintptr_t)typed.base + i * layout->extent,
                  packed + i * layout->size, packing);
}

OPAL_INLINE void apply_irregular(ompi_kernel *kernel, struct ompi_buffer typed, char *packed, bool packing)
{
    struct array array;
    if (!is_array(typed, &array))
        walk_buffer(kernel, typed, packed, packing);
    else if (array.count * (labs(array.stride) + array.size) <= CACHED_BYTES)
        run_fields(kernel, typed.type->layout, array, packed, packing);
    else
        run_fields_in_batches(kernel, typed, packed, packing);
}

static OPAL_NOINLINE void scatter_irregular(void *base, const void *packed, MPI_Datatype type, size_t count,
                                            ompi_kernel *kernel)
{
    apply_irregular(kernel, ompi_buffer_of(base, count, type), (char *)packed, false);
}

static OPAL_NOINLINE void gather_irregular(void *packed, const void *base, MPI_Datatype type, size_t count,
                                           ompi_kernel *kernel)
{
    apply_irregular(kernel, ompi_buffer_of(base, count, type), packed, true);
}

/* Every case ends in a jump, so the usual ones need no frame. */
OPAL_INLINE void apply_packed(ompi_kernel *kernel, struct ompi_buffer typed, char *packed, bool packing)
{
    const struct ompi_loop *root = &typed.type->root;
    struct regular shape;
    if (OPAL_UNLIKELY(typed.type->dense_size))
        run_rows(kernel, typed.base, 0, packed, ompi_buffer_bytes(typed), 1, packing);
    else if (is_regular(typed, &shape) && packing)
        kernel(packed, shape.base, shape.length, shape.rows, (ptrdiff_t)shape.length, shape.stride);
    else if (is_regular(typed, &shape))
        kernel(shape.base, packed, shape.length, shape.rows, shape.stride, (ptrdiff_t)shape.length);
    else if (root->length == OMPI_INDEXED && typed.count == 1)
        run_listed(kernel, typed.type->layout, root, (uintptr_t)typed.base + root->offset, packed, packing);
    else if (packing)
        gather_irregular(packed, typed.base, typed.type, typed.count, kernel);
    else
        scatter_irregular(typed.base, packed, typed.type, typed.count, kernel);
}

void ompi_typed_scatter(void *base, const void *packed, MPI_Datatype type, size_t count, ompi_kernel *kernel)
{
    apply_packed(kernel, ompi_buffer_of(base, count, type), (char *)packed, false);
}

static OPAL_NOINLINE void pack_by_cursor(void *packed, const void *base, MPI_Datatype type, size_t count)
{
    struct ompi_cursor reader;
    ompi_buffer_cursor(ompi_buffer_of(base, count, type), &reader);
    ompi_cursor_pack(&reader, packed, count * type->size);
}

void ompi_typed_gather(void *packed, const void *base, MPI_Datatype type, size_t count, ompi_kernel *kernel)
{
    /* A cursor would take an array of short index lists one by one. */
    if (OPAL_UNLIKELY(count * type->size >= OMPI_LONG_PACK) && kernel == ompi_copy_rows &&
        (count == 1 || type->root.length != OMPI_INDEXED))
        pack_by_cursor(packed, base, type, count);
    else
        apply_packed(kernel, ompi_buffer_of(base, count, type), packed, true);
}

OPAL_INLINE bool is_one_loop(const struct ompi_buffer *buffer)
{
    return buffer->count == 1 && !ompi_loop_has_body(&buffer->type->root);
}

OPAL_INLINE struct ompi_rows rows_of(const struct ompi_buffer *buffer)
{
    const struct ompi_loop *root = &buffer->type->root;
    return (struct ompi_rows){(uintptr_t)buffer->base + root->offset, root->stride,
                              root->length ? ompi_layout_offsets(buffer->type->layout) + root->first : NULL};
}

static OPAL_NOINLINE void apply_by_lists(ompi_kernel *kernel, const struct ompi_buffer *to,
                                         const struct ompi_buffer *from)
{
    struct ompi_rows written = rows_of(to), read = rows_of(from);
    ompi_apply_indexed(kernel, &written, &read, to->type->root.size, to->type->root.count);
}

static OPAL_NOINLINE void apply_staged(ompi_kernel *kernel, const struct ompi_buffer *to,
                                       const struct ompi_buffer *from)
{
    _Alignas(64) char staged[STAGED_BYTES];
    ompi_typed_gather(staged, from->base, from->type, from->count, ompi_copy_rows);
    ompi_typed_scatter(to->base, staged, to->type, to->count, kernel);
}

static OPAL_NOINLINE void apply_by_cursors(ompi_kernel *kernel, const struct ompi_buffer *to,
                                           const struct ompi_buffer *from)
{
    if (ompi_buffer_bytes(*to) && ompi_buffer_bytes(*from))
        apply_by_cursor(kernel, *to, *from, to->type->kind);
}

void ompi_typed_apply(ompi_kernel *kernel, const struct ompi_buffer *to, const struct ompi_buffer *from)
{
    size_t bytes = ompi_buffer_bytes(*to);
    struct regular a, b;
    /* An element with a hole lies in two rows. */
    bool by_rows = bytes && bytes == ompi_buffer_bytes(*from) && to->type->kind != OMPI_KIND_SHORT_INT;
    if (by_rows && from->type->dense_size)
        ompi_typed_scatter(to->base, from->base, to->type, to->count, kernel);
    else if (by_rows && to->type->dense_size)
        ompi_typed_gather(to->base, from->base, from->type, from->count, kernel);
    else if (by_rows && is_regular(*to, &a) && is_regular(*from, &b) && a.length == b.length)
        kernel(a.base, b.base, a.length, a.rows, a.stride, b.stride);
    else if (by_rows && is_one_loop(to) && is_one_loop(from) && to->type->root.size == from->type->root.size)
        apply_by_lists(kernel, to, from);
    else if (by_rows && bytes <= STAGED_BYTES)
        apply_staged(kernel, to, from);
    else
        apply_by_cursors(kernel, to, from);
}
