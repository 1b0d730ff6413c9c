// RUN: ranks=2
#include "windows.h"

#define BYTES 4096

static long value = 1, result = 77, two[2] = {1, 1};

static void user_sum(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

static void null_windows(MPI_Win none)
{
    CHECK_CLASS(MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Fetch_and_op(&value, &result, MPI_LONG, 0, 0, MPI_SUM, none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_flush(0, none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_flush_local_all(none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_sync(none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_fence(0, none), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_free(&none), MPI_ERR_WIN);
}

static void creation(void)
{
    MPI_Win win;
    MPI_Comm world = MPI_COMM_WORLD, inter;
    void *base;
    CHECK_CLASS(MPI_Win_create(two, 8, 1, MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Win_create_dynamic(MPI_INFO_NULL, NULL, &win), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Win_create(two, 8, 1, NULL, world, &win), MPI_ERR_INFO);
    MPI_Info info = info_with("a", "b"), freed = info;
    MPI_Info_free(&info);
    CHECK_CLASS(MPI_Win_allocate(8, 1, freed, world, &base, &win), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Win_create(two, 8, 1, MPI_INFO_NULL, world, NULL), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_create(two, -1, 0, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(two, 8, 0, MPI_INFO_NULL, world, &win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_allocate(rank ? -8 : 8, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_allocate(rank ? 8 : 1L << 45, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_allocate_shared(INT64_MAX, 1, MPI_INFO_NULL, world, &base, &win),
                on_one_node() ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, world, 1 - rank, 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_create_dynamic(MPI_INFO_NULL, inter, &win), MPI_ERR_COMM);
    MPI_Comm_free(&inter);

    info = info_with("no_locks", "true");
    MPI_Win_allocate(8, 1, info, world, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Free_mem(base), MPI_ERR_BASE);
    MPI_Win_free(&win);
    MPI_Info_free(&info);

    CHECK_CLASS(MPI_Alloc_mem(1L << 45, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    MPI_Alloc_mem(64, MPI_INFO_NULL, &base);
    CHECK_CLASS(MPI_Free_mem(two), MPI_ERR_BASE);
    CHECK_CLASS(MPI_Free_mem((char *)base + 8), MPI_ERR_BASE);
    CHECK_CLASS(MPI_Free_mem(base), MPI_SUCCESS);
    CHECK_CLASS(MPI_Free_mem(base), MPI_ERR_BASE);
}

static int put_to(struct window *w, int target)
{
    static const long zero;
    return MPI_Put(&zero, 1, MPI_LONG, target, at(w, target, 8L * rank), 1, MPI_LONG, w->win);
}

static void synchronization(struct window *w)
{
    MPI_Win win = w->win;
    MPI_Group self = group_of(rank);
    MPI_Request request;
    int flag, other = 1 - rank;
    long fetched;
    CHECK_CLASS(MPI_Win_lock(7, 9, 99, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 2, 99, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_lock_all(MPI_MODE_NOSTORE, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_post(self, MPI_MODE_NOPRECEDE, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_start(self, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Win_start(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);

    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
    CHECK_CLASS(put_to(w, other), MPI_SUCCESS);
    CHECK_CLASS(put_to(w, rank), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win), MPI_ERR_RMA_CONFLICT);
    CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_CONFLICT);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_SUCCESS);
    MPI_Win_unlock(other, win);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(rank, win);

    MPI_Win_lock_all(0, win);
    CHECK_CLASS(put_to(w, other), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_CONFLICT);
    CHECK_CLASS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock_all(win);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_post(self, 0, win);
    CHECK_CLASS(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_CONFLICT);
    MPI_Win_start(self, 0, win);
    CHECK_CLASS(put_to(w, rank), MPI_SUCCESS);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_CONFLICT);
    MPI_Win_complete(win);
    CHECK_CLASS(put_to(w, rank), MPI_ERR_RMA_SYNC);
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_SUCCESS);
    MPI_Win_unlock(0, win);
    MPI_Win_fence(0, win);
    CHECK_CLASS(put_to(w, other), MPI_SUCCESS);
    CHECK_CLASS(MPI_Rget(&fetched, 1, MPI_LONG, 0, at(w, 0, 16), 1, MPI_LONG, win, &request), MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win), MPI_ERR_RMA_CONFLICT);
    /* The same holds for a target that earlier fences have seen used, and a refused operation does not count.
     */
    MPI_Win_fence(0, win);
    CHECK_CLASS(put_to(w, other), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win), MPI_ERR_RMA_CONFLICT);
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(&fetched, 1, MPI_LONG, other, at(w, other, 16), 1, MPI_INT, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win), MPI_SUCCESS);
    MPI_Win_unlock(other, win);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_CLASS(put_to(w, other), MPI_ERR_RMA_SYNC);
    MPI_Group_free(&self);
}

/* In a dynamic window the error may come from the flush. */
static int or_flush(int rc, int target, MPI_Win win)
{
    return rc != MPI_SUCCESS ? rc : MPI_Win_flush(target, win);
}

static void operations(struct window *w, bool dynamic)
{
    MPI_Win win = w->win;
    int t = 1 - rank;
    MPI_Aint start = at(w, t, 0);
    MPI_Datatype raw, mixed, spread;
    MPI_Op user;
    MPI_Type_contiguous(1, MPI_LONG, &raw);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_FLOAT},
                           &mixed);
    MPI_Type_vector(2, 1, BYTES / 8, MPI_LONG, &spread);
    MPI_Type_commit(&mixed);
    MPI_Type_commit(&spread);
    MPI_Op_create(user_sum, 1, &user);
    MPI_Win_lock_all(0, win);
    put_to(w, t); /* opens the direct path, which must refuse the same */
    CHECK_CLASS(MPI_Put(&value, -1, MPI_LONG, 9, start, -1, MPI_LONG, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Get(&result, -1, MPI_LONG, t, start, -1, MPI_LONG, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Put(&value, 1, raw, 2, start, 1, raw, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_LONG, MPI_ANY_SOURCE, start, 1, MPI_LONG, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_DATATYPE_NULL, t, start, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(&value, 1, NULL, t, start, 1, NULL, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(&value, 1, raw, t, start, 1, raw, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(two, 2, MPI_LONG, t, start, 1, MPI_LONG, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Get(&result, 1, MPI_LONG, t, start, 2, MPI_LONG, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(NULL, 1, MPI_LONG, t, start, 1, MPI_LONG, win), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Accumulate(&value, 1, mixed, t, start, 1, mixed, MPI_REPLACE, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Accumulate(&value, 1, MPI_LONG, t, start, 1, MPI_DOUBLE, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Compare_and_swap(&value, two, &result, MPI_DOUBLE, t, start, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Accumulate(&value, 1, MPI_LONG, t, start, 1, MPI_LONG, MPI_OP_NULL, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(&value, 1, MPI_LONG, t, start, 1, MPI_LONG, user, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(&value, 1, MPI_LONG, t, start, 1, MPI_LONG, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Fetch_and_op(&value, &result, MPI_DOUBLE, t, start, MPI_BAND, win), MPI_ERR_OP);
    CHECK_CLASS(or_flush(MPI_Put(&value, 1, MPI_LONG, t, -8, 1, MPI_LONG, win), t, win),
                dynamic ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP);
    CHECK_CLASS(or_flush(MPI_Put(&value, 1, MPI_LONG, t, start + BYTES - 7, 1, MPI_LONG, win), t, win),
                MPI_ERR_RMA_RANGE);
    CHECK_CLASS(or_flush(MPI_Get(&result, 1, MPI_LONG, t, start + BYTES, 1, MPI_LONG, win), t, win),
                MPI_ERR_RMA_RANGE);
    CHECK_CLASS(or_flush(MPI_Put(two, 2, MPI_LONG, t, start, 1, spread, win), t, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(or_flush(MPI_Put(&value, 1, MPI_LONG, t, INT64_MAX - 3, 1, MPI_LONG, win), t, win),
                MPI_ERR_RMA_RANGE);
    CHECK_CLASS(or_flush(put_to(w, t), t, win), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&raw);
    MPI_Type_free(&mixed);
    MPI_Type_free(&spread);
    MPI_Op_free(&user);
}

static void misuse(struct window *w)
{
    bool dynamic = w->starts[0] != 0;
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
    synchronization(w);
    operations(w, dynamic);
    CHECK_CLASS(MPI_Win_attach(w->win, w->base + BYTES - 1, 8),
                dynamic ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Win_detach(w->win, w->base + 8), dynamic ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Win_get_info(w->win, NULL), MPI_ERR_ARG);
    MPI_Win_fence(0, w->win);
    CHECK_EQ(result, 77);
    for (int i = 0; i < BYTES; i++)
        CHECK_EQ(w->base[i], 0);
    MPI_Win_fence(0, w->win);
    put_to(w, 1 - rank); /* freeing with a fence epoch open is fine */
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    null_windows(MPI_WIN_NULL);
    null_windows(NULL);
    creation();
    on_every_memory(BYTES, misuse);
    return test_finish();
}
