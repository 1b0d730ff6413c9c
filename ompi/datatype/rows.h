/* The innermost loops: over rows of one length, evenly spaced or at the offsets of an index list. */
#pragma once

#include "ompi/datatype/copy.h"
#include "ompi/datatype/cursor.h"

/* From this many bytes on, cursors choose how to pack (transfer.c). */
#define OMPI_LONG_PACK (16 << 10)

/* Where one side's rows lie. Its step is unused, a stride, or the address of an index list. */
enum ompi_spacing { OMPI_PACKED, OMPI_STRIDED, OMPI_LIST };

OPAL_INLINE char *ompi_row_at(enum ompi_spacing spacing, uintptr_t base, ptrdiff_t *step, size_t length,
                              size_t row)
{
    if (spacing == OMPI_LIST)
        return (char *)(base + ((const int32_t *)*step)[row]);
    if (spacing == OMPI_PACKED)
        return (char *)(base + row * length);
    /* Or compilers add the stride to the address before, and each row waits a cycle for that. */
    __asm__("" : "+r"(*step));
    return (char *)(base + row * *step);
}

OPAL_INLINE void ompi_pass_rows(enum ompi_spacing spacing, uintptr_t *base, ptrdiff_t *step, size_t length,
                                size_t rows)
{
    if (spacing == OMPI_LIST)
        *step += (ptrdiff_t)(rows * sizeof(int32_t));
    else
        *base = (uintptr_t)ompi_row_at(spacing, *base, step, length, rows);
}

/* Runs `do_row(char *to, const char *from, size_t length)` on each row in order, `unrolled` at a time. */
#define OMPI_EACH_ROW(do_row, to_spacing, to, to_step, from_spacing, from, from_step, length, rows,          \
                      unrolled)                                                                              \
    do {                                                                                                     \
        uintptr_t to_ = (uintptr_t)(to), from_ = (uintptr_t)(from);                                          \
        ptrdiff_t to_step_ = to_step, from_step_ = from_step, left_ = (ptrdiff_t)(rows);                     \
        while ((left_ -= (unrolled)) >= 0) {                                                                 \
            _Pragma("GCC unroll 4") for (size_t i_ = 0; i_ < (unrolled); i_++)                               \
                do_row(ompi_row_at(to_spacing, to_, &to_step_, length, i_),                                  \
                       ompi_row_at(from_spacing, from_, &from_step_, length, i_), length);                   \
            ompi_pass_rows(to_spacing, &to_, &to_step_, length, unrolled);                                   \
            ompi_pass_rows(from_spacing, &from_, &from_step_, length, unrolled);                             \
        }                                                                                                    \
        _Pragma("GCC unroll 4") for (size_t i_ = 1; i_ < (unrolled); i_++)                                   \
        {                                                                                                    \
            if (left_ + (unrolled) < (ptrdiff_t)i_)                                                          \
                break;                                                                                       \
            do_row(ompi_row_at(to_spacing, to_, &to_step_, length, i_ - 1),                                  \
                   ompi_row_at(from_spacing, from_, &from_step_, length, i_ - 1), length);                   \
        }                                                                                                    \
    } while (0)

/* Row i is at `base + index[i]`, or with no index at `base + i * stride`. */
struct ompi_rows {
    uintptr_t base;
    ptrdiff_t stride;
    const int32_t *index;
};

/* At least one side has an index. */
void ompi_apply_indexed(ompi_kernel *kernel, const struct ompi_rows *to, const struct ompi_rows *from,
                        size_t length, size_t rows);

/* Copies the rows of an index list to packed bytes. */
void ompi_gather_listed(void *to, uintptr_t from, size_t length, size_t rows, const int32_t *index);
/* Combines them into packed bytes. */
void ompi_combine_listed(ompi_kernel *kernel, void *to, uintptr_t from, size_t length, size_t rows,
                         const int32_t *index);

OPAL_INLINE void scatter_listed(ompi_kernel *kernel, uintptr_t to, const void *packed, size_t length,
                                size_t rows, const int32_t *index)
{
    if (OPAL_UNLIKELY(rows == 1))
        kernel((void *)(to + *index), packed, length, 1, 0, 0);
    else
        kernel((void *)to, packed, length, rows, (ptrdiff_t)index, OMPI_LISTED);
}

OPAL_INLINE void run_kernel(ompi_kernel *kernel, void *to, const void *from, size_t length, size_t rows,
                            ptrdiff_t to_stride, ptrdiff_t from_stride)
{
    if (rows == 1 && kernel == ompi_copy_rows)
        ompi_copy_run(to, from, length);
    else
        kernel(to, from, length, rows, to_stride, from_stride);
}

/* Between rows and their packed bytes. */
OPAL_INLINE void run_rows(ompi_kernel *kernel, char *typed, ptrdiff_t stride, char *packed, size_t length,
                          size_t rows, bool packing)
{
    if (packing)
        run_kernel(kernel, packed, typed, length, rows, length, stride);
    else
        run_kernel(kernel, typed, packed, length, rows, stride, length);
}
