// RUN: ranks=2
/* Rank 1 only polls window A, while rank 0 needs a message received and window B served first. */
#include "windows.h"

enum poll { BY_SYNC, BY_FLUSH, BY_FETCH, BY_LOCKING, POLLS };

static void poll_once(struct window *a, enum poll how)
{
    if (how == BY_SYNC) {
        MPI_Win_sync(a->win);
    } else if (how == BY_FLUSH) {
        MPI_Win_flush_local_all(a->win);
    } else if (how == BY_FETCH) {
        fetch_and_add(a, 1, 0, 0);
    } else {
        MPI_Win_unlock(1, a->win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, a->win);
    }
}

static void poll_in_every_way(struct window *a)
{
    static char message[100000];
    struct window b = window_on(HEAP, 8);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, a->win);
    for (enum poll how = 0; how < POLLS; how++) {
        if (rank == 0) {
            MPI_Ssend(message, sizeof message, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, b.win);
            CHECK_EQ(fetch_and_add(&b, 1, 0, 1), how);
            MPI_Win_unlock(1, b.win);
            fetch_and_add(a, 1, 0, 1);
            continue;
        }
        MPI_Request request;
        MPI_Irecv(message, sizeof message, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        while (own_long(a, 0) <= how)
            poll_once(a, how);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Win_unlock(1, a->win);
    window_free(&b);
}

int main(void)
{
    test_init();
    on_every_memory(8, poll_in_every_way);
    return test_finish();
}
