/* What the files of reduction kernels share. Each installs its kernels over those of the ones before. */
#pragma once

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

/* Runs `name_row(char *inout, const char *in, size_t bytes)` over the rows that a kernel was given. */
#define OMPI_EACH_ROW(name, length)                                                                          \
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)                                                    \
    name##_row((char *)inout + row * inout_stride, (const char *)in + row * in_stride, length)

#define OMPI_KERNEL_OF_ROWS(name)                                                                            \
    void name(void *inout, const void *in, size_t bytes, size_t rows, ptrdiff_t inout_stride,                \
              ptrdiff_t in_stride)                                                                           \
    {                                                                                                        \
        OMPI_EACH_ROW(name, bytes);                                                                          \
    }
