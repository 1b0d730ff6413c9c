/* On two hosts with a verbs device: RDMA carries puts and gets, even while the target's process is stopped.
 */
#include "rma/usage.h"
#include "rma/windows.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PART = 64 << 10 };

static bool is_over_libfabric(void)
{
    return getenv("FI_PROVIDER");
}

static void put_and_get_back(const struct window *w, int target, char value)
{
    static char sent[PART], fetched[PART];
    memset(sent, value, PART);
    MPI_Put(sent, PART, MPI_BYTE, target, at(w, target, 0), PART, MPI_BYTE, w->win);
    MPI_Win_flush(target, w->win);
    MPI_Get(fetched, PART, MPI_BYTE, target, at(w, target, 0), PART, MPI_BYTE, w->win);
    MPI_Win_flush(target, w->win);
    CHECK(memcmp(sent, fetched, PART) == 0);
}

static void rdma_carries_the_data(struct window *w)
{
    MPI_Win_lock_all(0, w->win);
    put_and_get_back(w, 1 - rank, (char)(rank + 1));
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(w->base[PART - 1], 2 - rank);
    CHECK_EQ(carried(w->win, is_over_libfabric() ? "ofi_rma" : "ucx_rma"), 2 * PART);
    CHECK_EQ(carried(w->win, "tcp"), 0);
}

static void signal_rank_1(const char *script, int pid)
{
    char command[200];
    snprintf(command, sizeof command, "$RSH west 'pid=%d; %s' | grep -q done", pid, script);
    CHECK_EQ(system(command), 0); // NOLINT(cert-env33-c)
}

static void a_stopped_target_is_served(struct window *w)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
        put_and_get_back(w, 1, 1);
        signal_rank_1("kill -STOP $pid; until grep -q stopped /proc/$pid/status; do :; done; echo done", pid);
        put_and_get_back(w, 1, 2);
        signal_rank_1("grep -q stopped /proc/$pid/status && kill -CONT $pid && echo done", pid);
        MPI_Win_unlock_all(w->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(w->base[0], 2 * rank);
}

static void a_long_message_is_read_from_a_stopped_sender(void)
{
    static char data[8 * PART];
    int pid = getpid();
    MPI_Request request = MPI_REQUEST_NULL;
    memset(data, rank, sizeof data);
    if (rank == 1)
        MPI_Isend(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 0) {
        signal_rank_1("kill -STOP $pid; until grep -q stopped /proc/$pid/status; do :; done; echo done", pid);
        MPI_Recv(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        signal_rank_1("grep -q stopped /proc/$pid/status && kill -CONT $pid && echo done", pid);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(data[0] == 1 && !memchr(data, 0, sizeof data));

    static const char constant[sizeof data] = {7};
    MPI_Sendrecv(constant, sizeof data, MPI_BYTE, 1 - rank, 0, data, sizeof data, MPI_BYTE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(memcmp(data, constant, sizeof data) == 0);
}

/* A registration must not outlive the pages that it was made for. */
static void a_reused_block_sends_its_new_bytes(struct window *w)
{
    for (int round = 1; round <= 6; round++) {
        char *block;
        /* The first size stays warm when it is freed, and the second loses its pages. */
        MPI_Alloc_mem((round <= 3 ? 6 : 260) << 20, MPI_INFO_NULL, &block);
        memset(block, round, PART);
        MPI_Win_fence(0, w->win);
        MPI_Put(block, PART, MPI_BYTE, 1 - rank, at(w, 1 - rank, 0), PART, MPI_BYTE, w->win);
        MPI_Win_fence(0, w->win);
        CHECK_EQ(w->base[PART - 1], round);
        MPI_Free_mem(block);
    }
}

static void windows_are_registered_when_made(struct window *w)
{
    (void)w;
    CHECK(status_value("VmPin:") >= 4 << 10);
}

static void the_card_does_atomics(void)
{
    MPI_Info info = info_with("acc_single_intrinsic", "true");
    MPI_Win win;
    long *counter, one = 1, before;
    MPI_Win_allocate(sizeof *counter, 1, info, MPI_COMM_WORLD, &counter, &win);
    *counter = 40;
    MPI_Win_fence(0, win);
    MPI_Fetch_and_op(&one, &before, MPI_LONG, 1 - rank, 0, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(before == 40 && *counter == 41 && carried(win, "ucx_atomics") == 8);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

int main(void)
{
    test_init();
    CHECK(size == 2 && !on_one_node());
    on_memory(HEAP, 4 << 20, windows_are_registered_when_made);
    on_every_memory(PART, rdma_carries_the_data);
    on_memory(ALLOCATED, PART, a_stopped_target_is_served);
    on_memory(DYNAMIC_HEAP, PART, a_stopped_target_is_served);
    on_memory(HEAP, PART, a_reused_block_sends_its_new_bytes);
    a_long_message_is_read_from_a_stopped_sender();
    if (!is_over_libfabric())
        the_card_does_atomics();
    return test_finish();
}
