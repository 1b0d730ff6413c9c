// RUN: ranks=2,4,16
#include "windows.h"

#define CELLS 12000 /* two lock blocks, and both ragged ends of shared pages */

static int rounds;

static void a_counter_gives_each_number_once(struct window *w)
{
    long sum = 0, total = (long)rounds * size, all;
    MPI_Win_lock_all(0, w->win);
    for (int i = 0; i < rounds; i++) {
        long seen = fetch_and_add(w, 0, 0, i % 2), wanted, found = seen;
        while (i % 2 == 0) {
            seen = found;
            wanted = seen + 1;
            MPI_Compare_and_swap(&wanted, &seen, &found, MPI_LONG, 0, at(w, 0, 0), w->win);
            MPI_Win_flush_local(0, w->win);
            if (found == seen)
                break;
        }
        sum += seen;
    }
    MPI_Win_unlock_all(w->win);
    MPI_Allreduce(&sum, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(all, total * (total - 1) / 2);
}

/* The doubles start at byte 4, so that cell 8191 straddles the end of a 64 KiB lock block. */
static void bulk_strided_and_single_sums_overlap(struct window *w)
{
    static double ones[CELLS], expected[CELLS], total[CELLS];
    for (int i = 0; i < CELLS; i++)
        ones[i] = 1, expected[i] = 0;
    MPI_Datatype every_third;
    MPI_Type_vector(CELLS / 3, 1, 3, MPI_DOUBLE, &every_third);
    MPI_Type_commit(&every_third);
    int target = size - 1;
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win);
    for (int i = 0; i < rounds / 4; i++) {
        int first = (i * 997 + rank * 13) % 4000;
        MPI_Accumulate(ones, CELLS - first, MPI_DOUBLE, target, at(w, target, 4 + 8L * first), CELLS - first,
                       MPI_DOUBLE, MPI_SUM, w->win);
        MPI_Accumulate(ones, CELLS / 3, MPI_DOUBLE, target, at(w, target, 4), 1, every_third, MPI_SUM,
                       w->win);
        for (int cell = 0; cell < CELLS; cell++)
            expected[cell] += (cell >= first) + (cell % 3 == 0);
        for (int cell = 8186; cell < 8196; cell++) {
            MPI_Accumulate(ones, 1, MPI_DOUBLE, target, at(w, target, 4 + 8L * cell), 1, MPI_DOUBLE, MPI_SUM,
                           w->win);
            expected[cell]++;
            if (cell % 4 == 0)
                MPI_Win_flush(target, w->win);
        }
    }
    MPI_Win_unlock(target, w->win);
    MPI_Reduce(expected, total, CELLS, MPI_DOUBLE, MPI_SUM, target, MPI_COMM_WORLD);
    MPI_Win_sync(w->win);
    CHECK(rank != target || memcmp(w->base + 4, (char *)total, sizeof total) == 0);
    MPI_Type_free(&every_third);
}

/* The wide one may be queued while the narrow one could be a plain store. */
static void accumulates_from_one_origin_keep_their_order(struct window *w)
{
    static long wide[CELLS];
    int target = next_rank();
    MPI_Win_lock_all(0, w->win);
    for (long i = 1; i <= 20; i++) {
        long negative = -i, first, second;
        wide[900] = i;
        MPI_Accumulate(wide, 1000, MPI_LONG, target, at(w, target, 0), 1000, MPI_LONG, MPI_REPLACE, w->win);
        MPI_Fetch_and_op(&negative, &first, MPI_LONG, target, at(w, target, 7200), MPI_REPLACE, w->win);
        MPI_Fetch_and_op(NULL, &second, MPI_LONG, target, at(w, target, 7200), MPI_NO_OP, w->win);
        MPI_Win_flush(target, w->win);
        CHECK(first == i && second == -i);
    }
    MPI_Win_unlock_all(w->win);
}

int main(void)
{
    test_init();
    rounds = (strcmp(test_config(), "sm") == 0 ? 1600 : 320) / size / (size > 4 ? 2 : 1);
    on_every_memory(8, a_counter_gives_each_number_once);
    on_every_memory(8 * CELLS + 8, bulk_strided_and_single_sums_overlap);
    on_every_memory(8L * CELLS, accumulates_from_one_origin_keep_their_order);
    return test_finish();
}
