// RUN: ranks=1,4
/* Under acc_single_intrinsic, osc/ucx uses the network's atomics; the others ignore the key. */
#include "windows.h"

#define ROUNDS 40

struct __attribute__((packed)) cells {
    long counter;
    double sum;
    int largest[2];
    short narrow;
    int misaligned;
};

static void contend(MPI_Win win, struct cells *own, MPI_Aint start)
{
    long one = 1, seen, total = 0;
    MPI_Win_lock_all(0, win);
    for (int round = 1; round <= ROUNDS; round++) {
        MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, start, MPI_SUM, win);
        MPI_Accumulate(&(double){0.5}, 1, MPI_DOUBLE, 0, start + 8, 1, MPI_DOUBLE, MPI_SUM, win);
        MPI_Accumulate((int[]){round, rank}, 2, MPI_INT, 0, start + 16, 2, MPI_INT, MPI_MAX, win);
        MPI_Accumulate(&(short){1}, 1, MPI_SHORT, 0, start + 24, 1, MPI_SHORT, MPI_SUM, win);
        MPI_Accumulate(&(int){2}, 1, MPI_INT, 0, start + 26, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(0, win);
        total += seen;
    }
    long count = (long)ROUNDS * size, replacement = -1;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(total, count * (count - 1) / 2);
    MPI_Compare_and_swap(&replacement, &count, &seen, MPI_LONG, 0, start, win);
    MPI_Win_unlock_all(win);
    int winners = seen == count;
    MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(winners, 1);
    MPI_Win_sync(win);
    if (rank == 0) {
        CHECK(own->counter == -1 && own->sum == 0.5 * (double)count && own->narrow == count);
        CHECK(own->largest[0] == ROUNDS && own->largest[1] == size - 1 && own->misaligned == 2 * count);
    }
    /* Only the emulated hosts have a device with atomics. */
    if (strcmp(test_config(), "ucx-two-hosts") == 0 && !getenv("TWO_HOSTS_ARE_GUESTS"))
        CHECK_STR(hint_of(win, "acc_single_intrinsic"), "false");
    else if (strncmp(test_config(), "ucx", 3) == 0)
        CHECK_EQ(strtol(hint_of(win, "oriel_bytes_ucx_atomics"), NULL, 10), 24 * ROUNDS + 8);
    MPI_Win_free(&win);
}

int main(void)
{
    test_init();
    MPI_Info info = info_with("acc_single_intrinsic", "true");
    MPI_Win win;
    struct cells *cells;
    MPI_Win_allocate(sizeof *cells, 1, info, MPI_COMM_WORLD, &cells, &win);
    memset(cells, 0, sizeof *cells);
    MPI_Barrier(MPI_COMM_WORLD);
    contend(win, cells, 0);

    cells = calloc(1, sizeof *cells);
    MPI_Aint address = (MPI_Aint)cells;
    MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, cells, sizeof *cells);
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    contend(win, cells, address);
    free(cells);
    MPI_Info_free(&info);
    return test_finish();
}
