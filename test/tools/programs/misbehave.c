/* One mistake for the checker, chosen by the first argument; with a second argument, its mended twin.
 * A comment marks each line that a finding must name. Runs on three ranks. */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define IS(name) (strcmp(mistake, name) == 0)

static const char *mistake;
static bool mended;
static int rank, one = 1, values[8], *cells;
static MPI_Win win;

static void across_origins(void)
{
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(values, 4, MPI_INT, 2, 2, 4, MPI_INT, win); // message flag collective
        if (mended)
            MPI_Win_flush(2, win);
    }
    if (IS("message") && rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (IS("message") && rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (IS("collective"))
        MPI_Bcast(&one, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (IS("flag") && rank == 0)
        MPI_Accumulate(&one, 1, MPI_INT, 2, 20, 1, MPI_INT, MPI_SUM, win);
    if (IS("flag") && rank == 0)
        MPI_Win_flush_local(2, win);
    for (int seen = 0; IS("flag") && rank == 1 && !seen; MPI_Win_flush(2, win))
        MPI_Fetch_and_op(NULL, &seen, MPI_INT, 2, 20, MPI_NO_OP, win);
    if (rank == 1)
        MPI_Get(values, 4, MPI_INT, 2, 4, 4, MPI_INT, win); // message flag collective
    MPI_Win_unlock_all(win);
}

static void in_a_fence(void)
{
    MPI_Datatype even;
    MPI_Type_vector(4, 1, 2, MPI_INT, &even);
    MPI_Type_commit(&even);
    MPI_Win_fence(IS("noput") && !mended ? MPI_MODE_NOPUT : 0, win);
    if (IS("strided") && rank < 2)
        MPI_Put(values, 4, MPI_INT, 2, rank * (mended ? 1 : 6), 1, even, win); // strided
    MPI_Datatype type = IS("types") && rank && !mended ? MPI_FLOAT : MPI_INT;
    if (IS("types") && rank < 2)
        MPI_Accumulate(values, 2, type, 2, 0, 2, type, MPI_SUM, win); // types
    if (IS("misaligned") && rank < 2)
        MPI_Accumulate(values, 2, MPI_DOUBLE, 2, rank * (mended ? 2 : 1), 2, MPI_DOUBLE, MPI_SUM, win); // misaligned
    if ((IS("changed") || IS("noput") || IS("noprecede")) && rank == 0)
        MPI_Put(values, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // changed noput
    if (IS("changed"))
        values[mended]++;
    for (int target = 1; IS("results") && rank == 0 && target < 3; target++)
        MPI_Get(values + (mended ? 2 : 1) * target, 2, MPI_INT, target, 0, 2, MPI_INT, win); // results
    int assertions = IS("noprecede") ? MPI_MODE_NOPRECEDE : IS("nosucceed") ? MPI_MODE_NOSUCCEED : 0;
    MPI_Win_fence(mended ? 0 : assertions, win); // noprecede nosucceed changed
    if (IS("nosucceed") && rank == 0)
        MPI_Put(values, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // nosucceed
    MPI_Win_fence(0, win);
    MPI_Type_free(&even);
}

static void under_locks(void)
{
    for (int round = 0; round < 5 && rank < (IS("alone") ? 1 : 2); round++) {
        int type = IS("shared") && !mended ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
        MPI_Win_lock(type, 2, IS("nocheck") && !mended ? MPI_MODE_NOCHECK : 0, win); // nocheck
        if (!IS("nocheck"))
            MPI_Put(&one, 1, MPI_INT, 2, 3, 1, MPI_INT, win); // shared alone
        if (IS("alone")) {
            mended ? MPI_Win_flush(2, win) : MPI_Win_flush_local(2, win);
            MPI_Get(values, 1, MPI_INT, 2, 3, 1, MPI_INT, win); // alone
        }
        MPI_Win_unlock(2, win);
    }
}

static void in_one_exposure(void)
{
    MPI_Group world, group;
    MPI_Win_get_group(win, &world);
    for (int origin = 0; rank == 2 && origin < (mended ? 2 : 1); origin++) {
        MPI_Group_incl(world, mended ? 1 : 2, (int[]){origin, 1}, &group);
        MPI_Win_post(group, 0, win);
        MPI_Win_wait(win);
    }
    if (rank < 2) {
        MPI_Group_incl(world, 1, (int[]){2}, &group);
        MPI_Win_start(group, 0, win);
        MPI_Put(&one, 1, MPI_INT, 2, 0, 1, MPI_INT, win); // exposure
        MPI_Win_complete(win);
    }
}

static void with_two_types(void)
{
    MPI_Datatype pair;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, mended ? MPI_INT : MPI_FLOAT}, &pair);
    MPI_Type_commit(&pair);
    MPI_Win_fence(0, win);
    if (rank == 0 && IS("converted"))
        MPI_Put(values, 2, MPI_INT, 1, 0, 1, mended ? MPI_2INT : MPI_DOUBLE, win); // converted
    if (rank == 0 && IS("field"))
        MPI_Get(values, 2, pair, 1, 0, 4, MPI_INT, win); // field
    if (rank == 0 && IS("raw"))
        MPI_Get(values, 4, MPI_BYTE, 1, 0, 1, MPI_INT, win);
    for (int i = 0; rank == 0 && IS("reread") && i < 2; i++) {
        MPI_Datatype type = i && !mended ? MPI_FLOAT : MPI_INT;
        MPI_Accumulate(values, 1, type, 1, 0, 1, type, MPI_SUM, win); // reread
    }
    if (rank == 0 && IS("in-order")) {
        MPI_Accumulate(values, 4, MPI_BYTE, 1, 0, 4, MPI_BYTE, MPI_REPLACE, win);
        MPI_Accumulate(values, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win);
    }
    MPI_Win_fence(0, win);
    MPI_Type_free(&pair);
}

static void in_collectives(void)
{
    bool odd = rank == 1 && !mended;
    int all[8];
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (IS("coll-call") && odd)
        MPI_Bcast(&one, 1, MPI_INT, 1, MPI_COMM_WORLD); // coll-call
    else if (IS("coll-call"))
        MPI_Allreduce(&one, all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // coll-call
    if (IS("coll-root"))
        MPI_Bcast(&one, 1, MPI_INT, odd, MPI_COMM_WORLD); // coll-root
    if (IS("coll-op")) {
        MPI_Iallreduce(&one, all, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD, &request); // coll-op
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (IS("coll-size"))
        MPI_Gather(values, odd ? 1 : 2, MPI_INT, all, 2, MPI_INT, 0, MPI_COMM_WORLD); // coll-size
    if (IS("coll-block"))
        MPI_Gatherv(values, odd ? 0 : rank, MPI_INT, all, (int[]){0, 1, 2}, (int[]){0, 0, 1}, MPI_INT, 2, MPI_COMM_WORLD); // coll-block
    if (IS("coll-type"))
        MPI_Allreduce(&one, all, 1, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, MPI_COMM_WORLD); // coll-type
}

/* Only mpicc --check sees these. */
static void with_loads_and_stores(void)
{
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Get(values, 4, MPI_INT, 1, 8, 4, MPI_INT, win); // load store
    if (mended)
        MPI_Win_fence(0, win);
    for (int i = 0; IS("store") && rank == 1 && i < 32; i++)
        cells[i] = i; // store
    if (IS("load") && rank == 0)
        one = values[3]; // load
    MPI_Win_fence(0, win);
}

static void in_openmp(void)
{
    MPI_Win_lock_all(0, win);
#pragma omp parallel num_threads(2)
    {
#pragma omp master
        {
            MPI_Get(values, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // openmp
            MPI_Win_flush(1, win);
        }
        if (mended) {
#pragma omp barrier
        }
        volatile int seen = values[0]; // openmp
        (void)seen;
    }
    MPI_Win_unlock_all(win);
}

int main(int argc, char **argv)
{
    int provided;
    mistake = argv[1];
    mended = argc > 2;
    MPI_Init_thread(&argc, &argv, IS("openmp") ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "same_size", IS("same_size") && !mended ? "true" : "false");
    MPI_Win_allocate(128 + 4L * rank, 4, info, MPI_COMM_WORLD, &cells, &win); // same_size open
    MPI_Win_set_name(win, "a \"grid\"");
    memset(cells, 0, 128);
    MPI_Barrier(MPI_COMM_WORLD);

    if (IS("message") || IS("flag") || IS("collective"))
        across_origins();
    else if (IS("shared") || IS("alone") || IS("nocheck"))
        under_locks();
    else if (IS("exposure"))
        in_one_exposure();
    else if (IS("load") || IS("store"))
        with_loads_and_stores();
    else if (IS("converted") || IS("field") || IS("raw") || IS("in-order") || IS("reread"))
        with_two_types();
    else if (strncmp(mistake, "coll-", 5) == 0)
        in_collectives();
    else if (IS("openmp"))
        in_openmp();
    else
        in_a_fence();

    if (IS("open") && !mended) {
        MPI_Request request;
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win); // open
        MPI_Rget(values, 1, MPI_INT, rank, 0, 1, MPI_INT, win, &request); // open
    } else {
        MPI_Win_free(&win);
    }
    if (IS("extra") && rank == 0 && !mended)
        MPI_Bcast(&one, 1, MPI_INT, 0, MPI_COMM_WORLD); // extra
    MPI_Finalize();
    return 0;
}
