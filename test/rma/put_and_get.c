// RUN: ranks=1,2,3
#include "windows.h"

#define LARGEST 700001

static char pattern(int owner, size_t index, int round)
{
    return (char)(index * 131 + (index >> 9) + (size_t)owner * 17 + round + 1);
}

static void every_size_and_mode(struct window *w)
{
    static const int sizes[] = {1, 4, 8, 13, 232, 2049, 9000, 32768, 40001, LARGEST};
    static char sent[LARGEST], fetched[LARGEST + 1];
    int round = 0;
    for (enum mode mode = 0; mode < MODES; mode++)
        for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++, round++) {
            int bytes = sizes[s], offset = 1 + round % 9;
            if (bytes == LARGEST && mode > EXCLUSIVE)
                continue;
            for (int i = 0; i < bytes; i++)
                sent[i] = pattern(rank, i, round);
            w->base[offset - 1] = w->base[offset + bytes] = fetched[bytes] = 'g';
            epoch_begin(w->win, mode);
            MPI_Put(sent, bytes, MPI_BYTE, next_rank(), at(w, next_rank(), offset), bytes, MPI_BYTE, w->win);
            epoch_end(w->win, mode);
            for (int i = 0; i < bytes; i++)
                CHECK_EQ(w->base[offset + i], pattern(previous_rank(), i, round));
            epoch_begin(w->win, mode);
            MPI_Get_c(fetched, bytes, MPI_BYTE, next_rank(), at(w, next_rank(), offset), bytes, MPI_BYTE,
                      w->win);
            epoch_end(w->win, mode);
            CHECK(memcmp(fetched, sent, bytes) == 0);
            CHECK(w->base[offset - 1] == 'g' && w->base[offset + bytes] == 'g' && fetched[bytes] == 'g');
            MPI_Barrier(MPI_COMM_WORLD);
        }
}

static void requests_complete_without_a_flush(struct window *w)
{
    int target = next_rank();
    long value = 40 + rank, two = 2, fetched = -1;
    MPI_Request request;
    epoch_begin(w->win, EXCLUSIVE);
    MPI_Rput(&value, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG, w->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    value = -1;
    MPI_Win_flush(target, w->win);
    MPI_Rget(&fetched, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG, w->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(fetched, 40 + rank);
    MPI_Raccumulate_c(&two, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG, MPI_SUM, w->win, &request);
    MPI_Request_free(&request);
    MPI_Rget_accumulate(&two, 1, MPI_LONG, &fetched, 1, MPI_LONG, target, at(w, target, 8), 1, MPI_LONG,
                        MPI_PROD, w->win, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK_EQ(fetched, 42 + rank);
    epoch_end(w->win, EXCLUSIVE);
    CHECK_EQ(own_long(w, 8), 2 * (42 + previous_rank()));
}

static void many_small_operations_in_one_epoch(struct window *w)
{
    enum { COUNT = 5000 };
    static long values[COUNT], fetched[COUNT];
    int target = next_rank();
    epoch_begin(w->win, LOCK_ALL);
    for (long i = 0; i < COUNT; i++) {
        values[i] = i * size + rank;
        MPI_Put(&values[i], 1, MPI_LONG, target, at(w, target, 8 * i), 1, MPI_LONG, w->win);
    }
    MPI_Win_flush_all(w->win);
    for (long i = 0; i < COUNT; i++)
        MPI_Get(&fetched[i], 1, MPI_LONG, target, at(w, target, 8 * i), 1, MPI_LONG, w->win);
    MPI_Win_flush_local_all(w->win);
    CHECK(memcmp(values, fetched, sizeof values) == 0);
    epoch_end(w->win, LOCK_ALL);
}

static void nothing_and_nobody(struct window *w)
{
    long value = 7, untouched = 9;
    MPI_Request request;
    for (enum mode mode = 0; mode < MODES; mode++) {
        epoch_begin(w->win, mode);
        MPI_Put(NULL, 0, MPI_LONG, next_rank(), at(w, next_rank(), 0), 0, MPI_LONG, w->win);
        MPI_Accumulate(&value, 0, MPI_LONG, next_rank(), at(w, next_rank(), 8), 0, MPI_LONG, MPI_SUM, w->win);
        MPI_Put(&value, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w->win);
        MPI_Get(&untouched, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w->win);
        MPI_Compare_and_swap(&value, &value, &untouched, MPI_LONG, MPI_PROC_NULL, 0, w->win);
        if (mode >= EXCLUSIVE) {
            MPI_Rget(&untouched, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w->win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        epoch_end(w->win, mode);
        CHECK(own_long(w, 0) == 0 && own_long(w, 8) == 0 && untouched == 9);
    }
}

int main(void)
{
    test_init();
    on_every_memory(LARGEST + 16, every_size_and_mode);
    on_every_memory(16, requests_complete_without_a_flush);
    on_every_memory(40000, many_small_operations_in_one_epoch);
    on_every_memory(16, nothing_and_nobody);
    return test_finish();
}
