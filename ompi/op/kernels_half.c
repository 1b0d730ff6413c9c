/* Half precision. Each result is worked out in single precision, which has so many more digits that
 * rounding twice gives what rounding once would. Not every supported compiler has _Float16. */
#include "ompi/op/kernel.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

typedef uint16_t OMPI_UNALIGNED half;

static float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float widen(uint16_t value)
{
    uint32_t sign = (value & 0x8000u) << 16, size = value & 0x7fff;
    if (size < 0x400)
        return float_of_bits(sign | bits_of_float((float)size * 0x1p-24f));
    return float_of_bits(sign | ((size << 13) + ((size >= 0x7c00 ? 255u - 31 : 127u - 15) << 23)));
}

/* To the nearest, and to the even one of two. */
static uint16_t narrow(float value)
{
    uint32_t sign = bits_of_float(value) >> 16 & 0x8000, size = bits_of_float(value) & 0x7fffffff;
    if (size > 0x7f800000)
        return sign | 0x7e00 | (size >> 13 & 0x1ff);
    if (size >= bits_of_float(0x1p16f))
        return sign | 0x7c00;
    /* The last place of 0.5 is that of a subnormal half, so the addition does the rounding. */
    if (size < bits_of_float(0x1p-14f))
        return sign | (bits_of_float(float_of_bits(size) + 0.5f) - bits_of_float(0.5f));
    return sign | (size - ((127u - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
}

#define SUM(a, b) ((a) + (b))
#define PROD(a, b) ((a) * (b))

#define KERNEL(name, COMBINE)                                                                                \
    static void name##_row(char *inout, const char *in, size_t bytes)                                        \
    {                                                                                                        \
        for (size_t i = 0; i < bytes / sizeof(half); i++) {                                                  \
            float a = widen(((const half *)in)[i]), b = widen(((half *)inout)[i]);                           \
            ((half *)inout)[i] = narrow(COMBINE(a, b));                                                      \
        }                                                                                                    \
    }                                                                                                        \
    static OMPI_KERNEL_OF_ROWS(name, name##_row)

KERNEL(max, OPAL_MAX)
KERNEL(min, OPAL_MIN)
KERNEL(sum, SUM)
KERNEL(prod, PROD)

static void complex_prod_row(char *inout, const char *in, size_t bytes)
{
    const half *a = (const half *)in;
    for (half *b = (half *)inout, *end = b + bytes / sizeof(half); end - b >= 2; a += 2, b += 2) {
        float real = widen(a[0]) * widen(b[0]) - widen(a[1]) * widen(b[1]);
        b[1] = narrow(widen(a[0]) * widen(b[1]) + widen(a[1]) * widen(b[0]));
        b[0] = narrow(real);
    }
}
static OMPI_KERNEL_OF_ROWS(complex_prod, complex_prod_row)

#define INSTALL(suffix)                                                                                      \
    ompi_kernel_install(OMPI_OP_MAX, OMPI_KIND_HALF, max##suffix);                                           \
    ompi_kernel_install(OMPI_OP_MIN, OMPI_KIND_HALF, min##suffix);                                           \
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_HALF, sum##suffix);                                           \
    ompi_kernel_install(OMPI_OP_PROD, OMPI_KIND_HALF, prod##suffix);                                         \
    ompi_kernel_install(OMPI_OP_SUM, OMPI_KIND_HALF_COMPLEX, sum##suffix)

#ifdef __x86_64__
#define F16C_KERNEL(name, instruction)                                                                       \
    __attribute__((target("f16c"))) static void name##_f16c_row(char *inout, const char *in, size_t bytes)   \
    {                                                                                                        \
        for (; bytes >= 16; bytes -= 16, in += 16, inout += 16) {                                            \
            __m256 a = _mm256_cvtph_ps(_mm_loadu_si128((const void *)in));                                   \
            __m256 b = _mm256_cvtph_ps(_mm_loadu_si128((const void *)inout));                                \
            _mm_storeu_si128((void *)inout, _mm256_cvtps_ph(instruction(a, b), _MM_FROUND_TO_NEAREST_INT));  \
        }                                                                                                    \
        name##_row(inout, in, bytes);                                                                        \
    }                                                                                                        \
    static OMPI_KERNEL_OF_ROWS(name##_f16c, name##_f16c_row)

    F16C_KERNEL(max, _mm256_max_ps) F16C_KERNEL(min, _mm256_min_ps) F16C_KERNEL(sum, _mm256_add_ps)
        F16C_KERNEL(prod, _mm256_mul_ps)
#endif

            void ompi_kernels_install_half(void)
{
    INSTALL();
    ompi_kernel_install(OMPI_OP_PROD, OMPI_KIND_HALF_COMPLEX, complex_prod);
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    if (__builtin_cpu_supports("avx") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C) {
        INSTALL(_f16c);
    }
#endif
}
