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
#define SCALAR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SCALAR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SELECT(mask, a, b)                                                                                   \
    ((__typeof__(a))(((mask) & (__typeof__(mask))(a)) | (~(mask) & (__typeof__(mask))(b))))
#define MAX(a, b) SELECT((a) > (b), a, b)
#define MIN(a, b) SELECT((a) < (b), a, b)

/* A group of vectors is loaded before any is stored, so that no load waits on a store's address. */
#define GROUP (VECTOR_BYTES == 64 ? 4 : 8)
/* What is left after wide vectors could be 63 single bytes. */
#define NARROW_BYTES 16

#define STEP(type, COMBINE, at)                                                                              \
    do {                                                                                                     \
        type a = *(const type *)(in + (at)), b = *(type *)(inout + (at));                                    \
        *(type *)(inout + (at)) = COMBINE(a, b);                                                             \
    } while (0)

#define KERNEL(name, element, COMBINE, SCALAR_COMBINE)                                                       \
    TARGET OPAL_INLINE void name##_row(char *inout, const char *in, size_t bytes)                            \
    {                                                                                                        \
        typedef element OMPI_UNALIGNED scalar;                                                               \
        typedef element __attribute__((vector_size(VECTOR_BYTES))) OMPI_UNALIGNED vector;                    \
        if (bytes == sizeof(scalar)) {                                                                       \
            STEP(scalar, SCALAR_COMBINE, 0);                                                                 \
            return;                                                                                          \
        }                                                                                                    \
        const char *end = in + bytes;                                                                        \
        for (; end - in >= GROUP * VECTOR_BYTES;                                                             \
             in += GROUP * VECTOR_BYTES, inout += GROUP * VECTOR_BYTES) {                                    \
            vector group[GROUP];                                                                             \
            _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++)                                          \
            {                                                                                                \
                vector a = ((const vector *)in)[i], b = ((vector *)inout)[i];                                \
                group[i] = COMBINE(a, b);                                                                    \
            }                                                                                                \
            _Pragma("GCC unroll 8") for (int i = 0; i < GROUP; i++)((vector *)inout)[i] = group[i];          \
        }                                                                                                    \
        if (in == end)                                                                                       \
            return;                                                                                          \
        for (; end - in >= VECTOR_BYTES; in += VECTOR_BYTES, inout += VECTOR_BYTES)                          \
            STEP(vector, COMBINE, 0);                                                                        \
        for (; VECTOR_BYTES > NARROW_BYTES && end - in >= NARROW_BYTES;                                      \
             in += NARROW_BYTES, inout += NARROW_BYTES) {                                                    \
            typedef element __attribute__((vector_size(NARROW_BYTES))) OMPI_UNALIGNED narrow;                \
            STEP(narrow, COMBINE, 0);                                                                        \
        }                                                                                                    \
        for (; (size_t)(end - in) >= sizeof(scalar); in += sizeof(scalar), inout += sizeof(scalar))          \
            STEP(scalar, SCALAR_COMBINE, 0);                                                                 \
    }                                                                                                        \
    TARGET static OMPI_KERNEL_OF_ROWS(name)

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
    KERNEL(bxor_uint##bits, uint##bits##_t, BXOR, BXOR)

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

#define INSTALL_BITS(kind, bits)                                                                             \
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
    INSTALL_NUMBER(OMPI_KIND_BYTE, uint8, uint8);
    INSTALL_NUMBER(OMPI_KIND_FLOAT, float, float);
    INSTALL_NUMBER(OMPI_KIND_DOUBLE, double, double);
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_FLOAT_COMPLEX, sum_float);
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_DOUBLE_COMPLEX, sum_double);
}
