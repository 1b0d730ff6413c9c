// RUN: ranks=2 quiet
// RUN: ranks=2 args=lenient env=OMPI_MCA_osc_lenient=1
#include "windows.h"

static void requests_in_active_epochs(struct window *w)
{
    for (enum mode mode = FENCE; mode <= PSCW; mode++) {
        long sent = 10 * mode + rank + 1, before = -1;
        MPI_Request requests[2];
        int next = next_rank();
        epoch_begin(w->win, mode);
        MPI_Rput(&sent, 1, MPI_LONG, next, at(w, next, 0), 1, MPI_LONG, w->win, &requests[0]);
        MPI_Rget_accumulate(&(long){1}, 1, MPI_LONG, &before, 1, MPI_LONG, next, at(w, next, 8), 1, MPI_LONG,
                            MPI_SUM, w->win, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(before, mode);
        sent = -1;
        epoch_end(w->win, mode);
        CHECK_EQ(own_long(w, 0), 10 * mode + previous_rank() + 1);
    }
}

static void unchecked_locks_despite_no_locks(void)
{
    MPI_Info info = info_with("no_locks", "true");
    MPI_Win win;
    int *mine;
    MPI_Win_allocate(sizeof *mine, 1, info, MPI_COMM_WORLD, &mine, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Put(&rank, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*mine, previous_rank());
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static void the_whole_address_space(void)
{
    static int in_data;
    int on_stack = -1, *on_heap = malloc(sizeof *on_heap);
    MPI_Aint mine[3], theirs[3];
    MPI_Get_address(&in_data, &mine[0]);
    MPI_Get_address(&on_stack, &mine[1]);
    MPI_Get_address(on_heap, &mine[2]);
    MPI_Sendrecv(mine, 3, MPI_AINT, previous_rank(), 0, theirs, 3, MPI_AINT, next_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win win;
    MPI_Win_create(MPI_BOTTOM, INTPTR_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (enum mode mode = 0; mode < MODES; mode++) {
        int sent = 10 * (int)mode + rank, expected = 10 * (int)mode + previous_rank();
        epoch_begin(win, mode);
        MPI_Put(&sent, 1, MPI_INT, next_rank(), theirs[0], 1, MPI_INT, win);
        MPI_Put(&sent, 1, MPI_INT, next_rank(), theirs[1], 1, MPI_INT, win);
        MPI_Accumulate(&sent, 1, MPI_INT, next_rank(), theirs[2], 1, MPI_INT, MPI_REPLACE, win);
        epoch_end(win, mode);
        CHECK(in_data == expected && on_stack == expected && *on_heap == expected);
    }
    MPI_Win_free(&win);
    free(on_heap);
}

static void put_long(const struct window *w, long value)
{
    static long kept[4];
    kept[value] = value;
    MPI_Put(&kept[value], 1, MPI_LONG, next_rank(), at(w, next_rank(), 8 * value), 1, MPI_LONG, w->win);
}

/* The window is freed while it is locked. */
static void loose_habits(struct window *w)
{
    put_long(w, 1);
    MPI_Win_flush(next_rank(), w->win);
    MPI_Win_flush_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(own_long(w, 8), 1);
    MPI_Win_lock_all(0, w->win);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
    put_long(w, 2);
    MPI_Win_fence(0, w->win);
    CHECK_EQ(own_long(w, 16), 2);
    put_long(w, 3);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    if (argc > 1) {
        on_every_memory(64, loose_habits);
    } else {
        on_every_memory(64, requests_in_active_epochs);
        unchecked_locks_despite_no_locks();
        the_whole_address_space();
    }
    return test_finish();
}
