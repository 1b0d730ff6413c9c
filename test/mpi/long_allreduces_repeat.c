// RUN: ranks=2,3,4
// RUN: ranks=4 configs=pt2pt-tcp,ucx-tcp
/* Long allreduces, which combine pieces as they arrive, and persistent ones started again and again. */
#include "collective_forms.h"

#include <complex.h>

enum { COUNT = 40001 };

static long double complex wide[COUNT];
static int input[COUNT], sums[COUNT], largest[COUNT];

static void fill(int round)
{
    for (int i = 0; i < COUNT; i++)
        wide[i] = (input[i] = i * (rank + 1) + round) + rank * I;
}

static void check_sums(int round)
{
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(sums[i], i * size * (size + 1) / 2 + round * size);
}

int main(void)
{
    test_init();
    for (form = 0; form < FORMS; form++) {
        fill(form);
        COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, input, sums, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, wide, COUNT, MPI_C_LONG_DOUBLE_COMPLEX,
                   MPI_SUM, MPI_COMM_WORLD);
        check_sums(form);
        for (int i = 0; i < COUNT; i++)
            CHECK(creall(wide[i]) == sums[i] && 2 * cimagl(wide[i]) == size * (size - 1));
    }
    MPI_Request requests[2];
    MPI_Allreduce_init(input, sums, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init(input, largest, COUNT, MPI_INT, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 6; round++) {
        fill(round);
        /* Ranks may start them in different orders. */
        MPI_Start(&requests[(rank + round) % 2]);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Start(&requests[(rank + round + 1) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check_sums(round);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(largest[i], i * size + round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    return test_finish();
}
