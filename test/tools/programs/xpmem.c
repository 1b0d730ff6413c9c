/* Windows on private memory where there is XPMEM, or its stand-in. Each argument names a scenario. */
#include "xpmem.h"

#include <signal.h>
#include <sys/mman.h>

#define LONGS 8192

static bool is_stopped(int pid)
{
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strrchr(line, ')')[2] == 'T';
}

/* The target holds 7 times each index, and is left with what check_operations expects. */
static void operate(const struct window *w, int target)
{
    static long data[LONGS];
    MPI_Datatype every_other;
    MPI_Type_vector(LONGS / 2, 1, 2, MPI_LONG, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Aint start = at(w, target, 0);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    MPI_Get(data, LONGS, MPI_LONG, target, start, LONGS, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
    check_pattern(data, 0, sizeof data);
    MPI_Accumulate(data, LONGS, MPI_LONG, target, start, LONGS, MPI_LONG, MPI_SUM, w->win);
    MPI_Win_flush(target, w->win);
    MPI_Put(data, LONGS / 2, MPI_LONG, target, start, 1, every_other, w->win);
    MPI_Win_flush(target, w->win);
    CHECK_EQ(fetch_and_add(w, target, 8L * (LONGS - 1), 1), 14L * (LONGS - 1));
    long found;
    MPI_Compare_and_swap(&(long){-1}, &(long){0}, &found, MPI_LONG, target, start, w->win);
    MPI_Win_unlock(target, w->win);
    CHECK_EQ(found, 0);
    MPI_Type_free(&every_other);
}

static void check_operations(const long *words)
{
    CHECK_EQ(words[0], -1);
    for (long i = 1; i < LONGS; i++)
        CHECK_EQ(words[i], i % 2 ? 14 * i + (i == LONGS - 1) : 7 * i / 2);
}

static void reach_a_stopped_rank(long *words, bool is_dynamic)
{
    fill_pattern(words, 8L * LONGS);
    struct window w = window_at(words, 8L * LONGS, is_dynamic);
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 1)
        raise(SIGSTOP);
    if (rank == 0) {
        while (!is_stopped(pid))
            usleep(1000);
        operate(&w, 1);
        CHECK(is_stopped(pid));
        kill(pid, SIGCONT);
    }
    barrier_around(w.win, MPI_COMM_WORLD);
    if (rank == 1)
        check_operations(words);
    CHECK_EQ(carried_otherwise(w.win), 0);
    CHECK_EQ(moved_bytes(w.win), 0);
    CHECK_STR(hint_of(w.win, "oriel_unmoved_because"), IN_PLACE);
    if (rank == 0 && !is_dynamic) {
        MPI_Aint bytes;
        void *pointer;
        MPI_Win_shared_query(w.win, 1, &bytes, &(int){0}, &pointer);
        CHECK(!bytes && !pointer);
    }
    window_free(&w);
}

static void on_any_memory(void)
{
    static long zeroed[LONGS], initialized[LONGS] = {1};
    long on_the_stack[LONGS], *on_the_heap = malloc(8L * LONGS + 8);
    long *const places[] = {on_the_heap + 1, on_the_stack, zeroed, initialized};
    for (int i = 0; i < 8; i++)
        reach_a_stopped_rank(places[i / 2], i % 2);
    free(on_the_heap);
}

static void get_by_rdma(const struct window *w, int target, long *data)
{
    long before = carried(w->win, "ucx_rma");
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win);
    MPI_Get(data, LONGS, MPI_LONG, target, at(w, target, 0), LONGS, MPI_LONG, w->win);
    MPI_Win_unlock(target, w->win);
    CHECK_EQ(carried(w->win, "ucx_rma") - before, 8L * LONGS);
}

/* Rank 0 stores to pages of rank 1 that a card has pinned for rank 3, which is on another host. */
static void beside_a_card(void)
{
    static long words[LONGS], data[LONGS];
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        fill_pattern(words, sizeof words);
        struct window w = window_at(words, sizeof words, is_dynamic);
        if (rank == 3) {
            get_by_rdma(&w, 1, data);
            check_pattern(data, 0, sizeof data);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            operate(&w, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 3) {
            get_by_rdma(&w, 1, data);
            check_operations(data);
        }
        CHECK_EQ(carried_otherwise(w.win), 0);
        window_free(&w);
    }
}

/* All add to the same elements of rank 0, singly and in runs. Prints who needed another route. */
static void contend(void)
{
    enum { ROUNDS = 3000, RUN = 24 };
    long *sums = calloc(RUN, sizeof *sums), ones[RUN];
    for (int i = 0; i < RUN; i++)
        ones[i] = 1;
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        struct window w = window_at(sums, sizeof ones, is_dynamic);
        MPI_Win_lock_all(0, w.win);
        MPI_Barrier(MPI_COMM_WORLD);
        for (long round = 0, latest = -1; round < ROUNDS; round++) {
            if (round % 1000 < 100)
                MPI_Accumulate(ones, RUN, MPI_LONG, 0, at(&w, 0, 0), RUN, MPI_LONG, MPI_SUM, w.win);
            long before = fetch_and_add(&w, 0, 0, 1);
            CHECK(before > latest);
            latest = before;
        }
        MPI_Win_unlock_all(w.win);
        if (carried_otherwise(w.win))
            printf("%d\n", rank);
        window_free(&w);
    }
    for (int i = 0; rank == 0 && i < RUN; i++)
        CHECK_EQ(sums[i], 2L * size * (ROUNDS / 10 + (i ? 0 : ROUNDS)));
    free(sums);
}

static void last_rank_changes_its_user(void)
{
    if (rank == size - 1)
        become_ordinary_user();
}

static void refuse(long *words, MPI_Aint bytes, const char *reason)
{
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        struct window w = window_at(words, bytes, is_dynamic);
        long word = 0;
        epoch_begin(w.win, SHARED_LOCK);
        MPI_Get(&word, 1, MPI_LONG, next_rank(), at(&w, next_rank(), 8), 1, MPI_LONG, w.win);
        epoch_end(w.win, SHARED_LOCK);
        CHECK_EQ(word, 7);
        CHECK_EQ(carried_otherwise(w.win), 8);
        CHECK_STR(hint_of(w.win, "oriel_unmoved_because"), reason);
        window_free(&w);
    }
}

/* In each case only the last page is at fault. */
static void unsafe_memory(void)
{
    long page = getpagesize(), *words = aligned_alloc(page, 2 * page);
    char *last = (char *)words + page;
    fill_pattern(words, page);
    CHECK(mprotect(last, page, PROT_READ) == 0);
    refuse(words, page + 1, "it is read-only");
    CHECK(munmap(last, page) == 0);
    refuse(words, page + 1, "it is not all mapped");
    CHECK(mmap(last, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == last);
    refuse(words, page + 1, "it is a shared mapping");
}

/* Only rank 0 reaches anybody, and only rank 1, through many windows and regions on 20 different pages. */
static void many_windows(void)
{
    enum { PLACES = 20 };
    long page = getpagesize();
    char *pages = aligned_alloc(page, PLACES * page);
    for (int i = 0; i < 3 * PLACES; i++) {
        char *base = pages + i % PLACES * page;
        struct window w = window_at(base, 100, i % 2);
        MPI_Win_fence(0, w.win);
        if (rank == 0)
            MPI_Put(&i, 1, MPI_INT, 1, at(&w, 1, 0), 1, MPI_INT, w.win);
        MPI_Win_fence(0, w.win);
        CHECK(rank != 1 || *(int *)base == i);
        CHECK_EQ(carried_otherwise(w.win), 0);
        window_free(&w);
    }
    free(pages);
}

/* Where faults map pages ahead, each range takes an attachment of over 1 GiB, and a rank makes 8 TiB of them.
 */
static void too_many_regions(void)
{
    enum { PAGES = 182 }; /* they hold over 16,384 ranges */
    long page = getpagesize(), count = 0, *words = aligned_alloc(page, PAGES * page);
    struct window w = window_at(words, 0, true);
    MPI_Win_detach(w.win, words);
    MPI_Win_lock_all(0, w.win);
    for (long first = 0; first < PAGES; first++) {
        words[first * page / 8] = 0;
        for (long pages = 1; first + pages <= PAGES; pages++, count++) {
            MPI_Win_attach(w.win, words + first * page / 8, pages * page);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0)
                CHECK_EQ(fetch_and_add(&w, 1, first * page, 1), pages - 1);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Win_detach(w.win, words + first * page / 8);
        }
    }
    MPI_Win_unlock_all(w.win);
    long by_xpmem = count - carried_otherwise(w.win) / 8;
    CHECK(rank || (by_xpmem > 8000 && by_xpmem < 8192));
    window_free(&w);
    free(words);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"any_memory", on_any_memory},
                                                {"beside_a_card", beside_a_card},
                                                {"contend", contend},
                                                {"other_user", last_rank_changes_its_user},
                                                {"unsafe_memory", unsafe_memory},
                                                {"many_windows", many_windows},
                                                {"too_many_regions", too_many_regions},
                                                {0}};
    return run_scenarios(scenarios, argc, argv);
}
