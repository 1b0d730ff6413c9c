/* The portable benchmark: only standard MPI, so that one source serves every library.
 * Each argument is MEMORY:CASE or MEMORY:CASE:BYTES. Rank 0 prints it with the best nanoseconds per
 * iteration. */
#define _GNU_SOURCE
#include <mpi.h>
#ifdef ORIEL_VERSION
#include <mpi-ext.h>
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "timing.h"
#include "window.h"

#define WINDOW_BYTES (4 << 20)

enum style { PASSIVE, LOCKING, TOGETHER, CONTENDED, ONCE };

static int rank, size, bytes;
static struct window window;
static MPI_Win win;
static MPI_Aint start; /* of rank 1's window */
static double *source, *sink;
static long one = 1, fetched;
static MPI_Datatype every_fourth, patch;
static MPI_Group partner;

#define CASE(name, ...)                                                                                      \
    static void name(long iterations)                                                                        \
    {                                                                                                        \
        for (long i = 0; i < iterations; i++) {                                                              \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    }
#define FLUSH MPI_Win_flush(1, win)
#define PUT_ONE(offset) MPI_Put(&one, 1, MPI_LONG, 1, start + (offset), 1, MPI_LONG, win)
#define ADD_ONE(offset) MPI_Accumulate(&one, 1, MPI_LONG, 1, start + (offset), 1, MPI_LONG, MPI_SUM, win)
#define ADD_DOUBLES(count)                                                                                   \
    MPI_Accumulate(source, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, MPI_SUM, win)

// clang-format off
CASE(put, PUT_ONE(0); FLUSH)
CASE(get, MPI_Get(&fetched, 1, MPI_LONG, 1, start, 1, MPI_LONG, win); FLUSH)
CASE(accumulate, ADD_ONE(0); FLUSH)
CASE(fetch_and_op, MPI_Fetch_and_op(&one, &fetched, MPI_LONG, 1, start, MPI_SUM, win); FLUSH)
CASE(compare_and_swap, MPI_Compare_and_swap(&one, &one, &fetched, MPI_LONG, 1, start, win); FLUSH)
CASE(put_64, for (long j = 0; j < 64; j++) PUT_ONE(128 * j); FLUSH)
CASE(accumulate_64, for (long j = 0; j < 64; j++) ADD_ONE(128 * j); FLUSH)
CASE(get_doubles, MPI_Get_accumulate(NULL, 0, MPI_DOUBLE, sink, 64, MPI_DOUBLE, 1, start, 64, MPI_DOUBLE, MPI_NO_OP, win);
     MPI_Win_flush_local_all(win))
CASE(add_doubles, ADD_DOUBLES(64); MPI_Win_flush_local_all(win))
CASE(put_bytes, MPI_Put(source, bytes, MPI_BYTE, 1, start, bytes, MPI_BYTE, win); FLUSH)
CASE(get_bytes, MPI_Get(sink, bytes, MPI_BYTE, 1, start, bytes, MPI_BYTE, win); FLUSH)
/* A large block from malloc starts 16 bytes into a page. */
CASE(get_to_malloc, MPI_Get(sink + 2, 65536, MPI_BYTE, 1, start, 65536, MPI_BYTE, win); FLUSH)
CASE(add_bytes, ADD_DOUBLES(bytes / 8); FLUSH)
CASE(strided, MPI_Put(source, 1024, MPI_DOUBLE, 1, start, 1, every_fourth, win); FLUSH)
CASE(add_patch, MPI_Accumulate(source, 1, patch, 1, start, 1, patch, MPI_SUM, win); FLUSH)
CASE(lock, MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win); PUT_ONE(0); MPI_Win_unlock(1, win))
CASE(fence, if (rank == 0) PUT_ONE(0); MPI_Win_fence(0, win))
CASE(pscw, if (rank == 0) { MPI_Win_start(partner, 0, win); PUT_ONE(0); MPI_Win_complete(win); }
           else { MPI_Win_post(partner, 0, win); MPI_Win_wait(win); })
CASE(allocate, void *base; MPI_Win small; MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &small);
     MPI_Win_free(&small))
CASE(ping_pong, for (int sender = 0; sender < 2; sender++)
     rank == sender ? MPI_Send(source, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD)
                    : MPI_Recv(sink, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE))
CASE(barrier, MPI_Barrier(MPI_COMM_WORLD))
CASE(broadcast, MPI_Bcast(sink, bytes, MPI_BYTE, (int)(i % size), MPI_COMM_WORLD))
CASE(allreduce, MPI_Allreduce(source, sink, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD))
// clang-format on

/* 200 pieces of 64 bytes to 9 KB from rank 1, as gets and as messages. */
#define PIECES 200
#define PIECE_BYTES(j) (64 + (j)*45)
#define PIECE_AT(j) ((j)*9216L)

CASE(many_gets,
     for (int j = 0; j < PIECES; j++) MPI_Get((char *)sink + PIECE_AT(j), PIECE_BYTES(j), MPI_BYTE, 1,
                                              start + PIECE_AT(j), PIECE_BYTES(j), MPI_BYTE, win);
     FLUSH)

static void many_sends(long iterations)
{
    static MPI_Request requests[PIECES];
    static MPI_Status statuses[PIECES];
    for (long i = 0; i < iterations; i++) {
        for (int j = 0; j < PIECES; j++)
            if (rank == 0)
                MPI_Irecv((char *)sink + PIECE_AT(j), PIECE_BYTES(j), MPI_BYTE, 1, 0, MPI_COMM_WORLD,
                          &requests[j]);
            else
                MPI_Isend((char *)source + PIECE_AT(j), PIECE_BYTES(j), MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                          &requests[j]);
        MPI_Waitall(PIECES, requests, statuses);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* A table that lives for one phase of a program: 16 MiB, and 16 updates for each of the peer's pages. */
static void short_lived_table(long iterations)
{
    const long words = 2 << 20;
    for (long i = 0; i < iterations; i++) {
        long *table;
        MPI_Win phase;
        MPI_Win_allocate(8 * words, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &table, &phase);
        memset(table, 1, 8 * words);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(0, phase);
        for (unsigned update = 0, state = rank; update < words / 32; update++) {
            state = state * 1664525 + 1013904223;
            MPI_Accumulate(&one, 1, MPI_LONG, !rank, state >> 11, 1, MPI_LONG, MPI_BXOR, phase);
        }
        MPI_Win_unlock_all(phase);
        MPI_Win_free(&phase);
    }
}

CASE(alloc_mem, void *block; MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block); memset(block, 1, bytes);
     MPI_Free_mem(block))

/* There and back: data, flush, flag, flush, to a peer that polls its own flag, with fetch-and-op or loads. */
static void data_then_flag(long iterations, int by_load)
{
    static long turn;
    MPI_Aint mine = window.starts[rank], theirs = window.starts[!rank];
    MPI_Win_lock_all(0, win);
    for (long i = 0; i < 2 * iterations; i++) {
        turn++;
        if (i % 2 == rank) {
            MPI_Put(source, 8, MPI_DOUBLE, !rank, theirs + 128, 8, MPI_DOUBLE, win);
            MPI_Win_flush(!rank, win);
            MPI_Accumulate(&turn, 1, MPI_LONG, !rank, theirs, 1, MPI_LONG, MPI_REPLACE, win);
            MPI_Win_flush(!rank, win);
            continue;
        }
        for (fetched = 0; fetched != turn;) {
            if (by_load) {
                MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
                MPI_Win_sync(win);
                fetched = *(volatile long *)window.base;
            } else {
                MPI_Fetch_and_op(NULL, &fetched, MPI_LONG, rank, mine, MPI_NO_OP, win);
                MPI_Win_flush(rank, win);
            }
        }
    }
    MPI_Win_unlock_all(win);
}

static void flag_fetched(long iterations)
{
    data_then_flag(iterations, 0);
}

static void flag_loaded(long iterations)
{
    data_then_flag(iterations, 1);
}

/* There and back: data and word of it. A library without notified RMA takes put, flush, flag, flush. */
static void notified(long iterations)
{
    static long turn;
    MPI_Win_lock_all(0, win);
    for (long i = 0; i < 2 * iterations; i++) {
#ifdef OMPI_HAVE_MPI_EXT_NOTIFIED_RMA
        MPI_Count value;
        if (i % 2 == rank)
            MPIX_Put_notify(source, bytes, MPI_BYTE, !rank, 4096, bytes, MPI_BYTE, 0, win);
        else
            MPIX_Win_wait_notify_value(win, 0, ++turn, &value);
#else
        turn++;
        if (i % 2 == rank) {
            MPI_Put(source, bytes, MPI_BYTE, !rank, 4096, bytes, MPI_BYTE, win);
            MPI_Win_flush(!rank, win);
            MPI_Put(&turn, 1, MPI_LONG, !rank, 0, 1, MPI_LONG, win);
            MPI_Win_flush(!rank, win);
            continue;
        }
        for (int polls = 1; *(volatile long *)window.base != turn; polls++)
            if (polls % 512 == 0)
                MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
#endif
    }
#ifdef OMPI_HAVE_MPI_EXT_NOTIFIED_RMA
    MPIX_Win_reset_notify_value(win, 0, &(MPI_Count){0});
    turn = 0;
#endif
    MPI_Win_unlock_all(win);
}

/* The same, but such a library takes messages. */
static void notified_or_sent(long iterations)
{
#ifdef OMPI_HAVE_MPI_EXT_NOTIFIED_RMA
    notified(iterations);
#else
    ping_pong(iterations);
#endif
}

static void compute_for(double ns)
{
    for (double end = now_ns() + ns; now_ns() < end;)
        continue;
}

static double while_computing(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    compute_for(rank == 0 ? 20e6 : 200e6);
    double began = now_ns();
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Fetch_and_op(&one, &fetched, MPI_LONG, 1, start, MPI_SUM, win);
        MPI_Win_unlock(1, win);
    }
    return now_ns() - began;
}

static double cpu_ns(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

/* The time that the library's other threads use while this one computes for 200 ms. */
static double idle_cost(void)
{
    double others = cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    compute_for(200e6);
    double own = cpu_ns(CLOCK_THREAD_CPUTIME_ID), used = cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - own - others;
    return used > 1 ? used : 1;
}

static const struct test {
    const char *name;
    void (*run)(long iterations);
    enum style style;
} tests[] = {
#define ROW(name, style)                                                                                     \
    {                                                                                                        \
#name, name, style                                                                                   \
    }
    ROW(put, PASSIVE),
    ROW(get, PASSIVE),
    ROW(accumulate, PASSIVE),
    ROW(fetch_and_op, PASSIVE),
    ROW(compare_and_swap, PASSIVE),
    ROW(put_64, PASSIVE),
    ROW(accumulate_64, PASSIVE),
    ROW(get_doubles, PASSIVE),
    ROW(add_doubles, PASSIVE),
    ROW(put_bytes, PASSIVE),
    ROW(get_bytes, PASSIVE),
    ROW(get_to_malloc, PASSIVE),
    ROW(add_bytes, PASSIVE),
    ROW(strided, PASSIVE),
    ROW(add_patch, PASSIVE),
    ROW(many_gets, PASSIVE),
    ROW(lock, LOCKING),
    ROW(fence, TOGETHER),
    ROW(pscw, TOGETHER),
    ROW(allocate, TOGETHER),
    ROW(short_lived_table, TOGETHER),
    ROW(alloc_mem, LOCKING),
    ROW(flag_fetched, TOGETHER),
    ROW(flag_loaded, TOGETHER),
    ROW(notified, TOGETHER),
    ROW(notified_or_sent, TOGETHER),
    ROW(ping_pong, TOGETHER),
    ROW(barrier, TOGETHER),
    ROW(broadcast, TOGETHER),
    ROW(allreduce, TOGETHER),
    ROW(many_sends, TOGETHER),
    {"contended_lock", lock, CONTENDED},
    {"computing", NULL, ONCE},
    {"idle", NULL, ONCE},
};

static const struct test *current;

/* The slowest rank's time, which all ranks agree on and so choose the same number of iterations. */
static double time_together(long iterations)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now_ns();
    current->run(iterations);
    if (current->style == CONTENDED)
        MPI_Barrier(MPI_COMM_WORLD);
    double taken = now_ns() - began;
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return taken;
}

static double time_alone(long iterations)
{
    double began = now_ns();
    current->run(iterations);
    /* What a local flush has left on its way belongs to this batch. */
    if (current->style == PASSIVE)
        FLUSH;
    return now_ns() - began;
}

static double measure(void)
{
    if (current->style == ONCE)
        return strcmp(current->name, "idle") == 0 ? idle_cost() : while_computing();
    if (current->style >= TOGETHER) {
        if (current->run == fence)
            MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        keep_busy(time_together, warm_up_ns(&window));
        double best = best_per_iteration(time_together, current->style == CONTENDED ? 500 : 2);
        if (current->run == fence)
            MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        return best;
    }
    if (rank != 0)
        return 0;
    if (current->style == PASSIVE)
        MPI_Win_lock_all(0, win);
    keep_busy(time_alone, warm_up_ns(&window));
    double best = best_per_iteration(time_alone, 1);
    if (current->style == PASSIVE)
        MPI_Win_unlock_all(win);
    return best;
}

static char memory_in_use[32];

static void run(const char *argument)
{
    char *words = strdup(argument), *rest = words;
    const char *memory = strsep(&rest, ":"), *name = rest ? strsep(&rest, ":") : "";
    bytes = rest ? (int)strtol(rest, NULL, 10) : 8;
    current = NULL;
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
        if (strcmp(tests[i].name, name) == 0)
            current = &tests[i];
    if (!current || bytes < 1 || bytes > WINDOW_BYTES) {
        fprintf(stderr, "%s names no case, or a size outside 1..%d\n", argument, WINDOW_BYTES);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    if (strcmp(memory, memory_in_use) != 0) {
        if (*memory_in_use)
            close_window(&window);
        window = open_window(memory, WINDOW_BYTES);
        win = window.win;
        start = window.starts[1];
#ifdef OMPI_HAVE_MPI_EXT_NOTIFIED_RMA
        MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
#endif
        snprintf(memory_in_use, sizeof memory_in_use, "%s", memory);
    }
    free(words);
    MPI_Barrier(MPI_COMM_WORLD);
    double best = measure();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%s %.2f\n", argument, best);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, getenv("BENCH_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        puts("started");
    fflush(stdout);
    source = touched(WINDOW_BYTES);
    sink = touched(WINDOW_BYTES);
    MPI_Type_vector(1024, 1, 4, MPI_DOUBLE, &every_fourth);
    MPI_Type_vector(64, 32, 200, MPI_DOUBLE, &patch);
    MPI_Type_commit(&every_fourth);
    MPI_Type_commit(&patch);
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){!rank}, &partner);
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    if (*memory_in_use)
        close_window(&window);
    MPI_Type_free(&every_fourth);
    MPI_Type_free(&patch);
    MPI_Finalize();
    return 0;
}
