// RUN: ranks=1,3
// RUN: ranks=2 configs=ucx-sm env=UCX_TLS=posix,self
/* What programs expect of a new allocated window: zeroes, and no page that they have not touched. */
#include "usage.h"
#include "windows.h"

#include <sys/sysinfo.h>

#define MIB (1L << 20)

enum kind { PRIVATE, CONTIGUOUS, NONCONTIGUOUS, KINDS };

static int allocate(enum kind kind, MPI_Aint bytes, int unit, char **base, MPI_Win *win)
{
    MPI_Info info = info_with("alloc_shared_noncontig", kind == NONCONTIGUOUS ? "true" : "false");
    int rc = (kind == PRIVATE ? MPI_Win_allocate : MPI_Win_allocate_shared)(bytes, unit, info, MPI_COMM_WORLD,
                                                                            base, win);
    MPI_Info_free(&info);
    return rc;
}

static void check_zeroes(const char *base, MPI_Aint bytes)
{
    if (base[0] || memcmp(base, base + 1, bytes - 1) != 0)
        FAIL("a new window of %td bytes holds more than zeroes", bytes);
}

/* Each block is there to be reused: filled, hardly touched, written by a peer, or from MPI_Alloc_mem. */
static void new_windows_hold_zeroes(enum kind kind)
{
    static const MPI_Aint sizes[] = {1, 100, 40000, 65536, 65537, 300000, 270000, 400000, 3 * MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (int round = 0; round < 3; round++) {
            MPI_Aint bytes = sizes[i];
            char *base;
            MPI_Win win;
            if (round == 0) {
                MPI_Alloc_mem(kind == CONTIGUOUS ? bytes * size : bytes, MPI_INFO_NULL, &base);
                MPI_Free_mem(memset(base, 5, bytes));
            }
            allocate(kind, bytes, 1, &base, &win);
            check_zeroes(base, bytes);
            MPI_Win_free(&win);
            allocate(kind, bytes, 1, &base, &win);
            memset(base, 7, round == 1 ? 1 : bytes);
            MPI_Win_fence(0, win);
            MPI_Put(&(char){9}, 1, MPI_CHAR, next_rank(), bytes - 1, 1, MPI_CHAR, win);
            MPI_Win_fence(0, win);
            MPI_Win_free(&win);
        }
}

static void drive_progress(double seconds)
{
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void only_touched_pages_are_there(enum kind kind)
{
    enum { STEP = 1 << 20 };
    MPI_Aint bytes = 64 * MIB;
    char *base;
    MPI_Win win;
    /* The second round meets the first one's block, which is full. */
    for (int round = 0; round < 2; round++) {
        allocate(kind, bytes, 1, &base, &win);
        CHECK_EQ(resident_bytes(base, bytes), 0);
        for (MPI_Aint at = 0; at < bytes; at += STEP)
            base[at] = 1;
        drive_progress(0.01);
        CHECK_EQ(resident_bytes(base, bytes), bytes / STEP * getpagesize());
        MPI_Barrier(MPI_COMM_WORLD);
        if (round == 0 && rank == 0)
            memset(base, 1, bytes);
        MPI_Win_free(&win);
    }
    /* Even a small block that is at hand may lie on another thread's NUMA node. */
    for (int round = 0; kind != PRIVATE && round < 2; round++) {
        allocate(kind, MIB, 1, &base, &win);
        CHECK_EQ(resident_bytes(base, MIB), 0);
        MPI_Barrier(MPI_COMM_WORLD);
        memset(base, 1, MIB);
        MPI_Win_free(&win);
    }
}

static bool kernel_makes_huge_pages(void)
{
    enum { COLLAPSE = 25 };
    int file = memfd_create("probe", 0);
    CHECK_EQ(ftruncate(file, 2 * MIB), 0);
    char *room = mmap(NULL, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *huge = mmap(room + -(uintptr_t)room % (2 * MIB), 2 * MIB, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_FIXED, file, 0);
    bool made = madvise(memset(huge, 1, 1), 2 * MIB, COLLAPSE) == 0;
    munmap(room, 4 * MIB);
    close(file);
    return made;
}

/* A huge page shows in that the one small page left untouched is there too. */
static void full_stretches_become_huge_pages(enum kind kind)
{
    char *base;
    MPI_Win win;
    allocate(kind, 40 * MIB, 1, &base, &win);
    char *full = base + -(uintptr_t)base % (2 * MIB) + 6 * MIB;
    memset(full + getpagesize(), 3, 2 * MIB - getpagesize());
    while (resident_bytes(base, 40 * MIB) < 2 * MIB)
        drive_progress(0.001);
    CHECK(resident_bytes(base, 40 * MIB) == 2 * MIB && full[0] == 0 && full[2 * MIB - 1] == 3);
    MPI_Win_free(&win);
}

static void parts_that_fit_only_alone_are_refused(enum kind kind)
{
    struct sysinfo machine;
    sysinfo(&machine);
    MPI_Aint everything = (MPI_Aint)((machine.totalram + machine.totalswap) * machine.mem_unit);
    char *base;
    MPI_Win win;
    CHECK_CLASS(allocate(kind, everything / size, 1, &base, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(allocate(kind, 64 * MIB, 1, &base, &win), MPI_SUCCESS);
    MPI_Win_free(&win);
}

static void no_memory_needs_no_unit(enum kind kind)
{
    char *base;
    MPI_Win win;
    CHECK_CLASS(allocate(kind, 8, 0, &base, &win), MPI_ERR_DISP);
    CHECK_CLASS(allocate(kind, 0, -1, &base, &win), MPI_ERR_DISP);
    CHECK_CLASS(allocate(kind, rank ? 0 : size, !rank, &base, &win), MPI_SUCCESS);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    MPI_Put(&(char){1}, 1, MPI_CHAR, 0, rank, 1, MPI_CHAR, win);
    if (size > 1)
        CHECK_CLASS(MPI_Put(&(char){1}, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, win), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, win);
    CHECK(rank || base[size - 1] == 1);
    MPI_Win_free(&win);
    CHECK_CLASS(MPI_Win_create(NULL, 0, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_SUCCESS);
    MPI_Win_free(&win);
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    bool one_node = on_one_node(), card_pins_pages = test_card_pins_pages();
    for (enum kind kind = 0; kind < (one_node ? KINDS : CONTIGUOUS); kind++) {
        new_windows_hold_zeroes(kind);
        no_memory_needs_no_unit(kind);
        if (one_node)
            parts_that_fit_only_alone_are_refused(kind);
        if (card_pins_pages || segment_gets_huge_pages_unasked())
            continue;
        only_touched_pages_are_there(kind);
        if (strcmp(test_config(), "sm") == 0 && kernel_makes_huge_pages())
            full_stretches_become_huge_pages(kind);
    }
    return test_finish();
}
