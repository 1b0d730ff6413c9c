#include "ompi/file/posix.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/file/cache.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* So that the reason still fits in an error string. */
#define SHOWN_PATH_LENGTH 110
#define ZEROES_BYTES (1 << 20)

static int class_of(int reason)
{
    switch (reason) {
    case ENOENT:
    case ESTALE: /* another NFS client has removed it */
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
    case EFBIG:
        return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENXIO:
    case ESPIPE:
        return MPI_ERR_BAD_FILE;
    default:
        return MPI_ERR_IO;
    }
}

/* `reason` is an errno, or 0 for none. */
static int outcome(int reason, const char *verb, const char *path)
{
    if (reason == 0)
        return MPI_SUCCESS;
    size_t cut = strlen(path) - OPAL_MIN(strlen(path), SHOWN_PATH_LENGTH);
    return ompi_fail(class_of(reason), "cannot %s \"%s%s\": %s", verb, cut ? "..." : "", path + cut,
                     strerror(reason));
}

/* Programs put a file system's type before the name, to choose among ROMIO's drivers. */
static const char *without_driver(const char *name)
{
    static const char *const drivers[] = {"ufs:", "nfs:", "xfs:", "gpfs:", "lustre:", "panfs:", "pvfs2:"};
    for (size_t i = 0; i < OPAL_COUNT_OF(drivers); i++)
        if (strncasecmp(name, drivers[i], strlen(drivers[i])) == 0)
            return name + strlen(drivers[i]);
    return name;
}

/* These drivers reach their storage through a library, so the rest of the name is no path of this machine's.
 */
static int check_driver(const char *name)
{
    static const char *const drivers[] = {"daos:", "ime:", "quobyte:"};
    for (size_t i = 0; i < OPAL_COUNT_OF(drivers); i++)
        if (strncasecmp(name, drivers[i], strlen(drivers[i])) == 0)
            return ompi_fail(MPI_ERR_BAD_FILE,
                             "Oriel has no driver for \"%s\"; give the file's path under a "
                             "mount of that file system, or begin the name with \"./\"",
                             drivers[i]);
    return MPI_SUCCESS;
}

static char *absolute(const char *name)
{
    char *folder = *name == '/' ? NULL : getcwd(NULL, 0), *path;
    if (asprintf(&path, "%s%s%s", folder ?: "", folder ? "/" : "", name) < 0)
        opal_fatal("out of memory");
    free(folder);
    return path;
}

/* Without O_NONBLOCK, opening a named pipe would wait for its other end. With it, opening fails where it
 * should wait for a lease to be given up, as on a server whose client caches the file. */
static int open_patiently(const char *name, int flags, mode_t permissions)
{
    int fd = open(name, flags | O_NONBLOCK, permissions);
    return fd < 0 && errno == EWOULDBLOCK ? (int)TEMP_FAILURE_RETRY(open(name, flags, permissions)) : fd;
}

/* Where Lustre refuses the layout, as an administrator may have it do, the file gets the default one. */
static int create(const char *name, int flags, struct ompi_creation creation)
{
    flags |= O_CREAT | O_EXCL;
    if (creation.layout.stripe_bytes || creation.layout.stripe_count) {
        int fd = open(name, flags | OMPI_LUSTRE_DELAY_LAYOUT, creation.permissions);
        if (fd < 0 || ompi_lustre_set_layout(fd, creation.layout))
            return fd;
        close(fd);
        unlink(name);
    }
    return open(name, flags, creation.permissions);
}

static int open_descriptor(struct ompi_descriptor *file, const char *name, int amode,
                           struct ompi_creation creation)
{
    int flags = O_CLOEXEC | (amode & MPI_MODE_RDONLY   ? O_RDONLY
                             : amode & MPI_MODE_WRONLY ? O_WRONLY
                                                       : O_RDWR);
    bool creating = amode & MPI_MODE_CREATE;
    if (creating)
        file->created = (file->fd = create(name, flags, creation)) >= 0;
    if (!creating || (!file->created && errno == EEXIST && !(amode & MPI_MODE_EXCL)))
        file->fd = open_patiently(name, flags | (creating ? O_CREAT : 0), creation.permissions);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0 || lseek(file->fd, 0, SEEK_SET) < 0 ||
        fcntl(file->fd, F_SETFL, 0) != 0)
        return errno;
    struct rlimit limit;
    bool limited =
        S_ISREG(status.st_mode) && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX;
    file->size_limit = limited ? (MPI_Offset)limit.rlim_cur : INT64_MAX;
    file->block_bytes = status.st_blksize;
    if (S_ISREG(status.st_mode))
        return ompi_cache_choose_method(file);
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static int open_again(struct ompi_descriptor *file, const char *name, int amode,
                      struct ompi_creation creation)
{
    if (file->fd >= 0)
        close(file->fd);
    file->method = OMPI_FILE_CACHED;
    return open_descriptor(file, name, amode, creation);
}

/* A client may remember that a name is absent, or that it means a file which has since been replaced. */
static int open_by_fresh_name(struct ompi_descriptor *file, const char *name, int amode,
                              struct ompi_creation creation)
{
    int reason = open_descriptor(file, name, amode, creation);
    if (file->created || (reason == 0 && file->method == OMPI_FILE_CACHED))
        return reason;
    ompi_cache_refresh_names(name);
    return open_again(file, name, amode, creation);
}

/* An NFS client goes on believing in an absence if the folder's time has not ticked since.
 * An exclusive creation always asks the server. If it succeeds, the ranks do not share the folder.
 */
static bool exists_on_server(const char *name)
{
    int fd = open(name, O_CLOEXEC | O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return errno == EEXIST;
    close(fd);
    unlink(name);
    return false;
}

static const char *begin_open(struct ompi_descriptor *file, const char *name)
{
    name = without_driver(name);
    *file = (struct ompi_descriptor){.fd = -1, .path = absolute(name), .mutex = PTHREAD_MUTEX_INITIALIZER};
    return name;
}

int ompi_posix_open(struct ompi_descriptor *file, const char *name, int amode, struct ompi_creation creation,
                    struct ompi_file_layout *layout)
{
    int rc = check_driver(name);
    if (rc != MPI_SUCCESS)
        return rc;
    name = begin_open(file, name);
    struct opal_absence absence = opal_step_out();
    int reason = open_by_fresh_name(file, name, amode, creation);
    if (reason == 0)
        *layout = ompi_lustre_layout(file->fd);
    opal_step_in(absence);
    return outcome(reason, "open", name);
}

int ompi_posix_open_too(struct ompi_descriptor *file, const char *name, int amode)
{
    name = begin_open(file, name);
    struct opal_absence absence = opal_step_out();
    int reason = open_by_fresh_name(file, name, amode & ~MPI_MODE_CREATE, (struct ompi_creation){0});
    if (reason == ENOENT && amode & MPI_MODE_CREATE && exists_on_server(name))
        reason = open_again(file, name, amode & ~MPI_MODE_CREATE, (struct ompi_creation){0});
    opal_step_in(absence);
    return outcome(reason, "open", name);
}

int ompi_posix_close(struct ompi_descriptor *file)
{
    struct opal_absence absence = opal_step_out();
    int reason = file->fd >= 0 && close(file->fd) != 0 ? errno : 0;
    opal_step_in(absence);
    file->fd = -1;
    return outcome(reason, "close", file->path);
}

int ompi_posix_delete(const char *name)
{
    int rc = check_driver(name);
    if (rc != MPI_SUCCESS)
        return rc;
    name = without_driver(name);
    struct opal_absence absence = opal_step_out();
    int reason = unlink(name) != 0 ? errno : 0;
    if (reason == ENOENT) {
        ompi_cache_refresh_names(name);
        reason = unlink(name) != 0 ? errno : 0;
    }
    opal_step_in(absence);
    return outcome(reason, "delete", name);
}

int ompi_posix_read(struct ompi_descriptor *file, char *to, size_t bytes, MPI_Offset offset, size_t *got)
{
    struct ompi_file_transfer transfer = {.bytes = bytes, .offset = offset};
    transfer.data = to;
    struct opal_absence absence = opal_step_out();
    int reason = ompi_cache_transfer(file, &transfer);
    opal_step_in(absence);
    *got = transfer.done;
    return outcome(reason, "read", file->path);
}

int ompi_posix_write(struct ompi_descriptor *file, const char *from, size_t bytes, MPI_Offset offset)
{
    struct ompi_file_transfer transfer = {true, (char *)from, bytes, .offset = offset};
    struct opal_absence absence = opal_step_out();
    int reason = offset + (MPI_Offset)bytes > file->size_limit ? EFBIG : ompi_cache_transfer(file, &transfer);
    opal_step_in(absence);
    return outcome(reason, "write", file->path);
}

int ompi_posix_size(const struct ompi_descriptor *file, MPI_Offset *size)
{
    struct opal_absence absence = opal_step_out();
    int reason = ompi_cache_true_size(file, size);
    opal_step_in(absence);
    *size = reason ? 0 : *size;
    return outcome(reason, "find the size of", file->path);
}

/* An NFS client does nothing if it believes that the file has that size already. */
static int resize(const struct ompi_descriptor *file, MPI_Offset size)
{
    return ompi_cache_true_size(file, &(MPI_Offset){0}) ?: ftruncate(file->fd, size) != 0 ? errno : 0;
}

int ompi_posix_resize(const struct ompi_descriptor *file, MPI_Offset size)
{
    struct opal_absence absence = opal_step_out();
    int reason = size > file->size_limit ? EFBIG : resize(file, size);
    opal_step_in(absence);
    return outcome(reason, "resize", file->path);
}

static int extend_with_zeroes(struct ompi_descriptor *file, MPI_Offset size)
{
    char *zeroes = opal_calloc(1, ZEROES_BYTES);
    MPI_Offset end;
    int reason = ompi_cache_true_size(file, &end);
    while (reason == 0 && end < size) {
        struct ompi_file_transfer transfer = {true, zeroes, OPAL_MIN(size - end, ZEROES_BYTES),
                                              .offset = end};
        reason = ompi_cache_transfer(file, &transfer);
        end += (MPI_Offset)transfer.done;
    }
    free(zeroes);
    return reason;
}

/* Where the file system cannot allocate, posix_fallocate writes zeroes past the size that the client
 * believes. */
static int allocate(struct ompi_descriptor *file, MPI_Offset size)
{
    if (file->method == OMPI_FILE_CACHED)
        return posix_fallocate(file->fd, 0, size);
    if (fallocate(file->fd, 0, 0, size) == 0)
        return 0;
    return errno == EOPNOTSUPP ? extend_with_zeroes(file, size) : errno;
}

int ompi_posix_allocate(struct ompi_descriptor *file, MPI_Offset size)
{
    struct opal_absence absence = opal_step_out();
    int reason = size > file->size_limit ? EFBIG : size ? allocate(file, size) : 0;
    opal_step_in(absence);
    return outcome(reason, "allocate space for", file->path);
}

/* Devices such as /dev/null have nothing to sync, and say EINVAL. */
static int sync_descriptor(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
}

/* A new file's data is lost in a crash unless its name is on disk too. A folder need not be readable. */
static int sync_folder(const char *path)
{
    char *folder = strndup(path, strrchr(path, '/') ? strrchr(path, '/') - path + 1 : 0);
    int fd = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    free(folder);
    if (fd < 0)
        return 0;
    int reason = sync_descriptor(fd);
    close(fd);
    return reason;
}

int ompi_posix_sync(struct ompi_descriptor *file)
{
    struct opal_absence absence = opal_step_out();
    int reason = sync_descriptor(file->fd) ?: file->created ? sync_folder(file->path) : 0;
    opal_step_in(absence);
    file->created &= reason != 0;
    return outcome(reason, "sync", file->path);
}
