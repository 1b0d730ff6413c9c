// RUN: ranks=1,2,3
// RUN: ranks=2 env="OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo"
// RUN: ranks=2 env="OMPI_MCA_mpi_vcis=3" args="40 10"
// RUN: ranks=2,5 args="12 3000" soak timeout=900
/* Threads make seeded calls of every kind of lock at once, on objects of their own and on shared ones, with
 * naps that send the others to sleep. The same thread of each rank draws the same calls. The arguments are
 * threads and steps. */
#include "check.h"

#include <pthread.h>
#include <unistd.h>

enum { MOST_THREADS = 64, SHARED_COMMS = 3, LONGEST = 12000 };

static int threads = 6, steps = 120, keyval;
static MPI_Comm shared[SHARED_COMMS];
static MPI_Datatype shared_type;
static MPI_Op shared_op;
static MPI_Errhandler shared_handler;
static MPI_File file;

static struct worker {
    pthread_t thread;
    int number, step, next, previous;
    unsigned seed, own_seed;
    MPI_Comm comm;
    int out[2 * LONGEST], in[2 * LONGEST];
} workers[MOST_THREADS];

static int draw(struct worker *self, int choices)
{
    return rand_r(&self->seed) % choices;
}

static int word_of(const struct worker *self, int sender)
{
    return (self->step * MOST_THREADS + self->number) * 8 + sender;
}

static int fill(struct worker *self)
{
    int length = draw(self, 2) ? 1 + draw(self, LONGEST) : 1;
    for (int i = 0; i < 2 * length; i++)
        self->out[i] = word_of(self, rank);
    return length;
}

static MPI_Comm any_comm(struct worker *self)
{
    return draw(self, 2) ? self->comm : shared[draw(self, SHARED_COMMS)];
}

static void exchange_on_two_comms(struct worker *self)
{
    MPI_Request requests[4];
    int length = fill(self), index;
    MPI_Comm comms[] = {self->comm, shared[draw(self, SHARED_COMMS)]};
    for (size_t i = 0; i < 2; i++) {
        MPI_Irecv(self->in + i * LONGEST, length, MPI_INT, self->previous, self->number, comms[i],
                  &requests[i]);
        MPI_Issend(self->out, length, MPI_INT, self->next, self->number, comms[i], &requests[2 + i]);
        requests[i] = MPI_Request_f2c(MPI_Request_c2f(requests[i]));
    }
    MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
    for (int done = draw(self, 2); !done;)
        MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(self->in[length - 1] == word_of(self, self->previous) && self->in[LONGEST] == self->in[0]);
}

static void send_buffered_and_probe(struct worker *self)
{
    MPI_Comm comm = any_comm(self);
    MPI_Message message;
    MPI_Status status;
    int length = fill(self), count;
    MPI_Bsend(self->out, length, shared_type, self->next, self->number, comm);
    MPI_Mprobe(MPI_ANY_SOURCE, self->number, comm, &message, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    message = MPI_Message_f2c(MPI_Message_c2f(message));
    MPI_Mrecv(self->in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(count == length && self->in[length - 1] == word_of(self, self->previous));
}

static void free_a_type_in_flight(struct worker *self)
{
    MPI_Comm comm = any_comm(self);
    MPI_Datatype type;
    MPI_Request requests[2];
    int length = fill(self);
    MPI_Type_contiguous(length, shared_type, &type);
    MPI_Type_commit(&type);
    type = MPI_Type_f2c(MPI_Type_c2f(type));
    MPI_Irecv(self->in, 1, type, self->previous, self->number, comm, &requests[0]);
    MPI_Isend(self->out, 1, type, self->next, self->number, comm, &requests[1]);
    MPI_Type_free(&type);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(self->in[2 * length - 2], word_of(self, self->previous));
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void take_larger(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Reduce_local(in, inout, *count, *type, MPI_MAX);
}

static void reduce(struct worker *self)
{
    int length = fill(self);
    MPI_Op op = draw(self, 2) ? shared_op : MPI_MAX;
    MPI_Request request = MPI_REQUEST_NULL;
    if (draw(self, 2))
        MPI_Iallreduce(self->out, self->in, length, MPI_INT, op, self->comm, &request);
    else
        MPI_Allreduce(self->out, self->in, length, MPI_INT, op, self->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(self->in[length - 1], word_of(self, size - 1));
}

/* The old one goes with a request still on it, which destroys it under its VCI's lock alone. */
static void replace_comm(struct worker *self)
{
    MPI_Comm old = self->comm;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Info hints;
    void *value;
    int found;
    if (draw(self, 2))
        MPI_Comm_split(old, 0, rank, &self->comm);
    else
        MPI_Comm_idup(old, &self->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_attr(self->comm, keyval, self);
    MPI_Comm_get_attr(self->comm, keyval, &value, &found);
    CHECK(found && value == self);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_assert_exact_length", "false");
    MPI_Comm_set_info(old, hints);
    MPI_Info_free(&hints);
    MPI_Comm_set_errhandler(old, shared_handler);
    CHECK(MPI_Send(NULL, 0, MPI_INT, size, 0, old) != MPI_SUCCESS);
    MPI_Barrier(old);
    MPI_Ibarrier(old, &request);
    MPI_Comm_free(&old);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void use_a_window(struct worker *self)
{
    MPI_Win win;
    int *memory, length = fill(self);
    MPI_Alloc_mem(LONGEST * sizeof(int), MPI_INFO_NULL, &memory);
    int *base = draw(self, 2) ? memory : self->in;
    MPI_Win_create(base, LONGEST * sizeof(int), sizeof(int), MPI_INFO_NULL, self->comm, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, self->next, 0, win);
    MPI_Accumulate(self->out, length, MPI_INT, self->next, 0, length, MPI_INT, MPI_REPLACE, win);
    MPI_Win_unlock(self->next, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    CHECK_EQ(base[length - 1], word_of(self, self->previous));
    MPI_Free_mem(memory);
}

static void use_the_file(struct worker *self)
{
    MPI_Offset place = (MPI_Offset)(rank * MOST_THREADS + self->number) * (MPI_Offset)sizeof self->out;
    MPI_Request request;
    int length = fill(self);
    MPI_File_iwrite_at(file, place, self->out, length, shared_type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, place, self->in, length, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(self->in[length - 1], word_of(self, rank));
}

static void *work(void *argument)
{
    static void (*const kinds[])(struct worker *) = {exchange_on_two_comms, send_buffered_and_probe,
                                                     free_a_type_in_flight, reduce,
                                                     replace_comm,          use_a_window,
                                                     use_the_file};
    struct worker *self = argument;
    for (self->step = 0; self->step < steps; self->step++) {
        if (rand_r(&self->own_seed) % 16 == 0)
            usleep(rand_r(&self->own_seed) % 3000);
        kinds[draw(self, sizeof kinds / sizeof *kinds)](self);
    }
    MPI_Comm_free(&self->comm);
    return NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void ignore(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

static void make_shared_objects(void)
{
    char name[64];
    int pid = getpid();
    shared[0] = MPI_COMM_WORLD;
    for (int i = 1; i < SHARED_COMMS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &shared[i]);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &shared_type);
    MPI_Type_commit(&shared_type);
    MPI_Op_create(take_larger, true, &shared_op);
    MPI_Comm_create_errhandler(ignore, &shared_handler);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, "threads-%d", pid);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
}

int main(int argc, char **argv)
{
    test_init_thread(MPI_THREAD_MULTIPLE);
    if (argc == 3) {
        threads = (int)strtol(argv[1], NULL, 10);
        steps = (int)strtol(argv[2], NULL, 10);
    }
    make_shared_objects();
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        worker->number = (int)(worker - workers);
        worker->seed = worker->number + steps;
        worker->own_seed = word_of(worker, rank);
        worker->next = (rank + 1) % size;
        worker->previous = (rank + size - 1) % size;
        MPI_Comm_dup(MPI_COMM_WORLD, &worker->comm);
        CHECK_EQ(pthread_create(&worker->thread, NULL, work, worker), 0);
    }
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    MPI_File_close(&file);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    MPI_Comm_free_keyval(&keyval);
    MPI_Errhandler_free(&shared_handler);
    MPI_Op_free(&shared_op);
    MPI_Type_free(&shared_type);
    for (int i = 1; i < SHARED_COMMS; i++)
        MPI_Comm_free(&shared[i]);
    return test_finish();
}
