/* What the files of reduction kernels share. Each installs its kernels over those of the ones before. */
#pragma once

#include "ompi/datatype/rows.h"
#include "ompi/op/op.h"

void ompi_kernels_install_scalar(void);
void ompi_kernels_install_half(void);
void ompi_kernels_install_baseline(void);
void ompi_kernels_install_avx2(void);
void ompi_kernels_install_avx512(void);
/* Last: gives a word kernel to each operation and kind that has a kernel. */
void ompi_kernels_install_word(void);

static inline void ompi_kernel_install(enum ompi_op_index op, enum ompi_kind kind, ompi_kernel *kernel)
{
    ompi_op_predefined(op)->kernel[kind] = kernel;
}

#define OMPI_UNALIGNED __attribute__((aligned(1), may_alias))

#define OMPI_KERNEL(name)                                                                                    \
    void name(void *inout, const void *in, size_t bytes, size_t rows, ptrdiff_t inout_stride,                \
              ptrdiff_t in_stride)

/* Defines a kernel from `do_row(char *inout, const char *in, size_t bytes)`. */
#define OMPI_KERNEL_OF_ROWS(name, do_row)                                                                    \
    OMPI_KERNEL(name)                                                                                        \
    {                                                                                                        \
        const int32_t *list = in_stride == OMPI_LISTED ? (const int32_t *)inout_stride : NULL;               \
        in_stride = list ? (ptrdiff_t)bytes : in_stride;                                                     \
        for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)                                                \
            do_row((char *)((uintptr_t)inout + (list ? list[row] : row * inout_stride)),                     \
                   (const char *)in + row * in_stride, bytes);                                               \
    }

/* The body of a kernel whose rows have a constant `length`. */
#define OMPI_EACH_SHORT_ROW(do_row, length, unrolled)                                                        \
    do {                                                                                                     \
        if (in_stride == OMPI_LISTED)                                                                        \
            OMPI_EACH_ROW(do_row, OMPI_LIST, inout, inout_stride, OMPI_PACKED, in, 0, length, rows,          \
                          unrolled);                                                                         \
        else                                                                                                 \
            OMPI_EACH_ROW(do_row, OMPI_STRIDED, inout, inout_stride, OMPI_STRIDED, in, in_stride, length,    \
                          rows, unrolled);                                                                   \
    } while (0)
