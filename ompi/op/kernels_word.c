/* The kernels that update one aligned word with atomic instructions. */
#include "ompi/op/kernel.h"

#include <string.h>

ompi_word_kernel *ompi_word_swaps[OMPI_KINDS];

/* Defines the kernel `name`, whose `expression` of `cell` and `operand` is what the word held. */
#define KERNEL(name, bits, expression)                                                                       \
    static void name(void *word, const void *in, void *before, const void *extra, opal_hazard *hazard)       \
    {                                                                                                        \
        (void)extra;                                                                                         \
        _Atomic uint##bits##_t *cell = word;                                                                 \
        uint##bits##_t operand;                                                                              \
        memcpy(&operand, in, sizeof operand);                                                                \
        if (before)                                                                                          \
            memcpy(before, &(uint##bits##_t){expression}, sizeof operand);                                   \
        else                                                                                                 \
            (void)(expression);                                                                              \
        opal_hazard_clear(hazard);                                                                           \
    }

/* Defines the kernel `name` as a loop, in which `update` changes `b` given `a`. It writes nothing if that
 * changes nothing, so that a losing maximum leaves the line shared. */
#define LOOP_KERNEL(name, bits, element, update)                                                             \
    static void name(void *word, const void *in, void *before, const void *extra, opal_hazard *hazard)       \
    {                                                                                                        \
        (void)extra;                                                                                         \
        _Atomic uint##bits##_t *cell = word;                                                                 \
        uint##bits##_t seen = atomic_load(cell), wanted;                                                     \
        element a, b;                                                                                        \
        memcpy(&a, in, sizeof a);                                                                            \
        do {                                                                                                 \
            memcpy(&b, &seen, sizeof b);                                                                     \
            update;                                                                                          \
            memcpy(&wanted, &b, sizeof b);                                                                   \
        } while (wanted != seen && !atomic_compare_exchange_weak(cell, &seen, wanted));                      \
        if (before)                                                                                          \
            memcpy(before, &seen, sizeof seen);                                                              \
        opal_hazard_clear(hazard);                                                                           \
    }

#define ORDER_KERNELS(suffix, bits, element)                                                                 \
    LOOP_KERNEL(max_##suffix, bits, element, b = OPAL_MAX(a, b))                                             \
    LOOP_KERNEL(min_##suffix, bits, element, b = OPAL_MIN(a, b))

#define KERNELS_OF_WIDTH(bits)                                                                               \
    KERNEL(sum_##bits, bits, atomic_fetch_add(cell, operand))                                                \
    KERNEL(band_##bits, bits, atomic_fetch_and(cell, operand))                                               \
    KERNEL(bor_##bits, bits, atomic_fetch_or(cell, operand))                                                 \
    KERNEL(bxor_##bits, bits, atomic_fetch_xor(cell, operand))                                               \
    KERNEL(replace_##bits, bits, atomic_exchange(cell, operand))                                             \
    LOOP_KERNEL(prod_##bits, bits, uint##bits##_t, b = 1u * a * b)                                           \
    LOOP_KERNEL(land_##bits, bits, uint##bits##_t, b = a && b)                                               \
    LOOP_KERNEL(lor_##bits, bits, uint##bits##_t, b = a || b)                                                \
    LOOP_KERNEL(lxor_##bits, bits, uint##bits##_t, b = !a != !b)                                             \
    ORDER_KERNELS(int##bits, bits, int##bits##_t)                                                            \
    ORDER_KERNELS(uint##bits, bits, uint##bits##_t)                                                          \
    LOOP_KERNEL(any_##bits, bits, uint##bits##_t, (*(ompi_kernel *const *)extra)(&b, &a, sizeof b, 1, 0, 0)) \
    static void load_##bits(void *word, const void *in, void *before, const void *extra,                     \
                            opal_hazard *hazard)                                                             \
    {                                                                                                        \
        (void)in, (void)extra;                                                                               \
        memcpy(before, &(uint##bits##_t){atomic_load((_Atomic uint##bits##_t *)word)}, (bits) / 8);          \
        opal_hazard_clear(hazard);                                                                           \
    }                                                                                                        \
    static void swap_##bits(void *word, const void *in, void *before, const void *compare,                   \
                            opal_hazard *hazard)                                                             \
    {                                                                                                        \
        uint##bits##_t wanted, seen;                                                                         \
        memcpy(&wanted, in, sizeof wanted);                                                                  \
        memcpy(&seen, compare, sizeof seen);                                                                 \
        atomic_compare_exchange_strong((_Atomic uint##bits##_t *)word, &seen, wanted);                       \
        memcpy(before, &seen, sizeof seen);                                                                  \
        opal_hazard_clear(hazard);                                                                           \
    }

#define REAL_KERNELS(element, bits)                                                                          \
    ORDER_KERNELS(element, bits, element)                                                                    \
    LOOP_KERNEL(sum_##element, bits, element, b = a + b)                                                     \
    LOOP_KERNEL(prod_##element, bits, element, b = a * b)

KERNELS_OF_WIDTH(8)
KERNELS_OF_WIDTH(16)
KERNELS_OF_WIDTH(32)
KERNELS_OF_WIDTH(64)
REAL_KERNELS(float, 32)
REAL_KERNELS(double, 64)

struct word_kernels {
    ompi_word_kernel *by_op[OMPI_OPS];
    ompi_word_kernel *any, *swap;
};

#define ARITHMETIC(ordered_as, added_as)                                                                     \
    [OMPI_OP_MAX] = max_##ordered_as, [OMPI_OP_MIN] = min_##ordered_as, [OMPI_OP_SUM] = sum_##added_as,      \
    [OMPI_OP_PROD] = prod_##added_as

#define OF_WIDTH(bits, ...)                                                                                  \
    {                                                                                                        \
        {[OMPI_OP_BAND] = band_##bits,       [OMPI_OP_BOR] = bor_##bits,    [OMPI_OP_BXOR] = bxor_##bits,    \
         [OMPI_OP_LAND] = land_##bits,       [OMPI_OP_LOR] = lor_##bits,    [OMPI_OP_LXOR] = lxor_##bits,    \
         [OMPI_OP_REPLACE] = replace_##bits, [OMPI_OP_NO_OP] = load_##bits, __VA_ARGS__},                    \
            any_##bits, swap_##bits                                                                          \
    }

#define INTEGERS(bits)                                                                                       \
    [OMPI_KIND_INT##bits] = OF_WIDTH(bits, ARITHMETIC(int##bits, bits)),                                     \
    [OMPI_KIND_INTEGER##bits] = OF_WIDTH(bits, ARITHMETIC(int##bits, bits)),                                 \
    [OMPI_KIND_UINT##bits] = OF_WIDTH(bits, ARITHMETIC(uint##bits, bits))

static const struct word_kernels by_kind[OMPI_KINDS] = {
    INTEGERS(8),
    INTEGERS(16),
    INTEGERS(32),
    INTEGERS(64),
    [OMPI_KIND_BYTE] = OF_WIDTH(8, ARITHMETIC(uint8, 8)),
    [OMPI_KIND_FLOAT] = OF_WIDTH(32, ARITHMETIC(float, float)),
    [OMPI_KIND_DOUBLE] = OF_WIDTH(64, ARITHMETIC(double, double)),
};

static const struct word_kernels by_size[] = {
    [1] = OF_WIDTH(8, ), [2] = OF_WIDTH(16, ), [4] = OF_WIDTH(32, ), [8] = OF_WIDTH(64, )};

void ompi_kernels_install_word(void)
{
    for (enum ompi_kind kind = OMPI_KIND_NONE + 1; kind < OMPI_KINDS; kind++) {
        if (ompi_kind_size[kind] >= OPAL_COUNT_OF(by_size))
            continue;
        const struct word_kernels *kernels =
            by_kind[kind].any ? &by_kind[kind] : &by_size[ompi_kind_size[kind]];
        ompi_word_swaps[kind] = kernels->swap;
        for (int index = OMPI_OP_NULL + 1; index < OMPI_OPS; index++) {
            MPI_Op op = ompi_op_predefined(index);
            if (op->kernel[kind])
                op->word_kernel[kind] = kernels->by_op[index] ?: kernels->any;
        }
    }
}
