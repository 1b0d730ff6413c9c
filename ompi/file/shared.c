/* What a file's ranks share through a window: the lock of atomic mode, and the shared pointer. */
#include "ompi/coll/coll.h"
#include "ompi/file/agreement.h"
#include "ompi/file/file.h"
#include "ompi/win/epoch.h"
#include "ompi/win/operation.h"
#include "opal/wait/wait.h"

int ompi_file_make_lock(MPI_File file)
{
    if (file->comm->size == 1)
        return MPI_SUCCESS;
    bool home = file->comm->rank == 0;
    void *base;
    int rc = ompi_win_allocate_internal(file->comm, sizeof(MPI_Offset), &base, &file->window);
    /* The hints, which come next from rank 0, keep the others back until this is done. */
    if (rc == MPI_SUCCESS && home)
        ompi_file_update_shared(file, MPI_REPLACE, file->lone_pointer);
    return rc;
}

void ompi_file_free_lock(MPI_File file)
{
    if (file->window)
        ompi_win_free(&file->window);
}

static bool has_no_epoch(const void *file)
{
    return !((const struct ompi_file_t *)file)->locking;
}

static void open_epoch(MPI_File file, bool exclusive)
{
    opal_wait_until(has_no_epoch, NULL, file);
    file->locking = true;
    if (file->window)
        ompi_epoch_lock(file->window, exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0);
}

static void fetch_and_op(MPI_File file, MPI_Op op, const MPI_Offset *operand, MPI_Offset *old)
{
    ompi_win_operate(file->window,
                     (struct ompi_operation){.action = OMPI_RMA_ACCUMULATE,
                                             .fetches = true,
                                             .single = true,
                                             .origin = {operand, 1, MPI_OFFSET},
                                             .result = {old, 1, MPI_OFFSET},
                                             .target = {NULL, 1, MPI_OFFSET},
                                             .op = op},
                     NULL);
}

void ompi_file_lock(MPI_File file, bool exclusive)
{
    open_epoch(file, exclusive);
    if (!file->window)
        return;
    /* A window's lock is known to be held only once an operation has completed under it. */
    MPI_Offset ignored = 0;
    fetch_and_op(file, MPI_NO_OP, &(MPI_Offset){0}, &ignored);
    ompi_epoch_flush(file->window, 0, false);
}

void ompi_file_unlock(MPI_File file)
{
    if (file->window)
        ompi_epoch_unlock(file->window, 0);
    file->locking = false;
}

MPI_Offset ompi_file_update_shared(MPI_File file, MPI_Op op, MPI_Offset operand)
{
    open_epoch(file, op == MPI_REPLACE);
    MPI_Offset old = file->lone_pointer;
    if (file->window)
        fetch_and_op(file, op, &operand, &old);
    else
        file->lone_pointer = op == MPI_REPLACE ? operand : (MPI_Offset)((uint64_t)old + operand);
    ompi_file_unlock(file);
    return old;
}

int ompi_file_seek_shared(MPI_File file, MPI_Offset offset, int whence)
{
    ompi_file_drain(file);
    int rc = ompi_agree_on(file->comm, ompi_file_check_random_access(file), offset, "the offset");
    if ((rc = rc ?: ompi_agree_on(file->comm, MPI_SUCCESS, whence, "whence")))
        return rc;
    MPI_Offset position = 0;
    if (file->comm->rank == 0 &&
        !(rc = ompi_file_locate(file, offset, whence, ompi_file_update_shared(file, MPI_SUM, 0), &position)))
        ompi_file_update_shared(file, MPI_REPLACE, position);
    return ompi_agree(file->comm, rc);
}

MPI_Offset ompi_file_claim_ordered(MPI_File file, size_t bytes)
{
    ompi_file_drain(file);
    int last = file->comm->size - 1;
    MPI_Offset through_ours = (MPI_Offset)bytes, start = 0;
    ompi_coll_scan(file->comm,
                   &(struct ompi_reduction){MPI_IN_PLACE, {&through_ours, 1, MPI_OFFSET}, MPI_SUM}, false,
                   NULL);
    if (file->comm->rank == last)
        start = ompi_file_update_shared(file, MPI_SUM, through_ours);
    ompi_coll_bcast_bytes(file->comm, &start, sizeof start, last);
    return (MPI_Offset)((uint64_t)start + through_ours - bytes);
}
