// RUN: ranks=2 configs=sm
// RUN: ranks=2 configs=sm args=by-parameter env=OMPI_MCA_osc_sm_share_pages=1
#include "usage.h"
#include "windows.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static MPI_Info info = MPI_INFO_NULL;
static long page;

static MPI_Win share(void *base, MPI_Aint bytes, bool movable)
{
    MPI_Win win;
    MPI_Win_create(base, bytes, 1, info, MPI_COMM_WORLD, &win);
    CHECK_STR(hint_of(win, "oriel_share_pages"), movable ? "true" : "false");
    return win;
}

static void put_and_check(MPI_Win win, const char *base, MPI_Aint offset, char value)
{
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_CHAR, 1 - rank, offset, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(base[offset], value);
}

static char *map(long bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void contents_survive_and_untouched_pages_stay_so(void)
{
    long bytes = 128L << 20, before = status_value("VmRSS:");
    char *memory = map(bytes), *theirs;
    memory[0] = 1;
    memory[bytes - 1] = 2;
    MPI_Win win = share(memory, bytes, true);
    MPI_Aint their_bytes;
    int unit;
    MPI_Win_shared_query(win, 1 - rank, &their_bytes, &unit, &theirs);
    CHECK(their_bytes == bytes && theirs[0] == 1 && theirs[bytes - 1] == 2);
    theirs[bytes / 2] = 3;
    CHECK(status_value("VmRSS:") - before < 16 << 10);
    MPI_Win_free(&win);
    CHECK(status_value("VmRSS:") - before < 16 << 10);
    CHECK(memory[0] == 1 && memory[1] == 0 && memory[bytes / 2] == 3 && memory[bytes - 1] == 2);
    /* Only private anonymous memory reads as zero after this. */
    madvise(memory, page, MADV_DONTNEED);
    CHECK_EQ(memory[0], 0);
    munmap(memory, bytes);
}

static void what_replaced_the_memory_is_left_alone(void)
{
    char *memory = map(8 * page);
    memset(memory, 1, 8 * page);
    MPI_Win win = share(memory, 8 * page, true);
    CHECK(mmap(memory + 2 * page, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) != MAP_FAILED);
    memset(memory + 2 * page, 2, 3 * page);
    MPI_Win_free(&win);
    for (long i = 0; i < 8 * page; i++)
        CHECK_EQ(memory[i], i / page >= 2 && i / page < 5 ? 2 : 1);
    munmap(memory, 8 * page);
}

static void windows_overlap(void)
{
    char *memory = map(12 * page);
    memset(memory, 9, 12 * page);
    MPI_Win middle = share(memory + 4 * page, 4 * page, true), wide = share(memory + 5, 11 * page, true);
    put_and_check(middle, memory + 4 * page, page, 1);
    put_and_check(wide, memory + 5, 0, 2); /* in the ragged end */
    MPI_Win_free(&middle);
    put_and_check(wide, memory + 5, 6 * page, 3);
    MPI_Win_free(&wide);
    for (long i = 0; i < 12 * page; i++)
        CHECK_EQ(memory[i], i == 5 * page ? 1 : i == 5 ? 2 : i == 6 * page + 5 ? 3 : 9);
    munmap(memory, 12 * page);
}

static void a_child_has_its_own_copy(void)
{
    char *memory = malloc(8 * page), go = 0;
    memset(memory, 4, 8 * page);
    MPI_Win win = share(memory, 8 * page, true);
    int pipe_ends[2], status;
    CHECK_EQ(pipe(pipe_ends), 0);
    pid_t child = fork();
    if (child == 0) {
        bool as_at_fork = read(pipe_ends[0], &go, 1) == 1 && memory[3 * page] == 4;
        memset(memory, 5, 8 * page);
        _exit(!as_at_fork);
    }
    put_and_check(win, memory, 3 * page, 6);
    CHECK_EQ(write(pipe_ends[1], &go, 1), 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(memory[3 * page] == 6 && memory[4 * page] == 4);
    put_and_check(win, memory, 4 * page, 7);
    MPI_Win_free(&win);
    free(memory);
}

static void what_cannot_move_takes_the_ordinary_path(void)
{
    char stack[200000];
    MPI_Win win = share(stack, sizeof stack, false);
    put_and_check(win, stack, 100000, 1);
    MPI_Win_free(&win);

    FILE *file = tmpfile();
    CHECK_EQ(ftruncate(fileno(file), 4 * page), 0);
    char *mapped = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    win = share(mapped, 4 * page, false);
    put_and_check(win, mapped, 0, 2);
    CHECK_EQ(getc(file), 2);
    MPI_Win_free(&win);
    fclose(file);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    page = getpagesize();
    if (argc == 1)
        info = info_with("oriel_share_pages", "true");
    contents_survive_and_untouched_pages_stay_so();
    what_replaced_the_memory_is_left_alone();
    windows_overlap();
    a_child_has_its_own_copy();
    what_cannot_move_takes_the_ordinary_path();
    return test_finish();
}
