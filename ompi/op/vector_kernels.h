/* The template of the kernels that gain from SIMD. Its includer defines VECTOR_BYTES, the attribute
 * TARGET that allows the instructions, and the name INSTALL. */
#include "ompi/op/kernel.h"

/* On scalars `1u` keeps narrow unsigned operands from being promoted to int, where they could overflow. */
#define SUM(a, b) ((a) + (b))
#define PROD(a, b) ((a) * (b))
#define SCALAR_PROD(a, b) (1u * (a) * (b))
#define BAND(a, b) ((a) & (b))
#define BOR(a, b) ((a) | (b))
#define BXOR(a, b) ((a) ^ (b))
#define LAND(a, b) TRUTH(a, ~(((a) == 0) | ((b) == 0)))
#define LOR(a, b) TRUTH(a, ((a) | (b)) != 0)
#define LXOR(a, b) TRUTH(a, ((a) == 0) ^ ((b) == 0))
/* A comparison of vectors gives all ones where it holds. */
#define TRUTH(like, comparison) (1 & (__typeof__(like))(comparison))
/* Few ports turn a scalar comparison into a number. So an element that a vector can load by itself goes in
 * one lane, and a narrower one is negated, which moves "is not 0" into the top bit. */
#define SCALAR_LOGIC(COMBINE, BITWISE, a, b)                                                                 \
    __extension__({                                                                                          \
        __typeof__(a) __attribute__((vector_size(16))) first = {a}, second = {b};                            \
        sizeof(a) >= 4 ? COMBINE(first, second)[0] : BITWISE(-(uint32_t)(a), -(uint32_t)(b)) >> 31;          \
    })
#define SCALAR_LAND(a, b) SCALAR_LOGIC(LAND, BAND, a, b)
#define SCALAR_LXOR(a, b) SCALAR_LOGIC(LXOR, BXOR, a, b)
#define SCALAR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SCALAR_MIN(a, b) ((a) < (b) ? (a) : (b))
/* C has no conditional on vectors, but compilers make one instruction of this loop. */
#define EACH_LANE(CHOOSE, a, b)                                                                              \
    __extension__({                                                                                          \
        __typeof__(a) chosen = {0};                                                                          \
        for (size_t lane = 0; lane < sizeof(a) / sizeof((a)[0]); lane++)                                     \
            chosen[lane] = CHOOSE((a)[lane], (b)[lane]);                                                     \
        chosen;                                                                                              \
    })
#define MAX(a, b) EACH_LANE(SCALAR_MAX, a, b)
#define MIN(a, b) EACH_LANE(SCALAR_MIN, a, b)

/* A group of vectors is loaded before any is stored, so that no load waits on a store's address. */
#define GROUP (VECTOR_BYTES == 64 ? 4 : 8)
#define GROUP_BYTES ((size_t)GROUP * VECTOR_BYTES)

/* An x86-64 machine without AVX2 is too rare to be worth the size of the loops over short rows. */
#ifdef __x86_64__
#define HAS_SHORT_ROWS (VECTOR_BYTES > 16)
#else
#define HAS_SHORT_ROWS true
#endif

#define STEP(type, COMBINE)                                                                                  \
    do {                                                                                                     \
        type a = *(const type *)in, b = *(type *)inout;                                                      \
        *(type *)inout = COMBINE(a, b);                                                                      \
        in += sizeof(type), inout += sizeof(type);                                                           \
    } while (0)

/* What is left after the wide vectors takes one step for each bit of its length. */
#define NARROW_STEP(element, COMBINE, width)                                                                 \
    if (VECTOR_BYTES > (width) && (width) > sizeof(element) && bytes & (width)) {                            \
        typedef element __attribute__((vector_size(OPAL_MAX(width, sizeof(element)))))                       \
        OMPI_UNALIGNED narrow;                                                                               \
        STEP(narrow, COMBINE);                                                                               \
    }

/* Rows of a few elements get loops of their own, since choosing a width would cost more than the work. */
#define SHORT_ROWS(name, elements, element, unrolled)                                                        \
    TARGET static OPAL_NOINLINE OMPI_KERNEL(name##_rows_of_##elements)                                       \
    {                                                                                                        \
        (void)bytes;                                                                                         \
        OMPI_EACH_SHORT_ROW(name##_row, (elements) * sizeof(element), unrolled);                             \
    }

#define KERNEL(name, element, COMBINE, SCALAR_COMBINE)                                                       \
    TARGET OPAL_INLINE void name##_row(char *inout, const char *in, size_t bytes)                            \
    {                                                                                                        \
        typedef element OMPI_UNALIGNED scalar;                                                               \
        typedef element __attribute__((vector_size(VECTOR_BYTES))) OMPI_UNALIGNED vector;                    \
        if (bytes >= VECTOR_BYTES) {                                                                         \
            for (; bytes >= GROUP_BYTES; bytes -= GROUP_BYTES, in += GROUP_BYTES, inout += GROUP_BYTES) {    \
                vector group[GROUP];                                                                         \
                _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++)                                      \
                {                                                                                            \
                    vector a = ((const vector *)in)[i], b = ((vector *)inout)[i];                            \
                    group[i] = COMBINE(a, b);                                                                \
                }                                                                                            \
                _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++)((vector *)inout)[i] = group[i];      \
            }                                                                                                \
            _Pragma("GCC unroll 1") for (; bytes >= VECTOR_BYTES; bytes -= VECTOR_BYTES)                     \
                STEP(vector, COMBINE);                                                                       \
            if (!bytes)                                                                                      \
                return;                                                                                      \
        }                                                                                                    \
        NARROW_STEP(element, COMBINE, 32)                                                                    \
        NARROW_STEP(element, COMBINE, 16)                                                                    \
        NARROW_STEP(element, COMBINE, 8)                                                                     \
        NARROW_STEP(element, COMBINE, 4)                                                                     \
        if (sizeof(element) == 1 && bytes & 2) {                                                             \
            STEP(scalar, SCALAR_COMBINE);                                                                    \
            STEP(scalar, SCALAR_COMBINE);                                                                    \
        }                                                                                                    \
        if (bytes & sizeof(element))                                                                         \
            STEP(scalar, SCALAR_COMBINE);                                                                    \
    }                                                                                                        \
    SHORT_ROWS(name, 1, element, 4)                                                                          \
    SHORT_ROWS(name, 2, element, sizeof(element) > 1 ? 2 : 1)                                                \
    SHORT_ROWS(name, 4, element, 1)                                                                          \
    SHORT_ROWS(name, 8, element, 1)                                                                          \
    TARGET static OPAL_NOINLINE OMPI_KERNEL_OF_ROWS(name##_rows, name##_row) TARGET static OMPI_KERNEL(name) \
    {                                                                                                        \
        if (rows == 1)                                                                                       \
            name##_row(inout, in, bytes);                                                                    \
        else if (HAS_SHORT_ROWS && bytes == sizeof(element))                                                 \
            name##_rows_of_1(inout, in, bytes, rows, inout_stride, in_stride);                               \
        else if (HAS_SHORT_ROWS && bytes == 2 * sizeof(element))                                             \
            name##_rows_of_2(inout, in, bytes, rows, inout_stride, in_stride);                               \
        else if (HAS_SHORT_ROWS && bytes == 4 * sizeof(element))                                             \
            name##_rows_of_4(inout, in, bytes, rows, inout_stride, in_stride);                               \
        else if (HAS_SHORT_ROWS && bytes == 8 * sizeof(element))                                             \
            name##_rows_of_8(inout, in, bytes, rows, inout_stride, in_stride);                               \
        else                                                                                                 \
            name##_rows(inout, in, bytes, rows, inout_stride, in_stride);                                    \
    }

#define ORDER_KERNELS(suffix, element)                                                                       \
    KERNEL(max_##suffix, element, MAX, SCALAR_MAX)                                                           \
    KERNEL(min_##suffix, element, MIN, SCALAR_MIN)

#define NUMBER_KERNELS(suffix, element)                                                                      \
    ORDER_KERNELS(suffix, element)                                                                           \
    KERNEL(sum_##suffix, element, SUM, SUM)                                                                  \
    KERNEL(prod_##suffix, element, PROD, SCALAR_PROD)

/* Apart from their order, signed integers behave as unsigned ones do. */
#define INTEGER_KERNELS(bits)                                                                                \
    ORDER_KERNELS(int##bits, int##bits##_t)                                                                  \
    NUMBER_KERNELS(uint##bits, uint##bits##_t)                                                               \
    KERNEL(band_uint##bits, uint##bits##_t, BAND, BAND)                                                      \
    KERNEL(bor_uint##bits, uint##bits##_t, BOR, BOR)                                                         \
    KERNEL(bxor_uint##bits, uint##bits##_t, BXOR, BXOR)                                                      \
    KERNEL(land_uint##bits, uint##bits##_t, LAND, SCALAR_LAND)                                               \
    KERNEL(lor_uint##bits, uint##bits##_t, LOR, LOR)                                                         \
    KERNEL(lxor_uint##bits, uint##bits##_t, LXOR, SCALAR_LXOR)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
NUMBER_KERNELS(float, float)
NUMBER_KERNELS(double, double)

#define INSTALL_NUMBER(kind, ordered_as, added_as)                                                           \
    ompi_kernel_install(OMPI_OP_MAX, kind, max_##ordered_as);                                                \
    ompi_kernel_install(OMPI_OP_MIN, kind, min_##ordered_as);                                                \
    ompi_kernel_install(OMPI_OP_SUM, kind, sum_##added_as);                                                  \
    ompi_kernel_install(OMPI_OP_PROD, kind, prod_##added_as)

#define INSTALL_LOGIC(kind, bits)                                                                            \
    ompi_kernel_install(OMPI_OP_LAND, kind, land_uint##bits);                                                \
    ompi_kernel_install(OMPI_OP_LOR, kind, lor_uint##bits);                                                  \
    ompi_kernel_install(OMPI_OP_LXOR, kind, lxor_uint##bits)

#define INSTALL_BITS(kind, bits)                                                                             \
    INSTALL_LOGIC(kind, bits);                                                                               \
    ompi_kernel_install(OMPI_OP_BAND, kind, band_uint##bits);                                                \
    ompi_kernel_install(OMPI_OP_BOR, kind, bor_uint##bits);                                                  \
    ompi_kernel_install(OMPI_OP_BXOR, kind, bxor_uint##bits)

#define INSTALL_INTEGERS(bits)                                                                               \
    INSTALL_NUMBER(OMPI_KIND_INT##bits, int##bits, uint##bits);                                              \
    INSTALL_NUMBER(OMPI_KIND_UINT##bits, uint##bits, uint##bits);                                            \
    INSTALL_NUMBER(OMPI_KIND_INTEGER##bits, int##bits, uint##bits);                                          \
    INSTALL_BITS(OMPI_KIND_INT##bits, bits);                                                                 \
    INSTALL_BITS(OMPI_KIND_UINT##bits, bits);                                                                \
    INSTALL_BITS(OMPI_KIND_INTEGER##bits, bits)

void INSTALL(void)
{
    INSTALL_INTEGERS(8);
    INSTALL_INTEGERS(16);
    INSTALL_INTEGERS(32);
    INSTALL_INTEGERS(64);
    INSTALL_BITS(OMPI_KIND_BYTE, 8);
    INSTALL_LOGIC(OMPI_KIND_LOGICAL8, 8);
    INSTALL_LOGIC(OMPI_KIND_LOGICAL32, 32);
    INSTALL_NUMBER(OMPI_KIND_BYTE, uint8, uint8);
    INSTALL_NUMBER(OMPI_KIND_FLOAT, float, float);
    INSTALL_NUMBER(OMPI_KIND_DOUBLE, double, double);
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_FLOAT_COMPLEX, sum_float);
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_DOUBLE_COMPLEX, sum_double);
}
