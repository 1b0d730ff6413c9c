// RUN: ranks=1,3
#include "windows.h"

#define CELLS 120000

static double values[CELLS], fetched[CELLS];

static void fill(struct window *w)
{
    for (int i = 0; i < CELLS; i++) {
        ((double *)w->base)[i] = 1000 + i;
        values[i] = i + 1;
        fetched[i] = -1;
    }
}

/* More layouts than a target caches, and one too large for a single message. */
static void sum_through_indexed_types_freed_at_once(struct window *w)
{
    static int places[CELLS / 3];
    const double *own = (double *)w->base;
    for (int round = 0; round < 70; round++) {
        int count = round == 1 ? CELLS / 3 : 5 + round, target = next_rank();
        for (int i = 0; i < count; i++)
            places[i] = 3 * i + (i * i + round) % 7 % 3;
        if (round < 3)
            fill(w);
        else
            for (int i = 0; i < 3 * count; i++)
                ((double *)w->base)[i] = 1000 + i, fetched[i] = -1;
        MPI_Datatype type;
        MPI_Type_create_indexed_block(count, 1, places, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        epoch_begin(w->win, round % MODES);
        bool fetching = round / MODES % 2 == 0;
        if (fetching)
            MPI_Get_accumulate(values, count, MPI_DOUBLE, fetched, 1, type, target, at(w, target, 0), 1, type,
                               MPI_SUM, w->win);
        else
            MPI_Accumulate(values, count, MPI_DOUBLE, target, at(w, target, 0), 1, type, MPI_SUM, w->win);
        MPI_Type_free(&type);
        epoch_end(w->win, round % MODES);
        for (int i = 0; i < 3 * count; i++) {
            bool chosen = places[i / 3] == i;
            CHECK_EQ(own[i], 1000 + i + (chosen ? i / 3 + 1 : 0));
            CHECK(!chosen || !fetching || fetched[i] == 1000 + i);
        }
    }
}

static void vectors_of_either_direction(struct window *w)
{
    enum { ROWS = 9000 };
    MPI_Datatype forward, backward;
    MPI_Type_vector(ROWS, 2, 5, MPI_DOUBLE, &forward);
    MPI_Type_vector(ROWS, 2, -3, MPI_DOUBLE, &backward);
    MPI_Type_commit(&forward);
    MPI_Type_commit(&backward);
    int target = next_rank();
    MPI_Aint last = at(w, target, 8L * 3 * (ROWS - 1));
    fill(w);
    epoch_begin(w->win, EXCLUSIVE);
    MPI_Put(values, 1, forward, target, last, 1, backward, w->win);
    MPI_Win_flush(target, w->win);
    MPI_Accumulate(values, 1, forward, target, last, 1, backward, MPI_SUM, w->win);
    MPI_Win_flush(target, w->win);
    MPI_Get(fetched, 2 * ROWS, MPI_DOUBLE, target, last, 1, backward, w->win);
    epoch_end(w->win, EXCLUSIVE);
    for (int i = 0; i < 3 * ROWS; i++)
        CHECK_EQ(((double *)w->base)[i], i % 3 == 2 ? 1000 + i : 2 * (5 * (ROWS - 1 - i / 3) + i % 3 + 1));
    for (int i = 0; i < 2 * ROWS; i++)
        CHECK_EQ(fetched[i], 2 * (i / 2 * 5 + i % 2 + 1));
    MPI_Type_free(&forward);
    MPI_Type_free(&backward);
}

/* The run spans three stripes, and is long enough to be packed both ways. */
static void rows_into_one_long_run(struct window *w)
{
    enum { ROWS = 9000, COUNT = 2 * ROWS };
    MPI_Datatype rows;
    MPI_Type_vector(ROWS, 2, 5, MPI_DOUBLE, &rows);
    MPI_Type_commit(&rows);
    int target = next_rank();
    fill(w);
    epoch_begin(w->win, EXCLUSIVE);
    MPI_Accumulate(values, 1, rows, target, at(w, target, 8), COUNT, MPI_DOUBLE, MPI_REPLACE, w->win);
    MPI_Get_accumulate(values, 1, rows, fetched, COUNT, MPI_DOUBLE, target, at(w, target, 8), COUNT,
                       MPI_DOUBLE, MPI_SUM, w->win);
    epoch_end(w->win, EXCLUSIVE);
    const double *own = (const double *)w->base;
    CHECK(own[0] == 1000 && own[COUNT + 1] == 1000 + COUNT + 1);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(fetched[i], i / 2 * 5 + i % 2 + 1);
        CHECK_EQ(own[i + 1], 2 * fetched[i]);
    }
    MPI_Type_free(&rows);
}

static void an_origin_shorter_than_the_target(struct window *w)
{
    int target = next_rank();
    fill(w);
    epoch_begin(w->win, FENCE);
    MPI_Put(values, 2, MPI_DOUBLE, target, at(w, target, 80), 4, MPI_DOUBLE, w->win);
    MPI_Get_accumulate(values, 2, MPI_DOUBLE, fetched, 6, MPI_DOUBLE, target, at(w, target, 0), 4, MPI_DOUBLE,
                       MPI_SUM, w->win);
    epoch_end(w->win, FENCE);
    for (int i = 0; i < 6; i++) {
        CHECK_EQ(((double *)w->base)[i], 1000 + i + (i < 2 ? i + 1 : 0));
        CHECK_EQ(((double *)w->base)[10 + i], i < 2 ? i + 1 : 1010 + i);
        CHECK_EQ(fetched[i], i < 4 ? 1000 + i : -1);
    }
}

int main(void)
{
    test_init();
    on_every_memory(sizeof values, sum_through_indexed_types_freed_at_once);
    on_every_memory(sizeof values, vectors_of_either_direction);
    on_every_memory(sizeof values, rows_into_one_long_run);
    on_every_memory(sizeof values, an_origin_shorter_than_the_target);
    return test_finish();
}
