/* external32: big-endian two's complement and IEEE numbers, with the sizes that the standard fixes. */
#include "ompi/file/datarep.h"

#include <float.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are converted by reversing their bytes");

size_t ompi_external32_size(MPI_Datatype basic)
{
    return basic == MPI_WCHAR ? 2 : basic == MPI_LONG || basic == MPI_UNSIGNED_LONG ? 4 : basic->size;
}

static size_t numbers_in(MPI_Datatype basic)
{
    return basic->kind >= OMPI_KIND_HALF_COMPLEX && basic->kind <= OMPI_KIND_QUAD_COMPLEX ? 2 : 1;
}

#define REVERSE_EACH(bits)                                                                                   \
    for (uint##bits##_t word; count--; to += sizeof word, from += sizeof word) {                             \
        memcpy(&word, from, sizeof word);                                                                    \
        word = __builtin_bswap##bits(word);                                                                  \
        memcpy(to, &word, sizeof word);                                                                      \
    }

static void reverse(char *to, const char *from, size_t width, size_t count)
{
    if (width == 1) {
        memcpy(to, from, count);
    } else if (width == 2) {
        REVERSE_EACH(16)
    } else if (width == 4) {
        REVERSE_EACH(32)
    } else if (width == 8) {
        REVERSE_EACH(64)
    } else {
        for (; count--; to += width, from += width)
            for (size_t i = 0; i < width; i++)
                to[i] = from[width - 1 - i];
    }
}

#if LDBL_MANT_DIG == 64
typedef __float128 quad;
#else
typedef long double quad;
#endif

static bool is_long_double(MPI_Datatype basic)
{
    return basic->kind == OMPI_KIND_LONG_DOUBLE || basic->kind == OMPI_KIND_LONG_DOUBLE_COMPLEX;
}

void ompi_external32_encode(MPI_Datatype basic, char *stored, const char *native, size_t count)
{
    size_t width = ompi_external32_size(basic), numbers = numbers_in(basic);
    if (is_long_double(basic)) {
        for (size_t i = 0; i < count * numbers; i++) {
            long double value;
            memcpy(&value, native + i * sizeof value, sizeof value);
            reverse(stored + i * sizeof(quad), (const char *)&(quad){value}, sizeof(quad), 1);
        }
    } else if (width < basic->size) {
        for (size_t i = 0; i < count; i++)
            reverse(stored + i * width, native + i * basic->size, width, 1);
    } else {
        reverse(stored, native, width / numbers, count * numbers);
    }
}

void ompi_external32_decode(MPI_Datatype basic, char *native, const char *stored, size_t count)
{
    size_t width = ompi_external32_size(basic), numbers = numbers_in(basic);
    if (is_long_double(basic)) {
        for (size_t i = 0; i < count * numbers; i++) {
            quad value;
            reverse((char *)&value, stored + i * sizeof value, sizeof value, 1);
            memcpy(native + i * sizeof(long double), &(long double){(long double)value}, sizeof(long double));
        }
    } else if (width < basic->size) {
        for (; count--; native += basic->size, stored += width) {
            memset(native, basic == MPI_LONG && *stored & 0x80 ? 0xff : 0, basic->size);
            reverse(native, stored, width, 1);
        }
    } else {
        reverse(native, stored, width / numbers, count * numbers);
    }
}
