/* The own job's processes go by their ranks, others get the indices that follow, and groups hold both. */
#include "check.h"

#include "ompi/group/group.h"
#include "opal/pm/pm.h"
#include "opal/pm/process.h"

enum { OUTSIDERS = 100 };

static struct opal_process_name outsider(int number)
{
    return (struct opal_process_name){opal_job.id + 1 + number % 2, OUTSIDERS - number};
}

int main(void)
{
    test_init();
    CHECK_EQ(opal_process_intern((struct opal_process_name){opal_job.id, 0}), 0);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < OUTSIDERS; i++)
            CHECK_EQ(opal_process_intern(outsider(i)), size + i);
    for (int i = 0; i < OUTSIDERS; i++)
        CHECK(opal_process_name(size + i).job == outsider(i).job &&
              opal_process_name(size + i).rank == outsider(i).rank);
    /* The order is that of the names, which every process shares, and not that of our own indices. */
    CHECK(opal_process_compare(size, size + 2) > 0 && opal_process_compare(size + 2, size) < 0);
    CHECK_EQ(opal_process_compare(size, size), 0);

    MPI_Group mixed = ompi_group_new((int[]){size + 7, 0, size + 1}, 3);
    CHECK_EQ(mixed->rank, 1);
    CHECK_EQ(ompi_group_rank_of(mixed, opal_process_intern(outsider(7))), 0);
    CHECK_EQ(ompi_group_rank_of(mixed, opal_process_intern(outsider(2))), MPI_UNDEFINED);
    ompi_group_release(mixed);
    return test_finish();
}
