// RUN: ranks=2,5
// RUN: ranks=4 configs=two-hosts
/* Each rank in turn has no memory for intermediate results. Every call returns on every rank, with the right
 * result or with MPI_ERR_NO_MEM, and the communicator still works afterwards. */
#include "collective_forms.h"

#include <malloc.h>
#include <sys/resource.h>

enum { COUNT = 1 << 19, SPARE_BYTES = COUNT * sizeof(int) / 2 };
enum call { ALLREDUCE, REDUCE, SCAN, REDUCE_SCATTER, ALLTOALL, CALLS };

static int input[5 * COUNT], result[5 * COUNT];
static MPI_Op add;

static void add_in_order(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void limit_memory(bool limited)
{
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (limited && fgets(line, sizeof line, status))
        if (strncmp(line, "VmData:", 7) == 0)
            limit.rlim_cur = strtol(line + 7, NULL, 10) * 1024 + SPARE_BYTES;
    fclose(status);
    CHECK_EQ(setrlimit(RLIMIT_DATA, &limit), 0);
}

/* QEMU accepts the limit, and ignores it. */
static bool limits_hold(void)
{
    struct rlimit limit;
    limit_memory(true);
    getrlimit(RLIMIT_DATA, &limit);
    limit_memory(false);
    return limit.rlim_cur != limit.rlim_max;
}

#define START(blocking_call, nonblocking_call, ...)                                                          \
    (form == BLOCKING      ? blocking_call(__VA_ARGS__, MPI_COMM_WORLD)                                      \
     : form == NONBLOCKING ? nonblocking_call(__VA_ARGS__, MPI_COMM_WORLD, request)                          \
                           : blocking_call##_init(__VA_ARGS__, MPI_COMM_WORLD, MPI_INFO_NULL, request))

static int start(enum call call, MPI_Request *request)
{
    switch (call) {
    case ALLREDUCE:
        return START(MPI_Allreduce, MPI_Iallreduce, input, result, COUNT, MPI_INT, add);
    case REDUCE:
        return START(MPI_Reduce, MPI_Ireduce, input, result, COUNT, MPI_INT, add, size - 1);
    case SCAN:
        return START(MPI_Scan, MPI_Iscan, input, result, COUNT, MPI_INT, add);
    case REDUCE_SCATTER:
        return START(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, input, result, COUNT, MPI_INT, add);
    default:
        return START(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, MPI_INT, result, COUNT, MPI_INT);
    }
}

static bool fails(enum call call)
{
    for (int i = 0; i < size; i++)
        result[i * COUNT] = -rank;
    MPI_Request request = MPI_REQUEST_NULL;
    int rc = start(call, &request);
    if (form != BLOCKING) {
        CHECK_CLASS(rc, MPI_SUCCESS);
        if (form == PERSISTENT)
            MPI_Start(&request);
        rc = MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (form == PERSISTENT)
            MPI_Request_free(&request);
    }
    int ranks = call == SCAN ? rank + 1 : size;
    if (rc != MPI_SUCCESS)
        CHECK_CLASS(rc, MPI_ERR_NO_MEM);
    else if (call == ALLTOALL)
        for (int i = 0; i < size; i++)
            CHECK_EQ(result[i * COUNT], -i);
    else if (call != REDUCE || rank == size - 1)
        CHECK_EQ(result[0], ranks * (ranks + 1) / 2);
    return rc != MPI_SUCCESS;
}

static int failures_of(enum call call, int starved)
{
    limit_memory(rank == starved);
    int failures = fails(call);
    limit_memory(false);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    return failures;
}

/* A predefined operation combines each piece as it arrives. */
static void allreduce_needs_no_scratch(void)
{
    memcpy(result, input, COUNT * sizeof *input);
    limit_memory(true);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, result, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    limit_memory(false);
    CHECK_EQ(result[COUNT - 1], size * (size + 1) / 2);
}

int main(void)
{
    /* Otherwise freed scratch memory would stay in the heap, and serve again under the limit. */
    mallopt(M_MMAP_THRESHOLD, SPARE_BYTES);
    test_init();
    if (!limits_hold())
        test_skip("this system ignores RLIMIT_DATA");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Op_create(add_in_order, false, &add);
    for (int i = 0; i < size * COUNT; i++)
        input[i] = rank + 1;
    for (enum call call = 0; call < CALLS; call++) {
        CHECK_EQ(failures_of(call, -1), 0);
        int most = 0;
        for (int starved = 0; starved < size; starved++) {
            for (form = 0; form < FORMS; form++) {
                int failures = failures_of(call, starved);
                most = failures > most ? failures : most;
            }
        }
        form = BLOCKING;
        /* Some rank needs scratch memory, and except in a scan of two, another depends on it. */
        CHECK(most > (call != SCAN || size > 2));
    }
    allreduce_needs_no_scratch();
    MPI_Op_free(&add);
    return test_finish();
}
