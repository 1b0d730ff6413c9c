/* The predefined types and operations, modelled with plain 64-bit integers.
 *
 * Floating values are kept to small odd integers, so that every result is exact whatever the order of
 * the operands, and none is a zero with a sign. */
#pragma once

#include "check.h"
#include "random.h"

enum format { ABSENT, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, LONG_FLOAT };
enum family { C_INTEGER = 1, INTEGER = 2, FLOATING = 4, LOGICAL = 8, COMPLEX = 16, BYTES = 32, PAIR = 64 };
enum { ANY_INTEGER = C_INTEGER | INTEGER | BYTES };

static const int format_bytes[] = {0, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, sizeof(long double)};

static const struct element {
    MPI_Datatype type;
    enum family family;
    enum format first, second;
} elements[] = {{MPI_SIGNED_CHAR, C_INTEGER, I8},
                {MPI_UNSIGNED_CHAR, C_INTEGER, U8},
                {MPI_SHORT, C_INTEGER, I16},
                {MPI_UNSIGNED_SHORT, C_INTEGER, U16},
                {MPI_INT, C_INTEGER, I32},
                {MPI_UNSIGNED, C_INTEGER, U32},
                {MPI_LONG, C_INTEGER, I64},
                {MPI_UINT64_T, C_INTEGER, U64},
                {MPI_INTEGER1, INTEGER, I8},
                {MPI_INTEGER2, INTEGER, I16},
                {MPI_INTEGER, INTEGER, I32},
                {MPI_INTEGER8, INTEGER, I64},
                {MPI_FLOAT, FLOATING, F32},
                {MPI_DOUBLE, FLOATING, F64},
                {MPI_LONG_DOUBLE, FLOATING, LONG_FLOAT},
                {MPI_C_BOOL, LOGICAL, U8},
                {MPI_LOGICAL, LOGICAL, U32},
                {MPI_LOGICAL2, INTEGER, I16},
                {MPI_BYTE, BYTES, U8},
                {MPI_CHARACTER, BYTES, U8},
                {MPI_C_FLOAT_COMPLEX, COMPLEX, F32, F32},
                {MPI_C_DOUBLE_COMPLEX, COMPLEX, F64, F64},
                {MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, LONG_FLOAT, LONG_FLOAT},
                {MPI_SHORT_INT, PAIR, I16, I32},
                {MPI_2INT, PAIR, I32, I32},
                {MPI_LONG_INT, PAIR, I64, I32},
                {MPI_FLOAT_INT, PAIR, F32, I32},
                {MPI_DOUBLE_INT, PAIR, F64, I32},
                {MPI_LONG_DOUBLE_INT, PAIR, LONG_FLOAT, I32},
                {MPI_2REAL, PAIR, F32, F32},
                {MPI_2DOUBLE_PRECISION, PAIR, F64, F64}};

static const struct operation {
    MPI_Op op;
    int families;
} operations[] = {{MPI_MAX, ANY_INTEGER | FLOATING},
                  {MPI_MIN, ANY_INTEGER | FLOATING},
                  {MPI_SUM, ANY_INTEGER | FLOATING | COMPLEX},
                  {MPI_PROD, ANY_INTEGER | FLOATING | COMPLEX},
                  {MPI_LAND, ANY_INTEGER | LOGICAL},
                  {MPI_LOR, ANY_INTEGER | LOGICAL},
                  {MPI_LXOR, ANY_INTEGER | LOGICAL},
                  {MPI_BAND, ANY_INTEGER},
                  {MPI_BOR, ANY_INTEGER},
                  {MPI_BXOR, ANY_INTEGER},
                  {MPI_MAXLOC, PAIR},
                  {MPI_MINLOC, PAIR}};

struct value {
    int64_t first, second;
};

static inline int second_offset(const struct element *element)
{
    int first = format_bytes[element->first], second = format_bytes[element->second];
    return first > second ? first : second;
}

static inline int extent_of(const struct element *element)
{
    return second_offset(element) * (element->second ? 2 : 1);
}

#define FORMATS(X)                                                                                           \
    X(I8, int8_t)                                                                                            \
    X(I16, int16_t)                                                                                          \
    X(I32, int32_t)                                                                                          \
    X(I64, int64_t)                                                                                          \
    X(U8, uint8_t)                                                                                           \
    X(U16, uint16_t) X(U32, uint32_t) X(U64, uint64_t) X(F32, float) X(F64, double) X(LONG_FLOAT, long double)

static inline int64_t load_number(enum format format, const void *at)
{
#define LOAD(name, type)                                                                                     \
    if (format == name)                                                                                      \
        return *(const type *)at;
    FORMATS(LOAD)
    return 0;
}

/* A long double's padding is zeroed too. */
static inline void store_number(enum format format, void *at, int64_t number)
{
    memset(at, 0, format_bytes[format]);
#define STORE(name, type)                                                                                    \
    if (format == name)                                                                                      \
        *(volatile type *)at = (type)number;
    FORMATS(STORE)
}

static inline struct value load_value(const struct element *element, const char *at)
{
    return (struct value){load_number(element->first, at),
                          load_number(element->second, at + second_offset(element))};
}

static inline void store_value(const struct element *element, char *at, struct value value)
{
    store_number(element->first, at, value.first);
    store_number(element->second, at + second_offset(element), value.second);
}

/* A value fit to be stored (MPI_REPLACE), or to be the operand of `op`. */
static inline struct value random_value(const struct element *element, MPI_Op op)
{
    if (element->family == LOGICAL)
        return (struct value){random_in(0, 1)};
    if (element->family == PAIR)
        return (struct value){2 * random_in(-2, 2) + 1, random_in(1, 9)};
    if (element->first < F32)
        return (struct value){one_in(4) ? random_in(0, 2) : (int64_t)random_bits()};
    if (op == MPI_PROD)
        return (struct value){one_in(2) ? 1 : -1};
    int odd = op != MPI_SUM;
    struct value value = {2 * random_in(-50, 50) + odd};
    value.second = 2 * random_in(-50, 50) + odd;
    return value;
}

static inline struct value combine(const struct element *element, MPI_Op op, struct value a, struct value b)
{
    uint64_t x = a.first, y = b.first;
    bool greater = element->first == U64 ? x > y : a.first > b.first;
    if (op == MPI_REPLACE || op == MPI_NO_OP)
        return op == MPI_REPLACE ? a : b;
    if (op == MPI_SUM)
        return (struct value){x + y, a.second + b.second};
    if (op == MPI_PROD)
        return (struct value){x * y - a.second * b.second, x * b.second + a.second * y};
    if ((op == MPI_MAXLOC || op == MPI_MINLOC) && x == y)
        return a.second < b.second ? a : b;
    if (op == MPI_MAX || op == MPI_MAXLOC)
        return greater ? a : b;
    if (op == MPI_MIN || op == MPI_MINLOC)
        return greater ? b : a;
    return (struct value){op == MPI_LAND   ? x && y
                          : op == MPI_LOR  ? x || y
                          : op == MPI_LXOR ? !x != !y
                          : op == MPI_BAND ? x & y
                          : op == MPI_BOR  ? x | y
                                           : x ^ y};
}

/* inout = in OP inout, for one element in memory. */
static inline void combine_at(const struct element *element, MPI_Op op, const char *in, char *inout)
{
    store_value(element, inout, combine(element, op, load_value(element, in), load_value(element, inout)));
}
