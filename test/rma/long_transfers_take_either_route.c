// RUN: ranks=2
/* With the target waiting on a core of its own, long transfers on its heap try both the queue and
 * cross-memory attach. Either way the bytes are right and counted once, and a request completes once. */
#include "windows.h"

#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>

#define BYTES 100003
#define FEWEST_ROUNDS 40
#define MOST_ROUNDS 20000

static bool has_a_choice;

static bool both_have_carried(MPI_Win win)
{
    return carried(win, "shm") && carried(win, "cross_memory");
}

static void put_and_get_back(struct window *w)
{
    static char sent[BYTES], fetched[BYTES];
    if (rank == 0) {
        long round = 0;
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
        for (; round < FEWEST_ROUNDS || (has_a_choice && !both_have_carried(w->win)); round++) {
            CHECK(round < MOST_ROUNDS);
            for (long i = 0; i < BYTES; i++)
                sent[i] = (char)((i + round) * 2654435761U >> 13);
            MPI_Request request;
            MPI_Rput(sent, BYTES, MPI_BYTE, 1, at(w, 1, 1), BYTES, MPI_BYTE, w->win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Win_flush(1, w->win);
            MPI_Rget(fetched, BYTES, MPI_BYTE, 1, at(w, 1, 1), BYTES, MPI_BYTE, w->win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK(memcmp(fetched, sent, BYTES) == 0);
        }
        MPI_Win_unlock(1, w->win);
        if (has_a_choice)
            CHECK_EQ(carried(w->win, "shm") + carried(w->win, "cross_memory"), 2 * round * BYTES);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Once the origin has found the target away, it needs no helper thread for a few KiB, nor for a request. */
static void while_the_target_computes(struct window *w)
{
    enum { MIDDLING = 12000 };
    static char sent[MIDDLING], fetched[MIDDLING];
    while (rank == 1 && !own_long(w, 0))
        continue;
    if (rank == 1)
        return;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
    for (long round = 0, attached = 0; round < FEWEST_ROUNDS || (has_a_choice && attached < 2L * MIDDLING);
         round++) {
        CHECK(round < MOST_ROUNDS);
        long before = carried(w->win, "cross_memory");
        MPI_Request request;
        MPI_Put(memset(sent, (char)round, MIDDLING), MIDDLING, MPI_BYTE, 1, at(w, 1, 8), MIDDLING, MPI_BYTE,
                w->win);
        MPI_Win_flush(1, w->win);
        MPI_Rget(fetched, MIDDLING, MPI_BYTE, 1, at(w, 1, 8), MIDDLING, MPI_BYTE, w->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(memcmp(fetched, sent, MIDDLING) == 0);
        attached = carried(w->win, "cross_memory") - before;
    }
    fetch_and_add(w, 1, 0, 1);
    MPI_Win_unlock(1, w->win);
}

int main(void)
{
    test_init();
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    bool can_attach = process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) == 0; /* QEMU lacks the call */
    has_a_choice = strcmp(test_config(), "sm") == 0 && CPU_COUNT(&cores) > 1 && can_attach;
    on_memory(HEAP, BYTES + 1, put_and_get_back);
    on_memory(DYNAMIC_HEAP, BYTES + 1, put_and_get_back);
    on_memory(HEAP, BYTES + 1, while_the_target_computes);
    return test_finish();
}
