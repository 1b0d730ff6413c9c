// RUN: ranks=2
/* Each callback waits until another thread has made MPI calls of its own, as it would for a lock that the
 * other thread holds, such as Python's interpreter lock. */
#include "check.h"

#include <pthread.h>
#include <semaphore.h>

static sem_t asked, answered;
static MPI_Comm other_comm;
static MPI_File file = MPI_FILE_NULL;
static int visits;
static bool stop;

/* It polls in no call of its own accord, so no callback of the main thread's runs here. */
static void *answer(void *unused)
{
    while (sem_wait(&asked) == 0 && !stop) {
        MPI_Datatype type;
        MPI_Type_contiguous(2, MPI_INT, &type);
        MPI_Type_free(&type);
        int sent = 7, got = 0;
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, 0, 0, other_comm, &requests[0]);
        MPI_Issend(&sent, 1, MPI_INT, 0, 0, other_comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(got, sent);
        if (file != MPI_FILE_NULL)
            MPI_File_get_position_shared(file, &(MPI_Offset){0});
        sem_post(&answered);
    }
    return unused;
}

static int visit(void)
{
    visits++;
    sem_post(&asked);
    sem_wait(&answered);
    return MPI_SUCCESS;
}

#define CHECK_VISITS(call)                                                                                   \
    do {                                                                                                     \
        int before_ = visits;                                                                                \
        call;                                                                                                \
        CHECK(visits > before_);                                                                             \
    } while (0)

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    visit();
    *(int *)inout += *(int *)in;
}

static void operations(void)
{
    MPI_Op op;
    MPI_Request request;
    int one = 1, sum = 1;
    MPI_Op_create(add, true, &op);
    CHECK_VISITS(MPI_Reduce_local(&one, &sum, 1, MPI_INT, op));
    CHECK_VISITS(MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD));
    CHECK_VISITS((MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request),
                  MPI_Wait(&request, MPI_STATUS_IGNORE)));
    CHECK_EQ(sum, size * size);
    MPI_Op_free(&op);
}

static MPI_Comm second_world;

static void *reduce_meanwhile(void *sum)
{
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, sum, 1, MPI_INT, MPI_SUM, second_world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return NULL;
}

static void add_after_another_collective(void *in, void *inout, int *count, MPI_Datatype *type)
{
    pthread_t thread;
    int sum = 1;
    pthread_create(&thread, NULL, reduce_meanwhile, &sum);
    pthread_join(thread, NULL);
    CHECK_EQ(sum, size);
    add(in, inout, count, type);
}

static void other_collectives_go_on(void)
{
    MPI_Op op;
    MPI_Request request;
    int sum = 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &second_world);
    MPI_Op_create(add_after_another_collective, true, &op);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, size);
    MPI_Comm_free(&second_world);
}

static void handle_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    visit();
}

static int copy_attribute(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep)
{
    (void)comm, (void)key, (void)state;
    *(void **)out = in;
    *keep = true;
    return visit();
}

/* The error's handler runs inside a callback. */
static int delete_attribute(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    CHECK_VISITS(MPI_Send(NULL, -1, MPI_INT, 0, 0, comm));
    return visit();
}

static int delete_from_type(MPI_Datatype type, int key, void *value, void *state)
{
    (void)type, (void)key, (void)value, (void)state;
    return visit();
}

static int delete_from_window(MPI_Win win, int key, void *value, void *state)
{
    (void)win, (void)key, (void)value, (void)state;
    return visit();
}

static void attributes_and_handlers(void)
{
    int key;
    MPI_Comm comm, copy;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(handle_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK_VISITS(MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER));
    MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, NULL);
    MPI_Comm_set_attr(comm, key, &key);
    CHECK_VISITS(MPI_Comm_set_attr(comm, key, &key));
    CHECK_VISITS(MPI_Comm_dup(comm, &copy));
    CHECK_VISITS(MPI_Comm_delete_attr(copy, key));
    CHECK_VISITS(MPI_Comm_free(&comm));
    MPI_Comm_free(&copy);
    MPI_Comm_free_keyval(&key);

    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_from_type, &key, NULL);
    MPI_Type_set_attr(type, key, &key);
    CHECK_VISITS(MPI_Type_free(&type));
    MPI_Type_free_keyval(&key);

    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_from_window, &key, NULL);
    MPI_Win_set_attr(win, key, &key);
    CHECK_VISITS(MPI_Win_free(&win));
    MPI_Win_free_keyval(&key);
}

static int query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return visit();
}

static int release(void *state)
{
    (void)state;
    return visit();
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return visit();
}

static void generalized_requests(void)
{
    MPI_Request request, kept;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    CHECK_VISITS(MPI_Cancel(&request));
    MPI_Grequest_complete(request);
    CHECK_VISITS(MPI_Request_get_status(request, &(int){0}, MPI_STATUS_IGNORE));
    CHECK_VISITS(MPI_Wait(&request, MPI_STATUS_IGNORE)); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    kept = request;
    MPI_Request_free(&request);
    CHECK_VISITS(MPI_Grequest_complete(kept));
}

static int stored_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = 1;
    return visit();
}

static int read_converted(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset at,
                          void *state)
{
    (void)type, (void)state;
    for (int i = 0; i < count; i++)
        ((char *)memory)[at + i] = (char)~((char *)stored)[i];
    return visit();
}

static int write_converted(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset at,
                           void *state)
{
    (void)type, (void)state;
    for (int i = 0; i < count; i++)
        ((char *)stored)[i] = (char)~((char *)memory)[at + i];
    return visit();
}

/* The other thread asks for the shared pointer, and so needs the lock that atomic mode takes too. */
static void data_representations(void)
{
    enum { BYTES = 200000 };
    static char sent[BYTES], got[BYTES];
    MPI_File opened;
    MPI_Register_datarep("inverted", read_converted, write_converted, stored_extent, NULL);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &opened);
    MPI_File_set_errhandler(opened, MPI_ERRORS_ARE_FATAL);
    CHECK_VISITS(
        MPI_File_set_view(opened, (MPI_Offset)rank * BYTES, MPI_CHAR, MPI_CHAR, "inverted", MPI_INFO_NULL));
    for (int round = 0; round < 4; round++) {
        bool collective = round % 2;
        MPI_File_set_atomicity(opened, round / 2);
        memset(sent, round + 1, BYTES);
        file = opened;
        CHECK_VISITS((collective ? MPI_File_write_at_all : MPI_File_write_at)(opened, 0, sent, BYTES,
                                                                              MPI_CHAR, MPI_STATUS_IGNORE));
        CHECK_VISITS((collective ? MPI_File_read_at_all : MPI_File_read_at)(opened, 0, got, BYTES, MPI_CHAR,
                                                                            MPI_STATUS_IGNORE));
        file = MPI_FILE_NULL;
        CHECK(memcmp(sent, got, BYTES) == 0);
    }
    MPI_File_close(&opened);
}

int main(void)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(MPI_COMM_SELF, &other_comm);
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, answer, NULL);
    operations();
    other_collectives_go_on();
    attributes_and_handlers();
    generalized_requests();
    data_representations();
    stop = true;
    sem_post(&asked);
    pthread_join(thread, NULL);
    MPI_Comm_free(&other_comm);
    return test_finish();
}
