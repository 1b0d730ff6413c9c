// RUN: ranks=2
// RUN: ranks=2 args=target-may-not-attach configs=sm
/* Long transfers to a target that only waits. They are shared between the two cores, sent in bursts or
 * written past the cache, and each way of cutting them up must keep every byte in its place. */
#include "no_attach.h"
#include "windows.h"

#define LARGEST ((9 << 20) + 4099)
#define GUARD 0x5a

static unsigned char source[LARGEST + 64], fetched[LARGEST + 2];

/* Moves `bytes` in calls of `piece` bytes. */
static void put_add_and_get(struct window *w, int offset, int bytes, int piece)
{
    unsigned char *window = (unsigned char *)w->base;
    const unsigned char *from = source + offset * 7 % 64;
    window[offset - 1] = window[offset + bytes] = fetched[0] = fetched[bytes + 1] = GUARD;
    MPI_Win_fence(0, w->win);
    for (int done = 0; rank == 0 && done < bytes; done += piece) {
        int count = bytes - done < piece ? bytes - done : piece;
        MPI_Put(from + done, count, MPI_BYTE, 1, at(w, 1, offset + done), count, MPI_BYTE, w->win);
    }
    MPI_Win_fence(0, w->win);
    CHECK(rank == 0 || memcmp(window + offset, from, bytes) == 0);
    MPI_Win_fence(0, w->win);
    if (rank == 0)
        MPI_Accumulate(source, bytes, MPI_BYTE, 1, at(w, 1, offset), bytes, MPI_BYTE, MPI_BXOR, w->win);
    MPI_Win_fence(0, w->win);
    for (int done = 0; rank == 0 && done < bytes; done += piece) {
        int count = bytes - done < piece ? bytes - done : piece;
        MPI_Get(fetched + 1 + done, count, MPI_BYTE, 1, at(w, 1, offset + done), count, MPI_BYTE, w->win);
    }
    MPI_Win_fence(0, w->win);
    for (int i = 0; rank == 0 && i < bytes; i++)
        CHECK_EQ(fetched[1 + i], from[i] ^ source[i]);
    CHECK(window[offset - 1] == GUARD && window[offset + bytes] == GUARD);
    CHECK(fetched[0] == GUARD && fetched[bytes + 1] == GUARD);
}

/* Once a put is complete locally, its buffer is the program's again. */
static void reuse_the_buffer(struct window *w, const unsigned char *data)
{
    enum { BYTES = 8 << 20 };
    epoch_begin(w->win, EXCLUSIVE);
    if (rank == 0) {
        memcpy(fetched, data, BYTES);
        MPI_Put(fetched, BYTES, MPI_BYTE, 1, at(w, 1, 0), BYTES, MPI_BYTE, w->win);
        MPI_Win_flush_local(1, w->win);
        memset(fetched, 0, BYTES);
    }
    epoch_end(w->win, EXCLUSIVE);
    CHECK(rank == 0 || memcmp(w->base, data, BYTES) == 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    if (argc > 1 && rank == 1)
        refuse_cross_memory_attach();
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (unsigned char)(i * 2654435761U >> 13);
    const enum memory memories[] = {ALLOCATED, HEAP, DYNAMIC_HEAP};
    for (int m = 0; m < 3; m++) {
        struct window w = window_on(memories[m], LARGEST + 128);
        /* Repeated, since these sizes try one route and then the other. */
        for (int offset = 1; offset < 12; offset++)
            put_add_and_get(&w, offset, 32771 * offset, 32771 * offset);
        put_add_and_get(&w, 64, 1 << 20, 1 << 20);
        put_add_and_get(&w, 37, LARGEST, LARGEST);
        put_add_and_get(&w, 38, LARGEST, 70001);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
        for (int round = 0; round < 4; round++)
            reuse_the_buffer(&w, source + round);
        window_free(&w);
    }
    return test_finish();
}
