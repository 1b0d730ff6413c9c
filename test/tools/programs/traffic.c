/* One-sided traffic whose profile is known, of the kind that its first argument names. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 1024, MANY = 2000, PAUSE_US = 200000 };

static int rank, size;
static long words[WORDS], results[WORDS];
static const char *name = "grid";

static MPI_Win allocate(MPI_Comm comm, const char *called)
{
    MPI_Win win;
    long *base;
    MPI_Win_allocate(sizeof words, sizeof(long), MPI_INFO_NULL, comm, &base, &win); // allocate
    MPI_Win_set_name(win, called);
    return win;
}

static void put(int count, int target, MPI_Win win)
{
    MPI_Put(words, count, MPI_LONG, target, 0, count, MPI_LONG, win);
}

/* Rank r puts r + 1 times to the next rank, and then reads and updates the one before. */
static void ring(void)
{
    MPI_Win win = allocate(MPI_COMM_WORLD, name);
    int before = (rank + size - 1) % size;
    for (int i = 0; i <= rank % 4; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (rank + 1) % size, 0, win);
        put(1, (rank + 1) % size, win);
        MPI_Win_unlock((rank + 1) % size, win);
    }
    MPI_Win_fence(0, win);
    MPI_Get(results, 100, MPI_LONG, before, 10, 100, MPI_LONG, win);
    MPI_Accumulate(words, 4, MPI_LONG, before, 200, 4, MPI_LONG, MPI_SUM, win);
    MPI_Fetch_and_op(words, &results[200], MPI_LONG, before, 300, MPI_SUM, win);
    MPI_Compare_and_swap(words, words, &results[300], MPI_LONG, before, 400, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void late(void)
{
    MPI_Win win = allocate(MPI_COMM_WORLD, name);
    if (rank == 1)
        usleep(PAUSE_US);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void held(void)
{
    MPI_Win win = allocate(MPI_COMM_WORLD, name);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        usleep(PAUSE_US);
    else
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
}

/* The window is too small to move, and is left open. */
static void small_puts_into(long *memory)
{
    MPI_Win win;
    MPI_Win_create(memory, sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank != 0 && i < MANY; i++) {
        put(1, 0, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
}

static void heap(void)
{
    small_puts_into(results);
}

static void alloc_mem(void)
{
    long *memory;
    MPI_Alloc_mem(sizeof words, MPI_INFO_NULL, &memory);
    small_puts_into(memory);
}

static void halves(void)
{
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Win win = allocate(half, rank % 2 ? "odd" : "even");
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    put(1, 0, win);
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
    MPI_Comm_free(&half);
}

/* One put on each of many windows, half with one name and half with names of their own. */
static void many(void)
{
    MPI_Win kept = allocate(MPI_COMM_WORLD, "kept");
    for (int i = 0; i < MANY; i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "step %d", i);
        MPI_Win win = allocate(MPI_COMM_WORLD, i % 2 ? numbered : "scratch");
        MPI_Win_fence(0, win);
        put(1, (rank + 1) % size, win);
        MPI_Win_fence(0, win);
        MPI_Win_free(&win);
    }
    MPI_Win_free(&kept);
}

static void wait_for_all(void)
{
    MPI_Barrier(MPI_COMM_WORLD); // barrier
}

/* After many brief calls from one line, a long one. */
static void uneven(void)
{
    for (int i = 0; i <= MANY; i++) {
        MPI_Comm comm = i < MANY ? MPI_COMM_SELF : MPI_COMM_WORLD;
        if (i == MANY && rank == 1)
            usleep(PAUSE_US);
        MPI_Bcast(words, 1, MPI_LONG, i == MANY, comm); // bcast
    }
    if (rank == 0)
        MPI_Send(words, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(words, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    wait_for_all();
    wait_for_all();
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_close(&file);
}

/* Small puts, lost in a long run. */
static void mostly_idle(void)
{
    MPI_Win win = allocate(MPI_COMM_WORLD, name);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < MANY / 4; i++)
        put(1, 0, win);
    MPI_Win_unlock_all(win);
    usleep(5 * PAUSE_US);
    MPI_Win_free(&win);
}

static void unnamed(void)
{
    for (int i = 0; i < 40; i++) {
        MPI_Win win = allocate(MPI_COMM_WORLD, "");
        MPI_Win_free(&win);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win); // dynamic
        MPI_Win_free(&win);
    }
}

static int has_moved(MPI_Win win)
{
    MPI_Info info;
    char bytes[32] = "0";
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "oriel_moved_bytes", &(int){sizeof bytes}, bytes, &found);
    MPI_Info_free(&info);
    return bytes[0] != '0';
}

/* Only rank 0's block gets traffic. */
static void moving(void)
{
    MPI_Win busy, small, allocated = allocate(MPI_COMM_WORLD, "allocated");
    long *block = malloc(1 << 20);
    MPI_Win_create(block, 1 << 20, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &busy);
    MPI_Win_create(results, sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &small);
    MPI_Win_set_name(busy, "busy");
    MPI_Win_set_name(small, "small");
    MPI_Win_lock_all(0, busy);
    for (int moved = 0; !moved;) {
        for (int i = 0; rank != 0 && i < MANY; i++) {
            put(1, 0, busy);
            MPI_Win_flush(0, busy);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        moved = has_moved(busy);
        MPI_Bcast(&moved, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(busy);
    MPI_Win_free(&busy);
    MPI_Win_free(&small);
    MPI_Win_free(&allocated);
    free(block);
}

/* Enough round trips to pay for a move several times over. */
static void busy(void)
{
    MPI_Win win;
    long *block = calloc(1, 1 << 20);
    MPI_Win_create(block, 1 << 20, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank != 0 && i < 300000; i++) {
        put(1, 0, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    free(block);
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
#define KIND(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {KIND(ring),    KIND(late),   KIND(held),    KIND(heap),   KIND(alloc_mem),
                 KIND(halves),  KIND(many),   KIND(nothing), KIND(uneven), KIND(mostly_idle),
                 KIND(unnamed), KIND(moving), KIND(busy)};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 2)
        name = argv[2];
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0)
            kinds[i].run();
    return MPI_Finalize();
}
