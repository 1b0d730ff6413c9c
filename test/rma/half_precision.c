// RUN: ranks=1,3
/* Half-precision numbers are accumulated and reduced, and each result is the nearest one to the exact. */
#include "check.h"
#include "random.h"

#include <mpi-ext.h>

enum { COUNT = 1003, ONE = 0x3c00, INFINITE = 0x7c00, NEGATIVE = 0x8000 };

/* The pattern of infinity reads as 65536, which is where rounding has it. */
static double value_of(uint16_t bits)
{
    int exponent = bits >> 10 & 31, digits = bits & 1023;
    double magnitude = (exponent ? (1024. + digits) * (1 << (exponent - 1)) : digits) / (1 << 24);
    return bits & NEGATIVE ? -magnitude : magnitude;
}

static uint16_t nearest(double exact)
{
    if (exact < 0)
        return NEGATIVE | nearest(-exact);
    int below = 0;
    for (int step = 1 << 14; step; step /= 2)
        if (below + step < INFINITE && value_of(below + step) <= exact)
            below += step;
    double middle = (value_of(below) + value_of(below + 1)) / 2;
    return below + (exact > middle || (exact == middle && below % 2));
}

static double exactly(MPI_Op op, double a, double b)
{
    return op == MPI_SUM ? a + b : op == MPI_PROD ? a * b : (a > b) == (op == MPI_MAX) ? a : b;
}

static void accumulate(MPI_Win win, MPI_Op op, int at_once)
{
    uint16_t before[COUNT], operands[COUNT], after[COUNT];
    int target = (rank + 1) % size;
    for (int i = 0; i < COUNT; i++) {
        before[i] = random_in(0, INFINITE - 1) | (one_in(2) ? NEGATIVE : 0);
        operands[i] = random_in(0, INFINITE - 1) | (one_in(2) ? NEGATIVE : 0);
    }
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    MPI_Accumulate(before, COUNT, MPIX_C_FLOAT16, target, 0, COUNT, MPIX_C_FLOAT16, MPI_REPLACE, win);
    for (int i = 0; i < COUNT; i += at_once)
        MPI_Accumulate(operands + i, at_once, MPIX_C_FLOAT16, target, i, at_once, MPIX_C_FLOAT16, op, win);
    MPI_Get_accumulate(NULL, 0, MPI_BYTE, after, COUNT, MPIX_C_FLOAT16, target, 0, COUNT, MPIX_C_FLOAT16,
                       MPI_NO_OP, win);
    MPI_Win_unlock(target, win);
    for (int i = 0; i < COUNT; i++)
        CHECK(value_of(after[i]) ==
              value_of(nearest(exactly(op, value_of(operands[i]), value_of(before[i])))));
}

int main(void)
{
    test_init();
    uint16_t *base;
    MPI_Win win;
    MPI_Win_allocate(COUNT * sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    for (int i = 0; i < 8; i++)
        accumulate(win, ops[i / 2], i % 2 ? COUNT : 1);
    MPI_Win_free(&win);

    uint16_t total = ONE, unit[2] = {0, ONE}, power[2], special[2] = {INFINITE, INFINITE};
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_REAL2, MPI_SUM, MPI_COMM_WORLD);
    CHECK(value_of(total) == size);
    MPI_Allreduce(unit, power, 1, MPIX_C_SHORT_FLOAT_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
    CHECK(value_of(power[0]) == (size % 2 ? 0 : 1 - size % 4));
    CHECK(value_of(power[1]) == (size % 2 ? 2 - size % 4 : 0));
    MPI_Reduce_local((uint16_t[]){ONE, NEGATIVE | INFINITE}, special, 2, MPIX_SHORT_FLOAT, MPI_SUM);
    CHECK(special[0] == INFINITE && (special[1] & ~NEGATIVE) > INFINITE);
    return test_finish();
}
