// RUN: ranks=2,5
// RUN: ranks=4 configs=two-hosts
/* Each way to make a group or a communicator gives the right members, in the right order. */
#include "collective_forms.h"

#include <sched.h>

static MPI_Group world;

static void check_members(MPI_Group group, int count, const int expected[])
{
    int actual;
    MPI_Group_size(group, &actual);
    CHECK_EQ(actual, count);
    for (int i = 0; i < count; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world, &actual);
        CHECK_EQ(actual, expected[i]);
        MPI_Group_translate_ranks(world, 1, &expected[i], group, &actual);
        CHECK_EQ(actual, i);
    }
    MPI_Group_free(&group);
}

static void group_algebra(void)
{
    MPI_Group a, b, c;
    int relation;
    MPI_Group_incl(world, 3, (int[]){3, 0, 1}, &a);
    MPI_Group_range_incl(world, 1, (int[][3]){{4, 0, -2}}, &b);
    MPI_Group_union(a, b, &c);
    MPI_Group_compare(c, world, &relation);
    CHECK_EQ(relation, MPI_SIMILAR);
    check_members(c, 5, (int[]){3, 0, 1, 4, 2});
    MPI_Group_intersection(a, b, &c);
    check_members(c, 1, (int[]){0});
    MPI_Group_difference(b, a, &c);
    check_members(c, 2, (int[]){4, 2});
    MPI_Group_excl(a, 1, (int[]){1}, &c);
    check_members(c, 2, (int[]){3, 1});
    MPI_Group_range_excl(b, 1, (int[][3]){{0, 2, 1}}, &c);
    CHECK(c == MPI_GROUP_EMPTY);
    CHECK_CLASS(MPI_Group_incl(a, 2, (int[]){1, 1}, &c), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_incl(a, 1, (int[]){3}, &c), MPI_ERR_RANK);
    MPI_Group_free(&a), MPI_Group_free(&b);
}

/* Checks our rank and that collectives work, then frees it. */
static void check_comm(MPI_Comm comm, int expected_rank, int expected_peers)
{
    struct place at = place_in(comm);
    int heads;
    MPI_Allreduce(&(int){1}, &heads, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(at.me, expected_rank);
    CHECK_EQ(heads, expected_peers);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    MPI_Comm_free(&comm);
}

static void duplicates_keep_messages_apart(void)
{
    enum { MANY = 3000 };
    static MPI_Comm comms[MANY];
    static MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++)
        MPI_Comm_idup(MPI_COMM_WORLD, &comms[i], &requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
        MPI_Send(&i, 1, MPI_INT, (rank + 1) % size, 0, comms[i]);
    for (int i = MANY - 1, value; i >= 0; i--) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
        MPI_Comm_compare(comms[i], MPI_COMM_WORLD, &value);
        CHECK_EQ(value, MPI_CONGRUENT);
        MPI_Comm_free(&comms[i]);
    }
}

static void subsets(void)
{
    MPI_Comm comm;
    MPI_Group rest;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &comm);
    check_comm(comm, (size - 1 - rank) / 2, (size + 1 - rank % 2) / 2);
    MPI_Group_excl(world, 1, (int[]){0}, &rest);
    MPI_Comm_create(MPI_COMM_WORLD, rest, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank == 0);
    if (rank) {
        check_comm(comm, rank - 1, size - 1);
        MPI_Comm_create_group(MPI_COMM_WORLD, rest, 3, &comm);
        check_comm(comm, rank - 1, size - 1);
    }
    MPI_Group_free(&rest);
}

static void intercommunicators(void)
{
    MPI_Comm inter = uneven_intercomm(), comm;
    struct place at = place_in(inter);
    bool third = rank % 3 == 0;
    CHECK_EQ(at.local + at.peers, size);
    MPI_Comm_dup(inter, &comm);
    check_comm(comm, at.me, at.peers);
    MPI_Intercomm_merge(inter, third, &comm);
    check_comm(comm, third ? at.peers + at.me : at.me, size);
    MPI_Intercomm_merge(inter, !third, &comm);
    check_comm(comm, third ? at.me : at.peers + at.me, size);
    MPI_Comm_split(inter, at.me, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, at.me >= at.peers);
    if (comm != MPI_COMM_NULL)
        check_comm(comm, 0, 1);
    MPI_Comm_free(&inter);
}

static void hardware_splits(void)
{
    MPI_Comm node, thread;
    MPI_Info info;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    struct place at = place_in(node);
    CHECK_EQ(at.local, strcmp(test_config(), "two-hosts") ? size : size / 2);

    cpu_set_t before, one;
    int cpu = sched_getcpu(), cpus[8], sharers = 0, ahead = 0;
    sched_getaffinity(0, sizeof before, &before);
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    MPI_Allgather(&cpu, 1, MPI_INT, cpus, 1, MPI_INT, node);
    for (int i = 0; i < at.local; i++)
        sharers += cpus[i] == cpu, ahead += cpus[i] == cpu && i < at.me;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://PU");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &thread);
    check_comm(thread, ahead, sharers);
    MPI_Info_delete(info, "mpi_hw_resource_type");
    MPI_Comm_split_type(node, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &thread);
    int keys;
    MPI_Info_get_nkeys(info, &keys);
    CHECK_EQ(keys, thread != MPI_COMM_NULL);
    CHECK_EQ(thread == MPI_COMM_NULL, sharers == at.local);
    if (thread != MPI_COMM_NULL) {
        CHECK(place_in(thread).local < at.local);
        MPI_Comm_free(&thread);
    }
    sched_setaffinity(0, sizeof before, &before);
    MPI_Info_set(info, "mpi_hw_resource_type", "teapot");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &thread);
    CHECK(thread == MPI_COMM_NULL);
    MPI_Info_free(&info);
    MPI_Comm_free(&node);
}

int main(void)
{
    test_init();
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    duplicates_keep_messages_apart();
    subsets();
    intercommunicators();
    hardware_splits();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (size == 5)
        group_algebra();
    CHECK_CLASS(MPI_Comm_free(&(MPI_Comm){MPI_COMM_WORLD}), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_remote_size(MPI_COMM_WORLD, &(int){0}), MPI_ERR_COMM);
    MPI_Group_free(&world);
    return test_finish();
}
