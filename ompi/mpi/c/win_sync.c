#include "ompi/mpi/c/call.h"
#include "ompi/win/direct_sync.h"

#define CHECK_ASSERTIONS(given, allowed) check_assertions(given, allowed, #allowed)

OPAL_INLINE int check_assertions(int given, int allowed, const char *allowed_text)
{
    if (OPAL_LIKELY(!(given & ~allowed)) || !ompi_checking())
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_ASSERT, "the assertion is %#x, but this call takes only %s",
                     abi_assertion_out(given), allowed_text);
}

OPAL_INLINE int check_rank(MPI_Win win, int rank)
{
    return ompi_checking() ? ompi_win_check_rank(win, rank) : MPI_SUCCESS;
}

OPAL_INLINE bool fast_win_fence(int assertions, MPI_Win win)
{
    return !(assertions & ~(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)) &&
           ompi_direct_fence(win, assertions);
}

static int api_win_fence(int assertions, MPI_Win win)
{
    int rc = CHECK_ASSERTIONS(assertions,
                              MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
    return rc != MPI_SUCCESS ? rc : ompi_epoch_fence(win, assertions);
}

static int api_win_post(MPI_Group group, int assertions, MPI_Win win)
{
    int rc = CHECK_ASSERTIONS(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
    return rc != MPI_SUCCESS ? rc : ompi_epoch_post(win, group, assertions);
}

static int api_win_start(MPI_Group group, int assertions, MPI_Win win)
{
    int rc = CHECK_ASSERTIONS(assertions, MPI_MODE_NOCHECK);
    return rc != MPI_SUCCESS ? rc : ompi_epoch_start(win, group, assertions);
}

static int api_win_complete(MPI_Win win)
{
    return ompi_epoch_complete(win);
}

static int api_win_wait(MPI_Win win)
{
    return ompi_epoch_wait(win, NULL);
}

static int api_win_test(MPI_Win win, int *flag)
{
    return ompi_epoch_wait(win, flag);
}

OPAL_INLINE bool fast_win_lock(int type, int rank, int assertions, MPI_Win win)
{
    return !(assertions & ~MPI_MODE_NOCHECK) && (type == MPI_LOCK_EXCLUSIVE || type == MPI_LOCK_SHARED) &&
           ompi_direct_lock(win, type, rank, assertions);
}

static int api_win_lock(int type, int rank, int assertions, MPI_Win win)
{
    if (OPAL_UNLIKELY(type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE))
        return ompi_fail(MPI_ERR_LOCKTYPE,
                         "the lock type is %d, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE",
                         abi_lock_type_out(type));
    int rc = check_rank(win, rank);
    if (rc == MPI_SUCCESS)
        rc = CHECK_ASSERTIONS(assertions, MPI_MODE_NOCHECK);
    return rc != MPI_SUCCESS || rank == MPI_PROC_NULL ? rc : ompi_epoch_lock(win, type, rank, assertions);
}

OPAL_INLINE bool fast_win_unlock(int rank, MPI_Win win)
{
    return ompi_direct_unlock(win, rank);
}

static int api_win_unlock(int rank, MPI_Win win)
{
    int rc = check_rank(win, rank);
    return rc != MPI_SUCCESS || rank == MPI_PROC_NULL ? rc : ompi_epoch_unlock(win, rank);
}

OPAL_INLINE bool fast_win_lock_all(int assertions, MPI_Win win)
{
    return !(assertions & ~MPI_MODE_NOCHECK) && ompi_direct_lock_all(win, assertions);
}

static int api_win_lock_all(int assertions, MPI_Win win)
{
    int rc = CHECK_ASSERTIONS(assertions, MPI_MODE_NOCHECK);
    return rc != MPI_SUCCESS ? rc : ompi_epoch_lock_all(win, assertions);
}

OPAL_INLINE bool fast_win_unlock_all(MPI_Win win)
{
    return ompi_direct_unlock_all(win);
}

static int api_win_unlock_all(MPI_Win win)
{
    return ompi_epoch_unlock_all(win);
}

OPAL_INLINE int flush_one(int rank, MPI_Win win, bool only_locally)
{
    int rc = check_rank(win, rank);
    return rc != MPI_SUCCESS || rank == MPI_PROC_NULL ? rc : ompi_epoch_flush(win, rank, only_locally);
}

OPAL_INLINE bool fast_win_flush(int rank, MPI_Win win)
{
    return ompi_direct_flush(win, rank, false);
}

static int api_win_flush(int rank, MPI_Win win)
{
    return flush_one(rank, win, false);
}

OPAL_INLINE bool fast_win_flush_local(int rank, MPI_Win win)
{
    return ompi_direct_flush(win, rank, true);
}

static int api_win_flush_local(int rank, MPI_Win win)
{
    return flush_one(rank, win, true);
}

OPAL_INLINE bool fast_win_flush_all(MPI_Win win)
{
    return ompi_direct_flush_all(win, false);
}

static int api_win_flush_all(MPI_Win win)
{
    return ompi_epoch_flush(win, OMPI_OSC_ALL_RANKS, false);
}

OPAL_INLINE bool fast_win_flush_local_all(MPI_Win win)
{
    return ompi_direct_flush_all(win, true);
}

static int api_win_flush_local_all(MPI_Win win)
{
    return ompi_epoch_flush(win, OMPI_OSC_ALL_RANKS, true);
}

OPAL_INLINE bool fast_win_sync(MPI_Win win)
{
    return ompi_direct_sync(win);
}

static int api_win_sync(MPI_Win win)
{
    ompi_epoch_sync(win);
    return MPI_SUCCESS;
}

#include "ompi/mpi/c/win_sync.gen.h"
