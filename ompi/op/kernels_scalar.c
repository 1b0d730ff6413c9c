/* The kernels that work one element at a time: wide numbers, complex products and locations. */
#include "ompi/op/kernel.h"

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* `update` changes `*b` given `*a`. */
#define KERNEL(name, element, update)                                                                        \
    OPAL_INLINE void name##_row(char *inout, const char *in, size_t bytes)                                   \
    {                                                                                                        \
        typedef element OMPI_UNALIGNED scalar;                                                               \
        const scalar *a = (const scalar *)in;                                                                \
        for (scalar *b = (scalar *)inout; bytes >= sizeof(scalar); bytes -= sizeof(scalar), a++, b++) {      \
            update;                                                                                          \
        }                                                                                                    \
    }                                                                                                        \
    static OPAL_NOINLINE OMPI_KERNEL_OF_ROWS(name##_rows, name##_row) static OMPI_KERNEL(name)               \
    {                                                                                                        \
        if (rows == 1)                                                                                       \
            name##_row(inout, in, bytes);                                                                    \
        else if (bytes == sizeof(element))                                                                   \
            OMPI_EACH_SHORT_ROW(name##_row, sizeof(element), 1);                                             \
        else                                                                                                 \
            name##_rows(inout, in, bytes, rows, inout_stride, in_stride);                                    \
    }

#define PAIR(name, first_type, second_type)                                                                  \
    struct __attribute__((packed, may_alias)) name {                                                         \
        first_type first;                                                                                    \
        second_type second;                                                                                  \
    };

#define REAL_KERNELS(suffix, element)                                                                        \
    KERNEL(max_##suffix, element, *b = OPAL_MAX(*a, *b))                                                     \
    KERNEL(min_##suffix, element, *b = OPAL_MIN(*a, *b))                                                     \
    KERNEL(sum_##suffix, element, *b += *a)                                                                  \
    KERNEL(prod_##suffix, element, *b *= *a)

#define COMPLEX_KERNEL(suffix, part)                                                                         \
    PAIR(suffix, part, part)                                                                                 \
    KERNEL(prod_##suffix, struct suffix, {                                                                   \
        part real = a->first * b->first - a->second * b->second;                                             \
        b->second = a->first * b->second + a->second * b->first;                                             \
        b->first = real;                                                                                     \
    })

#define LOCATE(better)                                                                                       \
    if (a->first better b->first || (a->first == b->first && a->second < b->second))                         \
    *b = *a

#define LOCATION_KERNELS(suffix, value, index)                                                               \
    PAIR(suffix, value, index)                                                                               \
    KERNEL(maxloc_##suffix, struct suffix, LOCATE(>))                                                        \
    KERNEL(minloc_##suffix, struct suffix, LOCATE(<))

REAL_KERNELS(long_double, long double)
REAL_KERNELS(quad, quad)
KERNEL(max_int128, __int128_t, *b = OPAL_MAX(*a, *b))
KERNEL(min_int128, __int128_t, *b = OPAL_MIN(*a, *b))
KERNEL(sum_int128, __uint128_t, *b += *a)
KERNEL(prod_int128, __uint128_t, *b *= *a)
KERNEL(band_int128, __uint128_t, *b &= *a)
KERNEL(bor_int128, __uint128_t, *b |= *a)
KERNEL(bxor_int128, __uint128_t, *b ^= *a)
COMPLEX_KERNEL(float_complex, float)
COMPLEX_KERNEL(double_complex, double)
COMPLEX_KERNEL(long_double_complex, long double)
COMPLEX_KERNEL(quad_complex, quad)
LOCATION_KERNELS(short_int, short, int)
LOCATION_KERNELS(int_int, int, int)
LOCATION_KERNELS(long_int, long, int)
LOCATION_KERNELS(float_int, float, int)
LOCATION_KERNELS(double_int, double, int)
LOCATION_KERNELS(long_double_int, long double, int)
LOCATION_KERNELS(float_float, float, float)
LOCATION_KERNELS(double_double, double, double)

static void keep(void *inout, const void *in, size_t bytes, size_t rows, ptrdiff_t inout_stride,
                 ptrdiff_t in_stride)
{
    (void)inout, (void)in, (void)bytes, (void)rows, (void)inout_stride, (void)in_stride;
}

#define INSTALL_REAL(kind, suffix)                                                                           \
    ompi_kernel_install(OMPI_OP_MAX, kind, max_##suffix);                                                    \
    ompi_kernel_install(OMPI_OP_MIN, kind, min_##suffix);                                                    \
    ompi_kernel_install(OMPI_OP_SUM, kind, sum_##suffix);                                                    \
    ompi_kernel_install(OMPI_OP_PROD, kind, prod_##suffix);                                                  \
    ompi_kernel_install(OMPI_OP_SUM, kind##_COMPLEX, sum_##suffix);                                          \
    ompi_kernel_install(OMPI_OP_PROD, kind##_COMPLEX, prod_##suffix##_complex)

#define INSTALL_LOCATION(kind, suffix)                                                                       \
    ompi_kernel_install(OMPI_OP_MAXLOC, kind, maxloc_##suffix);                                              \
    ompi_kernel_install(OMPI_OP_MINLOC, kind, minloc_##suffix)

void ompi_kernels_install_scalar(void)
{
    INSTALL_REAL(OMPI_KIND_LONG_DOUBLE, long_double);
    INSTALL_REAL(OMPI_KIND_QUAD, quad);
    ompi_kernel_install(OMPI_OP_MAX, OMPI_KIND_INTEGER128, max_int128);
    ompi_kernel_install(OMPI_OP_MIN, OMPI_KIND_INTEGER128, min_int128);
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_INTEGER128, sum_int128);
    ompi_kernel_install(OMPI_OP_PROD, OMPI_KIND_INTEGER128, prod_int128);
    ompi_kernel_install(OMPI_OP_BAND, OMPI_KIND_INTEGER128, band_int128);
    ompi_kernel_install(OMPI_OP_BOR, OMPI_KIND_INTEGER128, bor_int128);
    ompi_kernel_install(OMPI_OP_BXOR, OMPI_KIND_INTEGER128, bxor_int128);
    ompi_kernel_install(OMPI_OP_PROD, OMPI_KIND_FLOAT_COMPLEX, prod_float_complex);
    ompi_kernel_install(OMPI_OP_PROD, OMPI_KIND_DOUBLE_COMPLEX, prod_double_complex);
    INSTALL_LOCATION(OMPI_KIND_SHORT_INT, short_int);
    INSTALL_LOCATION(OMPI_KIND_2INT, int_int);
    INSTALL_LOCATION(OMPI_KIND_LONG_INT, long_int);
    INSTALL_LOCATION(OMPI_KIND_FLOAT_INT, float_int);
    INSTALL_LOCATION(OMPI_KIND_DOUBLE_INT, double_int);
    INSTALL_LOCATION(OMPI_KIND_LONG_DOUBLE_INT, long_double_int);
    INSTALL_LOCATION(OMPI_KIND_2FLOAT, float_float);
    INSTALL_LOCATION(OMPI_KIND_2DOUBLE, double_double);
    for (enum ompi_kind kind = OMPI_KIND_NONE + 1; kind < OMPI_KINDS; kind++) {
        ompi_kernel_install(OMPI_OP_REPLACE, kind, ompi_copy_rows);
        ompi_kernel_install(OMPI_OP_NO_OP, kind, keep);
    }
}
