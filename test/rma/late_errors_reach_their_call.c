// RUN: ranks=3
/* Only the target knows what a far dynamic window holds, so its refusal may come after the call. */
#include "windows.h"

#define OUTSIDE 4096

static long value = 5, sink[3];

static void let_replies_arrive(void)
{
    for (double end = MPI_Wtime() + 0.003; MPI_Wtime() < end;)
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static int operate(const struct window *w, bool gets, int target, MPI_Aint offset)
{
    MPI_Aint place = at(w, target, offset);
    return gets ? MPI_Get(&sink[target], 1, MPI_LONG, target, place, 1, MPI_LONG, w->win)
                : MPI_Put(&value, 1, MPI_LONG, target, place, 1, MPI_LONG, w->win);
}

/* Exactly one of the two calls reports it. */
static void check_refused(int first, int second)
{
    CHECK(!first != !second);
    CHECK_CLASS(first ?: second, MPI_ERR_RMA_RANGE);
}

static void by_flush(const struct window *w, bool gets, bool early_replies)
{
    int first = operate(w, gets, 1, OUTSIDE), second = operate(w, gets, 2, OUTSIDE);
    if (early_replies)
        let_replies_arrive();
    check_refused(first, MPI_Win_flush(1, w->win));
    check_refused(second, MPI_Win_flush(2, w->win));
    CHECK_CLASS(MPI_Win_flush_all(w->win), MPI_SUCCESS);

    first = operate(w, gets, 1, OUTSIDE);
    if (early_replies)
        let_replies_arrive();
    CHECK_CLASS(operate(w, gets, 2, 0) ?: MPI_Win_flush(2, w->win), MPI_SUCCESS);
    check_refused(first, MPI_Win_flush_all(w->win));
}

static void by_request(const struct window *w)
{
    MPI_Request bad = MPI_REQUEST_NULL, good;
    int code = MPI_Rget(sink, 1, MPI_LONG, 1, at(w, 1, OUTSIDE), 1, MPI_LONG, w->win, &bad);
    MPI_Rget(sink + 1, 1, MPI_LONG, 1, at(w, 1, 0), 1, MPI_LONG, w->win, &good);
    CHECK_CLASS(MPI_Wait(&good, MPI_STATUS_IGNORE), MPI_SUCCESS);
    check_refused(code, code ? MPI_SUCCESS : MPI_Wait(&bad, MPI_STATUS_IGNORE));
    CHECK_CLASS(MPI_Win_flush(1, w->win), MPI_SUCCESS);
}

static void every_way(struct window *w)
{
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Win_lock_all(0, w->win);
        for (int way = 0; way < 4; way++)
            by_flush(w, way & 1, way & 2);
        by_request(w);
        MPI_Win_unlock_all(w->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (enum mode mode = 0; mode < MODES; mode++) {
        epoch_begin(w->win, mode);
        int code = operate(w, false, next_rank(), OUTSIDE);
        if (mode == PSCW) {
            check_refused(code, MPI_Win_complete(w->win));
            MPI_Win_wait(w->win);
        } else {
            check_refused(code, mode == FENCE      ? MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win)
                                : mode == LOCK_ALL ? MPI_Win_unlock_all(w->win)
                                                   : MPI_Win_unlock(next_rank(), w->win));
        }
    }
}

int main(void)
{
    test_init();
    on_memory(DYNAMIC_HEAP, 64, every_way);
    on_memory(DYNAMIC_ALLOC_MEM, 64, every_way);
    return test_finish();
}
