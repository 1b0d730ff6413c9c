// RUN: ranks=1,3
/* The system fails one rank's reads, writes or syncs, or does them a little at a time. */
#include "check.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { COUNT = 300000 };

static int reason, calls_left, synced_files, synced_folders, handled;
static size_t largest_step = -1;
static int values[COUNT];

static bool fails(void)
{
    errno = reason;
    return reason && calls_left-- == 0;
}

/* These three take the C library's place for Oriel. */
ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset)
{
    return fails() ? -1
                   : syscall(SYS_pwrite64, fd, data, bytes < largest_step ? bytes : largest_step, offset);
}

ssize_t pread(int fd, void *data, size_t bytes, off_t offset)
{
    return fails() ? -1 : syscall(SYS_pread64, fd, data, bytes < largest_step ? bytes : largest_step, offset);
}

int fsync(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    ++*(S_ISDIR(status.st_mode) ? &synced_folders : &synced_files);
    return fails() ? -1 : 0;
}

static void plant(int error, int after)
{
    reason = rank == size - 1 ? error : 0;
    calls_left = after;
}

static void check_error(int code, int error_class, int error)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    CHECK_CLASS(code, error_class);
    CHECK(strstr(text, strerror(error)) && strstr(text, "faults.dat"));
}

static void count_error(MPI_File *file, int *code, ...)
{
    (void)file;
    handled += *code != MPI_SUCCESS;
}

static void fail_collectives(MPI_File file)
{
    plant(EINTR, 0);
    largest_step = 70001;
    for (int i = 0; i < COUNT; i++)
        values[i] = i + rank;
    CHECK_CLASS(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    memset(values, 0, sizeof values);
    CHECK_CLASS(MPI_File_read_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(values[i], i + rank);

    handled = 0;
    plant(EDQUOT, 0);
    check_error(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_QUOTA,
                EDQUOT);
    plant(EIO, 3);
    check_error(MPI_File_read_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO, EIO);
    plant(ENOSPC, 3);
    MPI_Request request;
    CHECK_CLASS(MPI_File_iwrite_at_all(file, 0, values, COUNT, MPI_INT, &request), MPI_SUCCESS);
    check_error(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, ENOSPC);
    CHECK_CLASS(MPI_File_write_ordered(file, values, rank ? 1 : -1, MPI_INT, MPI_STATUS_IGNORE),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_set_view(file, rank ? 0 : -5, MPI_INT, MPI_INT, "native", MPI_INFO_NULL),
                MPI_ERR_ARG);
    CHECK_EQ(handled, 5);
}

/* Only the last rank's type is the one that is tried. */
static void expect_view(int amode, int first, int length, int second, int class)
{
    MPI_File file;
    MPI_Datatype type;
    MPI_Type_indexed(2, (int[]){length, 1}, (int[]){first, second}, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Datatype ours = rank == size - 1 ? type : MPI_INT;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "order.dat", amode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK_CLASS(MPI_File_set_view(file, 64, MPI_INT, ours, "native", MPI_INFO_NULL), class);
    CHECK_CLASS(MPI_File_set_view(file, 64, ours, ours, "native", MPI_INFO_NULL), class);
    MPI_File_close(&file);
    MPI_Type_free(&type);
}

static void refuse_disorderly_views(void)
{
    int writable = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    expect_view(writable, 0, 3, 3, MPI_SUCCESS);
    expect_view(writable, 0, 3, 1, MPI_ERR_IO);
    expect_view(MPI_MODE_RDONLY, 0, 3, 1, MPI_SUCCESS);
    expect_view(MPI_MODE_RDONLY, 2, 1, 2, MPI_SUCCESS);
    expect_view(MPI_MODE_RDONLY, 3, 1, 0, MPI_ERR_IO);
    expect_view(MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, -2, 1, 2, MPI_ERR_IO);
}

int main(void)
{
    test_init();
    MPI_File file;
    int amode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    check_error(MPI_File_open(MPI_COMM_WORLD, "missing/faults.dat", amode, MPI_INFO_NULL, &file),
                MPI_ERR_NO_SUCH_FILE, ENOENT);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, ".", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_BAD_FILE);
    if (size > 1) {
        const char *name = rank == 1 ? "missing/faults.dat" : "faults.dat";
        check_error(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE,
                    ENOENT);
        CHECK(rank || access("faults.dat", F_OK) != 0);
    }
    refuse_disorderly_views();
    MPI_Errhandler handler;
    MPI_File_create_errhandler(count_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_open(MPI_COMM_WORLD, "faults.dat", amode, MPI_INFO_NULL, &file);

    MPI_File_set_view(file, sizeof values * rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    fail_collectives(file);
    MPI_Datatype interleaved;
    MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)sizeof(int) * size, &interleaved);
    MPI_Type_commit(&interleaved);
    MPI_File_set_view(file, sizeof(int) * rank, MPI_INT, interleaved, "native", MPI_INFO_NULL);
    fail_collectives(file);
    MPI_Type_free(&interleaved);

    CHECK_CLASS(MPI_File_sync(file), MPI_SUCCESS);
    CHECK(synced_files == 1 && synced_folders == (rank == 0));
    plant(EIO, 0);
    check_error(MPI_File_sync(file), MPI_ERR_IO, EIO);
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
    return test_finish();
}
