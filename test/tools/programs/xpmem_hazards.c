/* What replaces an owner's pages while its peer uses them. Only the real XPMEM module can show these; each
 * argument names one. Rank 1 is the owner. */
#include "xpmem.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SECONDS 4

/* The two ranks race more closely through these than they could by messages. */
static struct {
    _Atomic long step, answer, is_over;
} * signals;

static MPI_Win open_signals(void)
{
    MPI_Win win;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *signals, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &signals, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &signals);
    return win;
}

static bool await_step(long step)
{
    while (signals->step < step)
        if (signals->is_over)
            return false;
    return true;
}

static void await_answer(long step)
{
    while (signals->answer < step)
        continue;
}

static void dawdle(unsigned most)
{
    static unsigned seed;
    seed += rank;
    for (volatile unsigned left = rand_r(&seed) % most; left; left--)
        continue;
}

static void *fresh_pages(void *address, size_t bytes)
{
    void *pages = mmap(address, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static void fork_and_wait(void (*meanwhile)(void *), void *subject)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    if (meanwhile)
        meanwhile(subject);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void store_beside_the_peer(void *words)
{
    signals->step++;
    dawdle(5000);
    ((volatile long *)words)[1]++;
    await_answer(signals->step);
    CHECK_EQ(*(volatile long *)words, signals->step);
}

/* After each fork, the owner's copy on write races with the peer's fault on the window's only page. An
 * attachment of just that page loses the race once in thousands of forks. */
static void forks(void)
{
    MPI_Win signalling = open_signals();
    long *words = fresh_pages(NULL, 16), rounds = 0;
    struct window w = window_at(words, 16, false);
    MPI_Win_lock_all(0, w.win);
    for (double end = MPI_Wtime() + 10 * SECONDS; rank == 1 && MPI_Wtime() < end; rounds++)
        fork_and_wait(store_beside_the_peer, words);
    signals->is_over |= rank == 1;
    for (; rank == 0 && await_step(rounds + 1); signals->answer = ++rounds) {
        dawdle(5000);
        CHECK_EQ(fetch_and_add(&w, 1, 0, 1), rounds);
        if (rounds % 64 == 0)
            fork_and_wait(NULL, NULL);
    }
    MPI_Win_unlock_all(w.win);
    CHECK(rank == 0 || (words[0] == rounds && words[1] == rounds));
    CHECK_EQ(carried_otherwise(w.win), 0);
    window_free(&w);
    MPI_Win_free(&signalling);
}

/* The owner discards a page while the peer first touches the next one, and the peer then puts to the first.
 */
static void discard_beside(bool is_in_the_window)
{
    MPI_Win signalling = open_signals();
    long page = getpagesize(), *words = fresh_pages(NULL, 2 * page), step = 0;
    MPI_Aint skipped = is_in_the_window ? 0 : page;
    struct window next = window_at((char *)words + skipped, 2 * page - skipped, false);
    struct window first = is_in_the_window ? next : window_at(words, page, true);
    for (double end = MPI_Wtime() + SECONDS; rank == 1 && MPI_Wtime() < end;) {
        if (!is_in_the_window)
            MPI_Win_detach(first.win, words);
        madvise(words, 2 * page, MADV_DONTNEED);
        signals->step = ++step;
        dawdle(20000);
        madvise(words, page, MADV_DONTNEED);
        await_answer(step);
        if (!is_in_the_window)
            MPI_Win_attach(first.win, words, page);
        signals->step = ++step;
        await_answer(step);
        CHECK_EQ(*(volatile long *)words, step);
    }
    signals->is_over |= rank == 1;
    while (rank == 0 && await_step(++step)) {
        const struct window *w = step % 2 ? &next : &first;
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
        MPI_Put(&step, 1, MPI_LONG, 1, at(w, 1, step % 2 ? page - skipped : 0), 1, MPI_LONG, w->win);
        MPI_Win_unlock(1, w->win);
        signals->answer = step;
    }
    if (!is_in_the_window)
        window_free(&first);
    if (rank == 0)
        puts(carried_otherwise(next.win) ? "otherwise" : "by XPMEM");
    window_free(&next);
    MPI_Win_free(&signalling);
}

static void discards_in_a_window(void)
{
    discard_beside(true);
}

static void discards_beside_a_window(void)
{
    discard_beside(false);
}

static void exchange(long *words, long bytes, long round)
{
    long count = bytes / 8, *data = malloc(bytes);
    for (long i = 0; i < count; i++)
        words[i] = data[i] = round + i;
    struct window w = window_at(words, bytes, round % 2);
    epoch_begin(w.win, SHARED_LOCK);
    MPI_Accumulate(data, (int)count, MPI_LONG, next_rank(), at(&w, next_rank(), 0), (int)count, MPI_LONG,
                   MPI_SUM, w.win);
    epoch_end(w.win, SHARED_LOCK);
    for (long i = 0; i < count; i++)
        CHECK_EQ(words[i], 2 * (round + i));
    CHECK_EQ(carried_otherwise(w.win), 0);
    window_free(&w);
    free(data);
}

/* Attachments outlive windows, so they meet new pages at old addresses. */
static void new_pages_at_old_addresses(void)
{
    enum { BYTES = 64 << 10 };
    char *place = fresh_pages(NULL, 4L * BYTES);
    long *block = NULL;
    mallopt(M_MMAP_THRESHOLD, 2 * BYTES);
    for (long round = 0; round < 60; round++) {
        if (round % 3 == 0)
            munmap(place + BYTES, BYTES);
        if (round % 3 == 1)
            CHECK(mremap(fresh_pages(NULL, BYTES), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
                         place + BYTES) == place + BYTES);
        else
            fresh_pages(place + BYTES, BYTES);
        exchange((long *)place, 4L * BYTES, round);
        long bytes = (round * 7 % 5 + 1) * BYTES, *resized = realloc(block, bytes);
        CHECK(resized);
        exchange(block = resized, bytes, round);
        long *top = malloc(BYTES);
        exchange(top, BYTES, round);
        free(top);
        malloc_trim(0);
    }
    free(block);
}

static long *lent;

static void *lend_stack(void *barrier)
{
    long words[1024];
    lent = words;
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return lent = NULL;
}

static void a_threads_stack(void)
{
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, lend_stack, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    exchange(lent, 8192, 0);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

static void compact_memory(void)
{
    FILE *trigger = fopen("/proc/sys/vm/compact_memory", "w");
    CHECK(trigger && fputs("1\n", trigger) >= 0 && fclose(trigger) == 0);
}

/* The kernel's threads merge and collapse pages meanwhile. Both ranks add to each page in turn, so that the
 * pages are often alike. */
static void pages_under_the_kernels_hands(void)
{
    enum { BYTES = 8 << 20 };
    long page = getpagesize(), rounds = 0, *words = fresh_pages(NULL, BYTES);
    madvise(words, BYTES, MADV_NOHUGEPAGE);
    memset(words, 0, BYTES);
    madvise(words, BYTES, MADV_HUGEPAGE);
    madvise(words, BYTES, MADV_MERGEABLE);
    struct window w = window_at(words, BYTES, false);
    MPI_Win_lock_all(0, w.win);
    double end = MPI_Wtime() + 2 * SECONDS;
    for (int goes_on = 1; goes_on; rounds++) {
        for (long offset = 0; offset < BYTES; offset += page)
            fetch_and_add(&w, 1, offset, 1);
        /* It takes the pages from the peer, which leaves the kernel free to replace them. */
        if (rank == 1 && rounds % 4 == 0)
            fork_and_wait(NULL, NULL);
        if (rank == 1 && rounds % 8 == 0)
            compact_memory();
        usleep(rounds % 8 == 4 ? 200000 : 0);
        goes_on = MPI_Wtime() < end;
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(w.win);
    barrier_around(w.win, MPI_COMM_WORLD);
    for (long offset = 0; rank == 1 && offset < BYTES; offset += page)
        CHECK_EQ(words[offset / 8], size * rounds);
    CHECK_EQ(carried_otherwise(w.win), 0);
    window_free(&w);
}

static void the_owner_dies(void)
{
    static long word;
    struct window w = window_at(&word, sizeof word, false);
    MPI_Win_lock_all(0, w.win);
    while (fetch_and_add(&w, 1, 0, rank == 0) < 1000 || rank == 0)
        continue;
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"forks", forks},
                                                {"discards_in", discards_in_a_window},
                                                {"discards_beside", discards_beside_a_window},
                                                {"new_pages", new_pages_at_old_addresses},
                                                {"thread", a_threads_stack},
                                                {"kernel", pages_under_the_kernels_hands},
                                                {"death", the_owner_dies},
                                                {0}};
    return run_scenarios(scenarios, argc, argv);
}
