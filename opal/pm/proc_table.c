#include "opal/pm/proc_table.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_RANKS = 16000 };
enum { LAYOUT_VERSION = 0x4f530000 + sizeof(struct opal_proc) };

static uint64_t largest_file(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    return UINT64_C(1) << (63 - __builtin_clzll(OPAL_MIN(limit.rlim_cur, OPAL_UNLIMITED_FILE_BYTES) | 1));
}

static int close_and_fail(int fd)
{
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

int opal_segment_file_create(uint64_t bytes)
{
    if (bytes > largest_file()) {
        errno = EFBIG; /* where ftruncate would raise SIGXFSZ */
        return -1;
    }
    int fd = memfd_create("oriel", MFD_CLOEXEC);
    return fd < 0 || ftruncate(fd, (off_t)bytes) == 0 ? fd : close_and_fail(fd);
}

int opal_proc_table_create(int ranks, int launcher_pid)
{
    struct opal_proc_table header = {.layout_version = LAYOUT_VERSION,
                                     .ranks = ranks,
                                     .launcher_pid = launcher_pid,
                                     .file_bytes = largest_file()};
    if (ranks > MOST_RANKS || opal_proc_table_bytes(ranks) > header.file_bytes) {
        errno = ranks > MOST_RANKS ? EUSERS : EFBIG;
        return -1;
    }
    if (getentropy(&header.job_id, sizeof header.job_id))
        return -1;
    int fd = opal_segment_file_create(header.file_bytes);
    return fd < 0 || pwrite(fd, &header, sizeof header, 0) == sizeof header ? fd : close_and_fail(fd);
}

struct opal_proc_table *opal_proc_table_map(int segment_fd)
{
    struct opal_proc_table header = {0};
    if (pread(segment_fd, &header, sizeof header, 0) < 0)
        return NULL;
    if (header.layout_version != LAYOUT_VERSION) {
        errno = EPROTO;
        return NULL;
    }
    size_t bytes = opal_proc_table_bytes(header.ranks);
    void *proc_table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd, 0);
    return proc_table == MAP_FAILED ? NULL : proc_table;
}

const char *opal_proc_table_strerror(int error)
{
    switch (error) {
    case EUSERS:
        return "one node takes at most 16,000 ranks";
    case EFBIG:
        return "`ulimit -f` must allow 16 KiB for each rank of the node, and for one more";
    case EPROTO:
        return "it is not one that this version of Oriel made";
    default:
        return strerror(error);
    }
}
