// RUN: ranks=2
#include "windows.h"

#include <complex.h>

#define COUNT 37

static struct window *w;

/* Runs `op` by accumulate, get-accumulate and fetch-and-op, with `a` from the origin and `b` at the target.
 */
#define TRY(type, handle, op, make_a, make_b, expected, same)                                                \
    for (int form = 0; form < 3; form++) {                                                                   \
        type origin[COUNT], fetched[COUNT], *target = (type *)w->base;                                       \
        memset(origin, 0, sizeof origin); /* a long double's padding travels too */                          \
        for (int i = 0; i < COUNT; i++) {                                                                    \
            origin[i] = make_a;                                                                              \
            target[i] = fetched[i] = make_b;                                                                 \
        }                                                                                                    \
        if (form)                                                                                            \
            memset(fetched, 0x55, sizeof fetched);                                                           \
        operate(form, origin, fetched, handle, sizeof(type), op);                                            \
        for (int i = 0; i < COUNT; i++) {                                                                    \
            type a = make_a, b = make_b, want = (expected);                                                  \
            (void)a;                                                                                         \
            if (!same(target[i], want) || !same(fetched[i], b))                                              \
                FAIL("%s on %s, form %d, element %d", #op, #handle, form, i);                                \
        }                                                                                                    \
    }

static void operate(int form, const void *origin, void *fetched, MPI_Datatype type, MPI_Aint extent,
                    MPI_Op op)
{
    int target = next_rank();
    MPI_Win_fence(0, w->win);
    if (form == 0 && op != MPI_NO_OP)
        MPI_Accumulate(origin, COUNT, type, target, at(w, target, 0), COUNT, type, op, w->win);
    if (form == 1)
        MPI_Get_accumulate(origin, COUNT, type, fetched, COUNT, type, target, at(w, target, 0), COUNT, type,
                           op, w->win);
    for (int i = 0; form == 2 && i < COUNT; i++)
        MPI_Fetch_and_op((const char *)origin + i * extent, (char *)fetched + i * extent, type, target,
                         at(w, target, i * extent), op, w->win);
    MPI_Win_fence(0, w->win);
}

#define EQUAL(x, y) ((x) == (y))
#define SCALAR(type, handle, op, expected)                                                                   \
    TRY(type, handle, op, (type)(i % 7 - 2), (type)(3 - i % 5), expected, EQUAL)
#define MOVES(type, handle) SCALAR(type, handle, MPI_REPLACE, a) SCALAR(type, handle, MPI_NO_OP, b)
#define SUMS(type, handle)                                                                                   \
    SCALAR(type, handle, MPI_SUM, a + b) SCALAR(type, handle, MPI_PROD, (type)(a * 1UL * b))
#define ORDERS(type, handle)                                                                                 \
    SCALAR(type, handle, MPI_MAX, a > b ? a : b) SCALAR(type, handle, MPI_MIN, a < b ? a : b)
#define BITS(type, handle)                                                                                   \
    SCALAR(type, handle, MPI_BAND, (a & b))                                                                  \
    SCALAR(type, handle, MPI_BOR, a | b) SCALAR(type, handle, MPI_BXOR, a ^ b)
#define LOGIC(type, handle)                                                                                  \
    SCALAR(type, handle, MPI_LAND, (a && b))                                                                 \
    SCALAR(type, handle, MPI_LOR, a || b) SCALAR(type, handle, MPI_LXOR, !a != !b)
#define NUMBER(type, handle)                                                                                 \
    MOVES(type, handle) ORDERS(type, handle) SUMS(type, handle) BITS(type, handle) SWAP(type, handle)
#define INTEGER(type, handle) NUMBER(type, handle) LOGIC(type, handle)
#define REAL(type, handle)                                                                                   \
    MOVES(type, handle)                                                                                      \
    ORDERS(type, handle) SCALAR(type, handle, MPI_SUM, a + b) SCALAR(type, handle, MPI_PROD, (a * b))
#define COMPLEX(type, handle)                                                                                \
    MOVES(type, handle)                                                                                      \
    TRY(type, handle, MPI_SUM, i + 2 * I, 3 - i * I, a + b, EQUAL)                                           \
    TRY(type, handle, MPI_PROD, i + 2 * I, 3 - i * I, (a * b), EQUAL)

#define SAME_PAIR(x, y) ((x).value == (y).value && (x).index == (y).index)
#define PICK(handle, op, expected)                                                                           \
    TRY(pair, handle, op, ((pair){i % 3, i % 4}), ((pair){i % 2, 2}), expected, SAME_PAIR)
#define PAIR(value_type, index_type, handle)                                                                 \
    {                                                                                                        \
        typedef struct {                                                                                     \
            value_type value;                                                                                \
            index_type index;                                                                                \
        } pair;                                                                                              \
        PICK(handle, MPI_MAXLOC, a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b)     \
        PICK(handle, MPI_MINLOC, a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b)     \
        PICK(handle, MPI_REPLACE, a)                                                                         \
    }

#define SWAP(type, handle) swap(handle, sizeof(type));

/* A comparison that fails, in the last byte only, changes nothing and still returns the old value. */
static void swap(MPI_Datatype type, size_t bytes)
{
    char old[16] = {1}, almost[16] = {1}, replacement[16] = {0}, fetched[16];
    almost[bytes - 1] ^= 1;
    memset(w->base, 0x77, 24);
    memcpy(w->base, old, bytes);
    for (int matches = 0; matches < 2; matches++) {
        memset(fetched, 0x55, sizeof fetched);
        MPI_Win_fence(0, w->win);
        MPI_Compare_and_swap(replacement, matches ? old : almost, fetched, type, next_rank(),
                             at(w, next_rank(), 0), w->win);
        MPI_Win_fence(0, w->win);
        CHECK(memcmp(fetched, old, bytes) == 0 && memcmp(w->base, matches ? replacement : old, bytes) == 0);
        CHECK_EQ(w->base[bytes], 0x77);
    }
}

// clang-format off
// NOLINTNEXTLINE(readability-function-size,clang-diagnostic-unknown-attributes): a table, quick to compile
__attribute__((optimize("O0"))) static void everything(struct window *window)
{
    w = window;
    INTEGER(signed char, MPI_SIGNED_CHAR) INTEGER(unsigned char, MPI_UNSIGNED_CHAR)
    INTEGER(short, MPI_SHORT) INTEGER(unsigned short, MPI_UNSIGNED_SHORT)
    INTEGER(int, MPI_INT) INTEGER(unsigned, MPI_UNSIGNED)
    INTEGER(long, MPI_LONG) INTEGER(unsigned long, MPI_UNSIGNED_LONG)
    INTEGER(long long, MPI_LONG_LONG) INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG)
    INTEGER(int8_t, MPI_INT8_T) INTEGER(uint8_t, MPI_UINT8_T) INTEGER(int16_t, MPI_INT16_T) INTEGER(uint16_t, MPI_UINT16_T)
    INTEGER(int32_t, MPI_INT32_T) INTEGER(uint32_t, MPI_UINT32_T) INTEGER(int64_t, MPI_INT64_T) INTEGER(uint64_t, MPI_UINT64_T)
    NUMBER(MPI_Aint, MPI_AINT) NUMBER(MPI_Offset, MPI_OFFSET) NUMBER(MPI_Count, MPI_COUNT) NUMBER(int, MPI_INTEGER)
    NUMBER(int8_t, MPI_INTEGER1) NUMBER(int16_t, MPI_INTEGER2) NUMBER(int32_t, MPI_INTEGER4) NUMBER(int64_t, MPI_INTEGER8)
    SWAP(__int128_t, MPI_INTEGER16)
    REAL(float, MPI_FLOAT) REAL(double, MPI_DOUBLE) REAL(long double, MPI_LONG_DOUBLE)
    REAL(float, MPI_REAL) REAL(double, MPI_DOUBLE_PRECISION) REAL(float, MPI_REAL4) REAL(double, MPI_REAL8)
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX) COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX)
    COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX) COMPLEX(double complex, MPI_CXX_DOUBLE_COMPLEX)
    COMPLEX(float complex, MPI_COMPLEX) COMPLEX(double complex, MPI_DOUBLE_COMPLEX)
    MOVES(bool, MPI_C_BOOL) LOGIC(bool, MPI_C_BOOL) SWAP(bool, MPI_C_BOOL) LOGIC(bool, MPI_CXX_BOOL)
    LOGIC(int, MPI_LOGICAL) SWAP(int, MPI_LOGICAL)
    MOVES(uint8_t, MPI_BYTE) BITS(uint8_t, MPI_BYTE) SWAP(uint8_t, MPI_BYTE) MOVES(char, MPI_CHAR)
    PAIR(short, int, MPI_SHORT_INT) PAIR(int, int, MPI_2INT) PAIR(long, int, MPI_LONG_INT) PAIR(float, int, MPI_FLOAT_INT)
    PAIR(double, int, MPI_DOUBLE_INT) PAIR(long double, int, MPI_LONG_DOUBLE_INT)
    PAIR(int, int, MPI_2INTEGER) PAIR(float, float, MPI_2REAL) PAIR(double, double, MPI_2DOUBLE_PRECISION)
}
// clang-format on

int main(void)
{
    test_init();
    on_memory(ALLOCATED, COUNT * 32L, everything);
    on_memory(HEAP, COUNT * 32L, everything);
    return test_finish();
}
