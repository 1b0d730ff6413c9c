/* Times windows that are unusual in their size, their memory, their lifetime or their company, between two
 * ranks and in standard MPI. Arguments and output are those of bench.c, and a case may end in a number. */
#define _GNU_SOURCE
#include "timing.h"
#include "window.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1L << 20)
#define LARGEST_NUMBER 1024
#define REGION_BYTES 4096
#define GETS 200
#define GET_SPACING 9216L
#define SMALL_WORDS 64
/* Many time slices, since the best short batch would be one that met no other process. */
#define CROWDED_NS 150e6

static int rank, number;
static const char *memory;
static struct window window;
static MPI_Win win;
static MPI_Aint region_starts[LARGEST_NUMBER];
static char *sink;
static long one = 1, fetched;
static void (*timed)(long iteration);

static double time_together(long iterations)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now_ns();
    for (long i = 0; i < iterations; i++)
        timed(i);
    double taken = now_ns() - began;
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return taken;
}

static double best_of(void (*step)(long iteration))
{
    timed = step;
    return best_per_iteration(time_together, 1);
}

static void use_little_of_much(long iteration)
{
    struct window large = {.bytes = 1024 * MIB, .from_alloc_mem = strcmp(memory, "alloc_mem") == 0};
    if (large.from_alloc_mem)
        MPI_Alloc_mem(large.bytes, MPI_INFO_NULL, &large.base);
    make_window(memory, &large);
    memset(large.base, (char)iteration, MIB);
    close_window(&large);
}

static double sparse(void)
{
    return best_of(use_little_of_much);
}

static void get_from_next_region(long iteration)
{
    static int region;
    (void)iteration;
    if (rank != 0)
        return;
    region = region + 1 < number ? region + 1 : 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    MPI_Get(&fetched, 1, MPI_LONG, 1, region_starts[region], 1, MPI_LONG, win);
    MPI_Win_unlock(1, win);
}

static double regions(void)
{
    static void *blocks[LARGEST_NUMBER];
    int from_alloc_mem = strstr(memory, "alloc_mem") != NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; i < number; i++) {
        if (from_alloc_mem)
            MPI_Alloc_mem(REGION_BYTES, MPI_INFO_NULL, &blocks[i]);
        else
            blocks[i] = malloc(REGION_BYTES);
        MPI_Win_attach(win, memset(blocks[i], 0, REGION_BYTES), REGION_BYTES);
        MPI_Get_address(blocks[i], &region_starts[i]);
    }
    MPI_Bcast(region_starts, number, MPI_AINT, 1, MPI_COMM_WORLD);
    double best = best_of(get_from_next_region);
    for (int i = 0; i < number; i++) {
        MPI_Win_detach(win, blocks[i]);
        if (from_alloc_mem)
            MPI_Free_mem(blocks[i]);
        else
            free(blocks[i]);
    }
    MPI_Win_free(&win);
    return best;
}

/* With no number, the gets are of 64 bytes to 9 KB. */
static void get_pieces(void)
{
    for (int i = 0; i < GETS; i++) {
        int bytes = number ?: 64 + 45 * i;
        MPI_Get(sink + i * GET_SPACING, bytes, MPI_BYTE, !rank, i * GET_SPACING, bytes, MPI_BYTE, win);
    }
}

static void step_between_fences(long iteration)
{
    (void)iteration;
    MPI_Win_create(window.base, GETS * GET_SPACING, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    get_pieces();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
}

static void step_under_lock(long iteration)
{
    (void)iteration;
    MPI_Win_create(window.base, GETS * GET_SPACING, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock(MPI_LOCK_SHARED, !rank, 0, win);
    get_pieces();
    MPI_Win_unlock(!rank, win);
    MPI_Win_free(&win);
}

static double steps(void (*step)(long iteration))
{
    window.base = memset(malloc(GETS * GET_SPACING), 1, GETS * GET_SPACING);
    double best = best_of(step);
    free(window.base);
    return best;
}

static double fenced_steps(void)
{
    return steps(step_between_fences);
}

static double locked_steps(void)
{
    return steps(step_under_lock);
}

static void add_under_lock(int target)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    MPI_Fetch_and_op(&one, &fetched, MPI_LONG, target, 0, MPI_SUM, win);
    MPI_Win_unlock(target, win);
}

static void lock_each_other(long iteration)
{
    (void)iteration;
    add_under_lock(!rank);
}

static void lock_one_way(long iteration)
{
    (void)iteration;
    if (rank == 0)
        add_under_lock(1);
}

static void lock_each_in_turn(long iteration)
{
    add_under_lock((int)(iteration % 2));
}

static void put_and_flush(long iteration)
{
    MPI_Put(&one, 1, MPI_LONG, !rank, iteration % SMALL_WORDS, 1, MPI_LONG, win);
    MPI_Win_flush(!rank, win);
}

static void put_and_fence(long iteration)
{
    MPI_Put(&one, 1, MPI_LONG, !rank, iteration % SMALL_WORDS, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
}

static double on_small_window(double (*measure)(void (*step)(long)), void (*step)(long iteration))
{
    static long in_data[SMALL_WORDS];
    long on_stack[SMALL_WORDS] = {0}, *on_heap = calloc(1, sizeof on_stack);
    long *base = strcmp(memory, "stack") == 0 ? on_stack : strcmp(memory, "static") == 0 ? in_data : on_heap;
    MPI_Win_create(base, sizeof on_stack, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (step == put_and_flush)
        MPI_Win_lock_all(0, win);
    if (step == put_and_fence)
        MPI_Win_fence(0, win);
    double ns = measure(step);
    if (step == put_and_flush)
        MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    free(on_heap);
    return ns;
}

/* Each rank starts `number` processes that only compute, on the cores that it may use itself. */
static double mean_beside_hogs(void (*step)(long iteration))
{
    pid_t hogs[LARGEST_NUMBER];
    for (int i = 0; i < number; i++)
        if ((hogs[i] = fork()) == 0)
            for (prctl(PR_SET_PDEATHSIG, SIGKILL);;)
                __asm__ volatile("");
    timed = step;
    long done = 0;
    double began = now_ns(), spent = 0;
    for (long iterations = 16; spent < CROWDED_NS; iterations *= 2) {
        time_together(iterations);
        done += iterations;
        spent = now_ns() - began;
        MPI_Bcast(&spent, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    for (int i = 0; i < number; i++)
        if (hogs[i] > 0 && kill(hogs[i], SIGKILL) == 0)
            waitpid(hogs[i], NULL, 0);
    return spent / (double)done;
}

static double measure(const char *name)
{
    static const struct {
        const char *name;
        double (*measure)(void);
    } whole[] = {{"sparse", sparse},
                 {"regions", regions},
                 {"fenced_steps", fenced_steps},
                 {"locked_steps", locked_steps}};
    static const struct {
        const char *name;
        void (*step)(long iteration);
    } small[] = {{"flush", put_and_flush},
                 {"fence", put_and_fence},
                 {"lock", lock_each_other},
                 {"lock_one_way", lock_one_way},
                 {"lock_in_turn", lock_each_in_turn}};
    for (size_t i = 0; i < sizeof whole / sizeof *whole; i++)
        if (strcmp(name, whole[i].name) == 0)
            return whole[i].measure();
    for (size_t i = 0; i < sizeof small / sizeof *small; i++)
        if (strcmp(name, small[i].name) == 0)
            return on_small_window(number ? mean_beside_hogs : best_of, small[i].step);
    return -1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        puts("started");
    fflush(stdout);
    sink = touched(GETS * GET_SPACING);
    for (int i = 1; i < argc; i++) {
        char *words = strdup(argv[i]), *rest = words;
        memory = strsep(&rest, ":");
        const char *name = rest ? strsep(&rest, ":") : "";
        number = rest ? (int)strtol(rest, NULL, 10) : 0;
        double ns = number >= 0 && number <= LARGEST_NUMBER ? measure(name) : -1;
        if (ns < 0) {
            fprintf(stderr, "%s names no case, or a number outside 0..%d\n", argv[i], LARGEST_NUMBER);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        if (rank == 0)
            printf("%s %.2f\n", argv[i], ns);
        fflush(stdout);
        free(words);
    }
    MPI_Finalize();
    return 0;
}
