/* Times shapes of traffic between two ranks, in standard MPI. Rank 0 prints each with the placement of the
 * cores and the best nanoseconds per iteration. The first shape decides the thread level. */
#define _GNU_SOURCE
#include "shape_messages.h"
#include "window.h"

#include "placement.h"

#include <pthread.h>
#include <unistd.h>

#define STUCK_S 10
#define FIRST_CALLS 100
#define EPOCHS_OF_A_BRIEF_WINDOW 20
/* A large block from malloc starts this far into a page. */
#define MALLOC_OFFSET 16

static int rank, target_rank;
static struct window window;
static struct shape shape;
static struct typed origin, target;
static MPI_Datatype element;
static MPI_Op op;
static MPI_Group partner;
static _Thread_local MPI_Aint displacement;
static _Thread_local char *source, *sink;
static char *buffers[2];
static struct probe *probe;
static int cores_were_far;
static long last_iterations;
static double best_ns[2]; /* for an iteration, between near cores and far ones; 0 if there is no figure */

#define INLINE static inline __attribute__((always_inline))

INLINE void issue(enum call call, int to, MPI_Aint at, long offset, MPI_Datatype type, MPI_Request *request)
{
    char *in = source + offset, *out = sink + offset;
    MPI_Win win = window.win;
    int mine = origin.count, theirs = target.count;
    MPI_Datatype own = origin.type;
    if (call == PUT)
        MPI_Put(in, mine, own, to, at, theirs, type, win);
    else if (call == GET)
        MPI_Get(out, mine, own, to, at, theirs, type, win);
    else if (call == ACC)
        MPI_Accumulate(in, mine, own, to, at, theirs, type, op, win);
    else if (call == GETACC)
        MPI_Get_accumulate(in, mine, own, out, mine, own, to, at, theirs, type, op, win);
    else if (call == RPUT)
        MPI_Rput(in, mine, own, to, at, theirs, type, win, request);
    else if (call == RGET)
        MPI_Rget(out, mine, own, to, at, theirs, type, win, request);
    else if (call == RACC)
        MPI_Raccumulate(in, mine, own, to, at, theirs, type, op, win, request);
    else if (call == RGETACC)
        MPI_Rget_accumulate(in, mine, own, out, mine, own, to, at, theirs, type, op, win, request);
    else if (call == FOP)
        MPI_Fetch_and_op(in, out, type, to, at, op, win);
    else
        MPI_Compare_and_swap(in, in + 8, out, type, to, at, win);
}

INLINE int has_request(enum call call)
{
    return call >= RPUT && call <= RGETACC;
}

/* Several operations, random targets, or a type made each time. */
static void issue_varied(void)
{
    MPI_Request requests[64];
    MPI_Status statuses[64];
    static _Thread_local unsigned state;
    for (int i = 0; i < shape.batch; i++) {
        long offset = i * span_of(&shape);
        int to = target_rank;
        MPI_Aint at = displacement + offset;
        if (shape.who == HISTOGRAM) {
            unsigned bin = (next_random(&state) + rank * 997) * (2 * rank + 1) % (2 * BINS);
            to = (int)(bin / BINS);
            at = window.starts[to] + (MPI_Aint)(bin % BINS) * extents[shape.type];
        }
        MPI_Datatype type = shape.target.layout == MADE
                                ? make_subarray(shape.count, shape.target.block, element)
                                : target.type;
        issue(shape.call, to, at, offset, type, &requests[i]);
        if (shape.target.layout == MADE)
            MPI_Type_free(&type);
    }
    if (has_request(shape.call))
        MPI_Waitall(shape.batch, requests, statuses);
}

INLINE void open_epoch(enum sync sync, int works)
{
    if (sync == SHARED || sync == EXCLUSIVE)
        MPI_Win_lock(sync == SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target_rank, 0, window.win);
    if (sync == LOCK_ALL)
        MPI_Win_lock_all(0, window.win);
    if (sync == PSCW && (rank == 1 || shape.who == BOTH))
        MPI_Win_post(partner, 0, window.win);
    if (sync == PSCW && works)
        MPI_Win_start(partner, 0, window.win);
}

INLINE void complete(enum sync sync, int works, int varied)
{
    if (sync == FLUSH && varied && shape.who == HISTOGRAM)
        MPI_Win_flush_all(window.win);
    else if (sync == FLUSH)
        MPI_Win_flush(target_rank, window.win);
    else if (sync == FLUSH_LOCAL)
        MPI_Win_flush_local(target_rank, window.win);
    else if (sync == SHARED || sync == EXCLUSIVE)
        MPI_Win_unlock(target_rank, window.win);
    else if (sync == LOCK_ALL)
        MPI_Win_unlock_all(window.win);
    else if (sync == FENCE)
        MPI_Win_fence(0, window.win);
    if (sync == PSCW && works)
        MPI_Win_complete(window.win);
    if (sync == PSCW && (rank == 1 || shape.who == BOTH))
        MPI_Win_wait(window.win);
}

INLINE void repeat(enum call call, enum sync sync, int works, int varied, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        MPI_Request request;
        open_epoch(sync, works);
        if (works && varied)
            issue_varied();
        if (works && !varied)
            issue(call, target_rank, displacement, 0, target.type, &request);
        if (works && !varied && has_request(call))
            MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
        complete(sync, works, varied);
    }
}

/* An operation may take 3 ns, so the compiler is made to write a loop for each call and passive epoch. */
INLINE void repeat_call(enum call call, long iterations)
{
#pragma GCC unroll 8
    for (enum sync sync = FLUSH; sync < FENCE; sync++)
        if (sync == shape.sync)
            repeat(call, sync, 1, 0, iterations);
}

/* Whoever has the data writes it, and whoever gets it reads it. Passive epochs need barriers to say when. */
static void repeat_on_fresh_data(int works, int varied, long iterations)
{
    enum call call = shape.call >= FOP ? GETACC : shape.call % RPUT;
    int is_target = rank == 1 || shape.who == BOTH, is_passive = shape.sync < FENCE;
    for (long i = 0; i < iterations; i++) {
        if (works && call != GET)
            write_data(source, &origin);
        if (is_target && (call == GET || call == GETACC))
            write_data(window.base, &target);
        if (shape.sync <= WAIT)
            MPI_Win_sync(window.win);
        if (is_passive)
            MPI_Barrier(MPI_COMM_WORLD);
        if (shape.sync == FENCE)
            MPI_Win_fence(0, window.win);
        if (works || !is_passive)
            repeat(shape.call, shape.sync, works, varied, 1);
        if (works && (shape.sync == FLUSH_LOCAL || shape.sync == WAIT))
            MPI_Win_flush(target_rank, window.win);
        if (is_passive)
            MPI_Barrier(MPI_COMM_WORLD);
        if (works && (call == GET || call == GETACC))
            read_data(sink, &origin);
        if (is_target && call != GET)
            read_data(window.base, &target);
    }
}

static void run_epochs(long iterations)
{
    int works = rank == 0 || shape.who != ONE;
    int varied = shape.batch > 1 || shape.who == HISTOGRAM || shape.target.layout == MADE;
    if (!works && shape.sync < FENCE && !(shape.traits & FRESH))
        return;
    if (shape.traits & FRESH) {
        repeat_on_fresh_data(works, varied, iterations);
    } else if (varied || shape.sync >= FENCE) {
        repeat(shape.call, shape.sync, works, varied, iterations);
    } else {
#pragma GCC unroll 16
        for (enum call call = PUT; call <= CAS; call++)
            if (call == shape.call)
                repeat_call(call, iterations);
    }
    /* What has only completed locally belongs to this batch. */
    if (shape.sync == FLUSH_LOCAL || shape.sync == WAIT)
        MPI_Win_flush_all(window.win);
}

static void begin_access(void)
{
    if (shape.sync <= WAIT)
        MPI_Win_lock_all(0, window.win);
    if (shape.sync == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
}

static void end_access(void)
{
    if (shape.sync == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    if (shape.sync <= WAIT)
        MPI_Win_unlock_all(window.win);
}

/* Each origin or thread works on a part of the window of its own. */
static void take_part(int part)
{
    long offset = part * (span_of(&shape) * shape.batch + 2L * LINE_BYTES);
    displacement = window.starts[target_rank] + offset;
    source = buffers[0] + offset + (shape.traits & FRESH ? MALLOC_OFFSET : 0);
    sink = buffers[1] + offset + (shape.traits & FRESH ? MALLOC_OFFSET : 0);
}

static void run(long iterations)
{
    if (shape.call >= SEND) {
        repeat_messages(&(struct traffic){&shape, &origin, &target, source, sink, op, rank}, iterations);
    } else if (shape.traits & BRIEF) {
        for (long i = 0; i < iterations; i++) {
            MPI_Win_free(&window.win);
            make_window(memories[shape.memory], &window);
            begin_access();
            run_epochs(EPOCHS_OF_A_BRIEF_WINDOW);
            end_access();
        }
    } else {
        run_epochs(iterations);
    }
}

static double time_alone(long iterations)
{
    double began = now_ns();
    run(iterations);
    return now_ns() - began;
}

static _Atomic long second_thread_iterations; /* 0 while it has no work, and -1 to end it */

static void *second_thread(void *cores)
{
    sched_setaffinity(0, sizeof(cpu_set_t), cores);
    take_part(1);
    for (long iterations; (iterations = second_thread_iterations) >= 0;) {
        if (iterations) {
            run(iterations);
            second_thread_iterations = 0;
        }
    }
    return NULL;
}

static double time_two_threads(long iterations)
{
    double began = now_ns();
    second_thread_iterations = iterations;
    run(iterations);
    while (second_thread_iterations)
        continue;
    return now_ns() - began;
}

/* Rank 1 lends its cores to the second thread. */
static double measure_two_threads(void)
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    MPI_Bcast(&cores, sizeof cores, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (rank == 1) {
        for (int is_over = 0; !is_over; usleep(1000))
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &is_over, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return 0;
    }
    pthread_t thread;
    second_thread_iterations = 0;
    pthread_create(&thread, NULL, second_thread, &cores);
    double best = best_per_iteration(time_two_threads, 1);
    second_thread_iterations = -1;
    pthread_join(thread, NULL);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    return best;
}

/* A figure counts only if the cores were placed alike before and after it. */
static void note_time(double ns)
{
    int are_far = cores_are_far(probe, rank);
    if (are_far == cores_were_far && ns > 0 && (best_ns[are_far] == 0 || ns < best_ns[are_far]))
        best_ns[are_far] = ns;
    cores_were_far = are_far;
}

static double time_together(long iterations)
{
    double taken = time_alone(iterations);
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    /* While batches grow, they only find out how long a batch has to be. */
    note_time(iterations == last_iterations || shape.traits & FIRST ? taken / (double)iterations : 0);
    last_iterations = iterations;
    return taken;
}

static void measure(void)
{
    if (shape.traits & THREADS) {
        note_time(measure_two_threads());
    } else if (shape.traits & FIRST) {
        time_together(FIRST_CALLS);
    } else {
        if (shape.call < SEND)
            keep_busy(time_together, warm_up_ns(&window));
        best_ns[0] = best_ns[1] = 0;
        last_iterations = 0;
        /* Where the ranks take turns to send, a batch has as many turns of each. */
        best_per_iteration(time_together, shape.call < SEND ? 1 : 2);
    }
}

static void report(const char *text)
{
    int keeps_window = shape.call < SEND && !(shape.traits & BRIEF);
    if (keeps_window)
        begin_access();
    best_ns[0] = best_ns[1] = 0;
    cores_were_far = cores_are_far(probe, rank);
    measure();
    if (keeps_window)
        end_access();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        return;
    for (int far = 0; far < 2; far++)
        if (best_ns[far] > 0)
            printf("%s@%s %.2f\n", text, far ? "far" : "near", best_ns[far]);
    printf("%s@done 0\n", text);
    fflush(stdout);
}

/* Each shape has a window of its own, so that none inherits the state that another left. */
static void time_shape(const char *text, MPI_Datatype record)
{
    const MPI_Datatype named[] = {
        MPI_INT8_T,           MPI_SHORT,      MPI_INT, MPI_LONG, MPI_FLOAT, MPI_DOUBLE,
        MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE_INT, record};
    const MPI_Op operations[] = {MPI_OP_NULL, MPI_NO_OP, MPI_REPLACE, MPI_SUM,   MPI_PROD,
                                 MPI_MIN,     MPI_MAX,   MPI_BAND,    MPI_BOR,   MPI_BXOR,
                                 MPI_LAND,    MPI_LOR,   MPI_LXOR,    MPI_MAXLOC};
    alarm(STUCK_S);
    shape = parse_shape(text);
    element = named[shape.type];
    op = operations[shape.op];
    origin = make_typed(&shape, shape.origin, element);
    target = make_typed(&shape, shape.target, element);
    long bytes =
        2 * (span_of(&shape) * shape.batch + 2L * LINE_BYTES) + (shape.who == HISTOGRAM ? 16L * BINS : 0);
    memset(buffers[0], ORDINARY_BYTE, bytes);
    memset(buffers[1], 0, bytes);
    if (shape.call < SEND) {
        window = open_window(memories[shape.memory], bytes);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    target_rank = shape.who == BOTH ? !rank : 1;
    take_part(shape.who == APART ? rank : 0);
    report(text);
    if (shape.call < SEND)
        close_window(&window);
    free_typed(&origin, element);
    free_typed(&target, element);
}

int main(int argc, char **argv)
{
    int threaded = argc > 1 && parse_shape(argv[1]).traits & (MULTIPLE | THREADS);
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        puts("started");
    fflush(stdout);
    for (int i = 0; i < LENGTH_OF(buffers); i++)
        buffers[i] = aligned_alloc(4096, STATIC_WINDOW_BYTES);
    probe = open_probe(rank);
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){!rank}, &partner);
    MPI_Datatype record = make_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 16},
                                      (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_CHAR}, 24);
    for (int i = 1; i < argc; i++)
        time_shape(argv[i], record);
    MPI_Type_free(&record);
    MPI_Finalize();
    return 0;
}
