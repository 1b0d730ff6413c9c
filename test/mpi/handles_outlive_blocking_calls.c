// RUN: ranks=2 env=MALLOC_PERTURB_=165
/* One thread frees the datatype and operation of a call in which another is waiting. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { COUNT = 9000 };

static MPI_Datatype type;
static MPI_Op op;
static int data[2 * COUNT];
static _Atomic bool calling;

static void add(void *in, void *inout, int *count, MPI_Datatype *spaced)
{
    (void)spaced;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[2 * i] += ((int *)in)[2 * i];
}

/* Rank 1 joins the call only once the handles are gone. */
static void *free_handles(void *unused)
{
    while (!calling)
        usleep(1000);
    usleep(200000);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    return unused;
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    for (int call = 0; call < 3; call++) {
        pthread_t thread = {0};
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
        MPI_Type_commit(&type);
        MPI_Op_create(add, true, &op);
        MPI_Datatype used_type = type;
        MPI_Op used_op = op;
        for (int i = 0; i < 2 * COUNT; i++)
            data[i] = i + rank;
        calling = false;
        if (rank == 0)
            CHECK_EQ(pthread_create(&thread, NULL, free_handles, NULL), 0);
        else
            MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        calling = true;
        if (call == 0)
            MPI_Allreduce(MPI_IN_PLACE, data, COUNT, used_type, used_op, MPI_COMM_WORLD);
        else if (call == 1)
            MPI_Bcast(data, COUNT, used_type, 1, MPI_COMM_WORLD);
        else
            MPI_Sendrecv_replace(data, COUNT, used_type, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        for (int i = 0; i < 2 * COUNT; i++)
            CHECK_EQ(data[i], i % 2 ? i + rank : call == 0 ? 2 * i + 1 : call == 1 ? i + 1 : i + !rank);
        if (rank == 0)
            pthread_join(thread, NULL);
        else
            MPI_Type_free(&type), MPI_Op_free(&op);
    }
    return test_finish();
}
