// RUN: ranks=2 configs=sm,pt2pt-tcp
// RUN: ranks=8,32 configs=sm
// RUN: ranks=128 configs=sm soak timeout=300
/* A membarrier interrupts every core of the job on the node. One accumulate makes at most one, wherever it is
 * carried out, and a steady mix of words and long accumulates comes to make none. */
#include "windows.h"

#include <dlfcn.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#define STRIPES 64
#define LONGS_PER_STRIPE 8192L
#define LONGS (STRIPES * LONGS_PER_STRIPE)

static _Atomic long membarriers;
static long ones[LONGS], fetched[LONGS];

/* The library's calls come here too. */
__attribute__((no_sanitize("address", "thread"))) long syscall(long number, ...)
{
    static long (*_Atomic real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_membarrier && (int)words[0] == MEMBARRIER_CMD_GLOBAL_EXPEDITED)
        membarriers++;
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Collective: how many all ranks have made since the last call. */
static long membarriers_made(const struct window *w)
{
    MPI_Win_flush_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    long made = atomic_exchange(&membarriers, 0);
    MPI_Allreduce(MPI_IN_PLACE, &made, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return made;
}

static struct window open_window(enum memory memory)
{
    struct window w = window_on(memory, rank == 0 ? sizeof ones : 0);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w.win);
    return w;
}

static void close_window(struct window *w, long first_word)
{
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_EQ(own_long(w, 0), first_word);
    window_free(w);
}

/* `type` takes `count` longs, from the first on, out of every stripe. */
static void one_accumulate_makes_one(enum memory memory, MPI_Datatype type, int count, bool fetches)
{
    struct window w = open_window(memory);
    for (long stripe = rank; stripe < STRIPES; stripe += size)
        fetch_and_add(&w, 0, stripe * LONGS_PER_STRIPE * sizeof(long), 1);
    CHECK_EQ(membarriers_made(&w), 0);
    MPI_Type_commit(&type);
    for (int round = 0; round < 2; round++) {
        if (rank == size - 1 && fetches)
            MPI_Get_accumulate(ones, count, MPI_LONG, fetched, count, MPI_LONG, 0, at(&w, 0, 0), 1, type,
                               MPI_SUM, w.win);
        else if (rank == size - 1)
            MPI_Accumulate(ones, count, MPI_LONG, 0, at(&w, 0, 0), 1, type, MPI_SUM, w.win);
        CHECK_EQ(membarriers_made(&w), round == 0);
    }
    MPI_Type_free(&type);
    close_window(&w, 3);
}

static void every_shape_makes_one(enum memory memory)
{
    static const int rows[] = {1, STRIPES, STRIPES, LONGS / 64}, lengths[] = {LONGS, 1, 1000, 1};
    for (int i = 0; i < 4; i++) {
        MPI_Datatype type;
        MPI_Type_vector(rows[i], lengths[i], (int)(LONGS / rows[i]), MPI_LONG, &type);
        one_accumulate_makes_one(memory, type, rows[i] * lengths[i], i == 2);
    }
}

/* Each round has enough words in a row to take a new stripe back to word mode. */
static void a_steady_mix_makes_none(long words, int first_rounds, int later_rounds)
{
    struct window w = open_window(ALLOCATED);
    long each = words / size;
    for (int round = 0; round < first_rounds + later_rounds; round++) {
        for (long i = 0; i < each; i++)
            MPI_Accumulate(ones, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, w.win);
        CHECK_EQ(membarriers_made(&w), 0);
        if (rank == size - 1)
            MPI_Accumulate(ones, 3 * LONGS_PER_STRIPE, MPI_LONG, 0, 0, 3 * LONGS_PER_STRIPE, MPI_LONG,
                           MPI_SUM, w.win);
        CHECK(membarriers_made(&w) <= (round < first_rounds));
    }
    close_window(&w, (first_rounds + later_rounds) * (each * size + 1));
}

int main(void)
{
    test_init();
    long commands = syscall(SYS_membarrier, (long)MEMBARRIER_CMD_QUERY, 0L, 0L, 0L, 0L, 0L);
    if (commands < 0 || !(commands & MEMBARRIER_CMD_GLOBAL_EXPEDITED))
        test_skip("the kernel has no expedited membarrier");
    for (long i = 0; i < LONGS; i++)
        ones[i] = 1;
    every_shape_makes_one(ALLOCATED);
    every_shape_makes_one(HEAP);
    a_steady_mix_makes_none(3000, 3, 2);
    if (size == 2 && strcmp(test_config(), "sm") == 0)
        a_steady_mix_makes_none(600000, 11, 2);
    return test_finish();
}
