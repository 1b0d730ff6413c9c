// RUN: ranks=2
// RUN: ranks=2 args=no-attach quiet configs=sm,pt2pt,ucx-sm
// RUN: ranks=3 args=no-attach quiet configs=*two-hosts
// RUN: ranks=2 args=no-attach-later quiet configs=sm,pt2pt
/* Rank 1 makes no MPI call until rank 0 has finished a whole series of epochs on it. */
#include "no_attach.h"
#include "windows.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CELLS 300000

static _Atomic int refusals;

/* These stand in front of the C library's, to count what the kernel refuses. */
#define COUNTED(name)                                                                                        \
    ssize_t name(pid_t pid, const struct iovec *local, unsigned long locals, const struct iovec *remote,     \
                 unsigned long remotes, unsigned long flags)                                                 \
    {                                                                                                        \
        ssize_t bytes = syscall(SYS_##name, pid, local, locals, remote, remotes, flags);                     \
        refusals += bytes < 0 && errno == EPERM && pid != getpid();                                          \
        return bytes;                                                                                        \
    }
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
COUNTED(process_vm_readv)
COUNTED(process_vm_writev)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void work_on_rank_1(struct window *w)
{
    static long values[CELLS], fetched[CELLS];
    MPI_Datatype every_other;
    MPI_Type_vector(CELLS / 2, 1, 2, MPI_LONG, &every_other);
    MPI_Type_commit(&every_other);
    for (long i = 0; i < CELLS; i++)
        values[i] = i;
    for (long i = 0; i < 5; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        CHECK_EQ(fetch_and_add(w, 1, 8, 1), 2 * i);
        long expected = 2 * i + 1, next = expected + 1, found;
        MPI_Compare_and_swap(&next, &expected, &found, MPI_LONG, 1, at(w, 1, 8), w->win);
        MPI_Win_unlock(1, w->win);
        CHECK_EQ(found, expected);
    }
    MPI_Win_lock_all(0, w->win);
    MPI_Put(values, CELLS, MPI_LONG, 1, at(w, 1, 16), CELLS, MPI_LONG, w->win);
    MPI_Win_flush(1, w->win);
    MPI_Accumulate(values, CELLS / 2, MPI_LONG, 1, at(w, 1, 16), 1, every_other, MPI_SUM, w->win);
    MPI_Win_flush_all(w->win);
    MPI_Request request;
    MPI_Rget(fetched, CELLS, MPI_LONG, 1, at(w, 1, 16), CELLS, MPI_LONG, w->win, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    for (long i = 0; i < CELLS; i++)
        CHECK_EQ(fetched[i], i + (i % 2 ? 0 : i / 2));
    fetch_and_add(w, 1, 0, 1);
    MPI_Win_unlock_all(w->win);
    MPI_Type_free(&every_other);
}

static void while_the_target_computes(struct window *w)
{
    if (rank == 0)
        work_on_rank_1(w);
    while (rank == 1 && !own_long(w, 0))
        continue;
}

/* The lock passes to rank 0 when rank 1 lets go, though rank 1 makes no call after that. */
static void after_the_target_held_its_own_lock(struct window *w)
{
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        fetch_and_add(w, 1, 0, 1);
        MPI_Win_unlock(1, w->win);
    }
    if (rank != 1)
        return;
    usleep(4000);
    CHECK_EQ(own_long(w, 0), 0);
    MPI_Win_unlock(1, w->win);
    while (!own_long(w, 0))
        continue;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "no-attach") == 0)
        refuse_cross_memory_attach();
    test_init();
    on_every_memory(8, after_the_target_held_its_own_lock);
    if (argc > 1 && strcmp(argv[1], "no-attach-later") == 0)
        refuse_cross_memory_attach();
    on_every_memory(8 * CELLS + 16, while_the_target_computes);
    if (argc > 1 && rank == 0 && strcmp(test_config(), "sm") == 0)
        CHECK_EQ(refusals, 1);
    CHECK(refusals <= 1);
    return test_finish();
}
