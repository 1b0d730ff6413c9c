/* Under a `ulimit -l` of 300 MiB, a small window is registered, and a larger one than that works without. */
#include "rma/windows.h"

enum { SMALL = 1 << 20, LARGE = 320 << 20, PART = 256 << 10 };

static void put_and_get_back(struct window *w)
{
    static char sent[PART], fetched[PART];
    int peer = 1 - rank;
    memset(sent, 1 + rank, PART);
    MPI_Win_lock_all(0, w->win);
    MPI_Put(sent, PART, MPI_BYTE, peer, at(w, peer, 0), PART, MPI_BYTE, w->win);
    MPI_Win_flush(peer, w->win);
    MPI_Get(fetched, PART, MPI_BYTE, peer, at(w, peer, 0), PART, MPI_BYTE, w->win);
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(memcmp(sent, fetched, PART) == 0 && w->base[PART - 1] == 1 + peer);
}

static void small_window(struct window *w)
{
    put_and_get_back(w);
    CHECK_EQ(carried(w->win, "ucx_rma"), 2 * PART);
}

static void large_window(struct window *w)
{
    put_and_get_back(w);
    CHECK_EQ(carried(w->win, "ucx_rma"), 0);
}

/* Together these buffers exceed the limit, so UCX must not pin them. */
static void many_origin_buffers(struct window *w)
{
    char *buffer = malloc(LARGE);
    w->base[SMALL - 1] = 9;
    MPI_Win_fence(0, w->win);
    for (size_t start = 0; rank == 0 && start < LARGE; start += SMALL)
        MPI_Get(buffer + start, SMALL, MPI_BYTE, 1, 0, SMALL, MPI_BYTE, w->win);
    MPI_Win_fence(0, w->win);
    CHECK(rank != 0 || buffer[LARGE - 1] == 9);
    free(buffer);
}

int main(void)
{
    test_init();
    on_memory(HEAP, SMALL, small_window);
    on_memory(HEAP, SMALL, many_origin_buffers);
    on_memory(HEAP, LARGE, large_window);
    return test_finish();
}
