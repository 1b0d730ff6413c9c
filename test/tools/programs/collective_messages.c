/* Prints, for each collective, how many messages each rank sent off its node. Linked with the internals. */
#include "check.h"

#include "opal/pm/pm.h"
#include "opal/transport/transport.h"

static long far_messages(void)
{
    long count = 0;
    for (int peer = 0; peer < size; peer++)
        if (opal_endpoints[0][peer] && !opal_shares_memory_with(peer))
            count += opal_endpoints[0][peer]->envelopes_sent;
    return count;
}

#define COUNT(name, call)                                                                                    \
    do {                                                                                                     \
        long before = far_messages();                                                                        \
        call;                                                                                                \
        printf("%s %d %ld\n", name, opal_job.local_rank, far_messages() - before);                           \
    } while (0)

int main(void)
{
    static int values[20000];
    test_init();
    setlinebuf(stdout);
    MPI_Comm world = MPI_COMM_WORLD;
    COUNT("barrier", MPI_Barrier(world));
    for (int root = 0; root < size; root++) {
        values[0] = rank;
        COUNT("broadcast", MPI_Bcast(values, 1, MPI_INT, root, world));
        CHECK_EQ(values[0], root);
    }
    values[0] = 1;
    COUNT("allreduce", MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, world));
    COUNT("long-allreduce", MPI_Allreduce(MPI_IN_PLACE, values, 20000, MPI_INT, MPI_SUM, world));
    CHECK_EQ(values[0], size * size);
    MPI_Win win;
    MPI_Win_create(values, sizeof values, 1, MPI_INFO_NULL, world, &win);
    MPI_Win_fence(0, win);
    COUNT("fence", MPI_Win_fence(0, win));
    /* By now the ranks of each node meet in their trees. */
    for (int round = 0; round < 10; round++) {
        MPI_Barrier(world);
        MPI_Win_fence(0, win);
    }
    COUNT("barrier", MPI_Barrier(world));
    COUNT("allreduce", MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, world));
    CHECK_EQ(values[0], size * size * size);
    COUNT("fence", MPI_Win_fence(0, win));
    MPI_Win_free(&win);
    return test_finish();
}
