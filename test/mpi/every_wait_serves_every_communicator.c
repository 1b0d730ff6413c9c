// RUN: ranks=2
// RUN: ranks=2 env="OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo"
// RUN: ranks=2 args=one-rank-has-threads
/* A thread starts something and leaves MPI. Another, asleep in a wait on a different communicator, has to
 * finish it, even if the thread that polled for it is held up in a callback. */
#include "check.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { COMMS = 10, INTS = 1 << 20, ASLEEP_US = 5000 };
enum work { STRIDED_SEND, BUFFERED_SEND, REDUCTION, WORKS };

static MPI_Comm comms[COMMS];
static MPI_Datatype every_other;
static int data[2 * INTS];

static void *await_word(void *comm)
{
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
    return NULL;
}

static void start(enum work work, MPI_Comm comm, MPI_Request *request)
{
    if (work == REDUCTION)
        MPI_Iallreduce(MPI_IN_PLACE, data, INTS, MPI_INT, MPI_MAX, comm, request);
    else if (rank == 1)
        MPI_Irecv(data, 1, every_other, 0, 1, comm, request);
    else if (work == STRIDED_SEND)
        MPI_Isend(data, 1, every_other, 1, 1, comm, request);
    else
        MPI_Ibsend(data, 1, every_other, 1, 1, comm, request);
}

static void leave_work_behind(enum work work, MPI_Comm busy, MPI_Comm *awaited, bool threaded)
{
    MPI_Request request;
    pthread_t sleeper;
    data[INTS - 2] = rank ? -1 : (int)work + 1;
    if (rank == 0 && threaded) {
        CHECK_EQ(pthread_create(&sleeper, NULL, await_word, awaited), 0);
        usleep(ASLEEP_US);
    }
    start(work, busy, &request);
    if (rank == 0 && threaded)
        pthread_join(sleeper, NULL);
    else if (rank == 0)
        await_word(awaited);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, *awaited);
    CHECK_EQ(data[INTS - 2], work + 1);
}

static sem_t in_callback, may_return;

// NOLINTNEXTLINE(readability-non-const-parameter)
static void stall(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    if (rank == 0) {
        sem_post(&in_callback);
        sem_wait(&may_return);
    }
}

static void *await_request(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static void *await_word_and_release(void *comm)
{
    await_word(comm);
    sem_post(&may_return);
    return NULL;
}

static void stall_the_first_sleeper(void)
{
    MPI_Op op;
    MPI_Request request;
    pthread_t first, second;
    MPI_Op_create(stall, true, &op);
    if (rank == 0) {
        MPI_Ireduce(data, data + 1, 1, MPI_INT, op, 0, comms[0], &request);
        CHECK_EQ(pthread_create(&first, NULL, await_request, &request), 0);
        usleep(ASLEEP_US);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        sem_wait(&in_callback);
        CHECK_EQ(pthread_create(&second, NULL, await_word_and_release, &comms[1]), 0);
        usleep(ASLEEP_US);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        pthread_join(first, NULL);
        pthread_join(second, NULL);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Ireduce(data, NULL, 1, MPI_INT, op, 0, comms[0], &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comms[1]);
    }
    MPI_Op_free(&op);
}

int main(int argc, char **argv)
{
    (void)argv;
    bool is_mixed = argc > 1, is_first = strcmp(getenv("OMPI_COMM_WORLD_RANK") ?: "0", "0") == 0;
    test_init_thread(is_mixed && !is_first ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
    sem_init(&in_callback, 0, 0);
    sem_init(&may_return, 0, 0);
    MPI_Type_vector(INTS, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < COMMS; i++)
        leave_work_behind(i % WORKS, comms[i], &comms[(i + 1 + i / 4) % COMMS], i % 4 != 3);
    stall_the_first_sleeper();
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    MPI_Type_free(&every_other);
    return test_finish();
}
