/* Cursors: a position in the packed bytes of a typed buffer, and the copies that move it.
 *
 * A cursor is plain data and borrows its layout. It keeps the two innermost loops at hand and finds
 * its way down from the root again when they run out, so its size does not depend on the nesting.
 * Callers never move more bytes than a cursor has left. */
#pragma once

#include "ompi/datatype/kind.h"
#include "ompi/datatype/layout.h"

/* Addresses are integers because they may count from MPI_BOTTOM, or belong to another process. */
struct ompi_cursor {
    uintptr_t at;
    size_t left; /* bytes of the current row from `at` on */
    size_t rows; /* whole rows after the current one */
    size_t length;
    ptrdiff_t stride;
    const int32_t *index; /* in an index list, the current row's offset, which the others follow; else NULL */

    const struct ompi_layout *layout; /* NULL for one run of `length` bytes, which needs no more */
    uintptr_t base;
    size_t count;

    const struct ompi_loop *loop, *first, *last; /* the rows' loop among its siblings */
    uintptr_t origin;                            /* of the siblings */
    size_t repeats;                              /* further passes over the siblings */
    ptrdiff_t repeat_stride;
    size_t pass_end, pass_size; /* packed position at the end of this pass, and a pass's bytes */
};

/* `rows` runs of `length` bytes in each of two buffers. */
struct ompi_stretch {
    char *a, *b;
    size_t length, rows;
    ptrdiff_t a_stride, b_stride;
};

OPAL_INLINE void ompi_cursor_init_bytes(struct ompi_cursor *cursor, const void *base, size_t bytes)
{
    cursor->at = cursor->base = (uintptr_t)base;
    cursor->left = cursor->length = bytes;
    cursor->rows = 0;
    cursor->stride = 0;
    cursor->index = NULL;
    cursor->layout = NULL;
}

void ompi_cursor_init(struct ompi_cursor *cursor, const struct ompi_layout *layout, const void *base,
                      size_t count);
void ompi_cursor_seek(struct ompi_cursor *cursor, size_t packed_position);

void ompi_cursor_pack(struct ompi_cursor *cursor, void *to, size_t bytes);
void ompi_cursor_unpack(struct ompi_cursor *cursor, const void *from, size_t bytes);
void ompi_cursor_unpack_rows(struct ompi_cursor *cursor, const char *from, size_t length, size_t rows,
                             ptrdiff_t stride);
void ompi_cursor_copy(struct ompi_cursor *to, struct ompi_cursor *from, size_t bytes);

/* inout = in OP inout, over `rows` runs of `bytes`. Elements are packed and may be unaligned. */
typedef void ompi_kernel(void *inout, const void *in, size_t bytes, size_t rows, ptrdiff_t inout_stride,
                         ptrdiff_t in_stride);

/* No datatype has this stride. As `in_stride`, with two rows or more, it says that the rows of `in` are
 * packed, and that `inout_stride` is the address of an index list: an int32_t offset from `inout` for each
 * row. */
#define OMPI_LISTED PTRDIFF_MIN

/* Runs a kernel over the next `bytes`, which are whole elements of `kind`. An element that `inout` lists
 * twice is combined twice. */
void ompi_cursor_combine(ompi_kernel *kernel, enum ompi_kind kind, struct ompi_cursor *inout,
                         struct ompi_cursor *in, size_t bytes);

/* Advances both by the longest regular stretch of at most `max_bytes` (not 0), and returns its bytes.
 * An index list yields one row at a time. */
size_t ompi_cursor_zip(struct ompi_cursor *a, struct ompi_cursor *b, size_t max_bytes,
                       struct ompi_stretch *stretch);

/* Copies a stretch. */
void ompi_copy_rows(void *to, const void *from, size_t length, size_t rows, ptrdiff_t to_stride,
                    ptrdiff_t from_stride);
