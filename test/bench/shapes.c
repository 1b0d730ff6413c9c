/* Times shapes of one-sided traffic between two ranks, in standard MPI. Output is that of bench.c. */
#define _GNU_SOURCE
#include "shape.h"
#include "window.h"

#include <unistd.h>

#define STUCK_S 10

struct typed {
    int count;
    MPI_Datatype type;
};

static int rank, target_rank;
static struct window window;
static struct shape shape;
static struct typed origin, target;
static MPI_Datatype element;
static MPI_Op op;
static MPI_Group partner;
static MPI_Aint displacement;
static char *source, *sink;

static MPI_Datatype make_struct(int fields, const int *lengths, const MPI_Aint *offsets,
                                const MPI_Datatype *members, MPI_Aint extent)
{
    MPI_Datatype unpadded, type;
    MPI_Type_create_struct(fields, lengths, offsets, members, &unpadded);
    MPI_Type_create_resized(unpadded, 0, extent, &type);
    MPI_Type_free(&unpadded);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Datatype make_subarray(int block)
{
    MPI_Datatype type;
    int rows = shape.count / block;
    MPI_Type_create_subarray(2, (int[]){rows, 3 * block}, (int[]){rows, block}, (int[]){0, 0}, MPI_ORDER_C,
                             element, &type);
    MPI_Type_commit(&type);
    return type;
}

static struct typed make_type(struct end end)
{
    MPI_Datatype type;
    MPI_Aint unit = extents[shape.type];
    if (end.layout == DENSE)
        return (struct typed){shape.count, element};
    if (end.layout == SUBARRAY || end.layout == MADE)
        return (struct typed){1, make_subarray(end.block)};
    if (end.layout == STRUCT)
        return (struct typed){shape.count / 4,
                              make_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){0, 2 * unit, 5 * unit},
                                          (MPI_Datatype[]){element, element, element}, 7 * unit)};
    int *starts = malloc(2 * sizeof(int) * shape.count), *lengths = starts + shape.count;
    int blocks = list_blocks(end, shape.count, starts, lengths);
    if (end.layout == CONTIGUOUS)
        MPI_Type_contiguous(shape.count, element, &type);
    else if (end.layout == VECTOR)
        MPI_Type_vector(blocks, end.block, 3 * end.block, element, &type);
    else if (end.layout == INDEXED)
        MPI_Type_create_indexed_block(blocks, end.block, starts, element, &type);
    else
        MPI_Type_indexed(blocks, lengths, starts, element, &type);
    free(starts);
    MPI_Type_commit(&type);
    return (struct typed){1, type};
}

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
    static MPI_Request requests[64];
    static MPI_Status statuses[64];
    static unsigned state;
    for (int i = 0; i < shape.batch; i++) {
        long offset = i * span_of(&shape);
        int to = target_rank;
        MPI_Aint at = displacement + offset;
        if (shape.who == HISTOGRAM) {
            unsigned bin = (next_random(&state) + rank * 997) * (2 * rank + 1) % (2 * BINS);
            to = (int)(bin / BINS);
            at = window.starts[to] + (MPI_Aint)(bin % BINS) * extents[shape.type];
        }
        MPI_Datatype type = shape.target.layout == MADE ? make_subarray(shape.target.block) : target.type;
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

static void run(long iterations)
{
    int works = rank == 0 || shape.who != ONE;
    int varied = shape.batch > 1 || shape.who == HISTOGRAM || shape.target.layout == MADE;
    if (!works && shape.sync < FENCE)
        return;
    if (varied || shape.sync >= FENCE) {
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

static double time_alone(long iterations)
{
    double began = now_ns();
    run(iterations);
    return now_ns() - began;
}

static double time_together(long iterations)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double taken = time_alone(iterations);
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return taken;
}

static double measure(void)
{
    int alone = shape.who == ONE && shape.sync < FENCE;
    if (alone && rank == 1)
        return 0;
    if (shape.sync <= WAIT)
        MPI_Win_lock_all(0, window.win);
    if (shape.sync == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    keep_busy(alone ? time_alone : time_together, warm_up_ns(&window));
    double best = best_per_iteration(alone ? time_alone : time_together, 1);
    if (shape.sync == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    if (shape.sync <= WAIT)
        MPI_Win_unlock_all(window.win);
    return best;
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
    origin = make_type(shape.origin);
    target = make_type(shape.target);
    long bytes = span_of(&shape) * shape.batch;
    window = open_window(memories[shape.memory], 2 * bytes + 16L * BINS);
    target_rank = shape.who == BOTH ? !rank : 1;
    displacement = window.starts[target_rank] + (shape.who == APART ? rank * (bytes + 64) : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    double best = measure();
    MPI_Barrier(MPI_COMM_WORLD);
    close_window(&window);
    if (origin.type != element)
        MPI_Type_free(&origin.type);
    if (target.type != element)
        MPI_Type_free(&target.type);
    if (rank == 0)
        printf("%s %.2f\n", text, best);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        puts("started");
    fflush(stdout);
    /* These bytes make ordinary numbers of every floating type. */
    source = memset(touched(WINDOW_BYTES), 0x3f, WINDOW_BYTES);
    sink = touched(WINDOW_BYTES);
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
