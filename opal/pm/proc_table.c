#include "opal/pm/proc_table.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_RANKS = 16000 }; /* a file holds 2^63 bytes */
enum { LAYOUT_VERSION = 0x4f520000 + sizeof(struct opal_proc) };

int opal_proc_table_create(int ranks, int launcher_pid)
{
    struct opal_proc_table header = {
        .layout_version = LAYOUT_VERSION, .ranks = ranks, .launcher_pid = launcher_pid};
    uint64_t bytes = (ranks + UINT64_C(1)) * OPAL_SLICE_BYTES;
    struct rlimit limit;
    if (ranks > MOST_RANKS) {
        errno = EUSERS;
        return -1;
    }
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
        errno = EFBIG; /* where ftruncate would raise SIGXFSZ */
        return -1;
    }
    int fd = memfd_create("oriel", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    if (ftruncate(fd, (off_t)bytes) == 0 && pwrite(fd, &header, sizeof header, 0) == sizeof header)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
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
    size_t bytes = sizeof header + header.ranks * sizeof(struct opal_proc);
    void *proc_table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd, 0);
    return proc_table == MAP_FAILED ? NULL : proc_table;
}

const char *opal_proc_table_strerror(int error)
{
    switch (error) {
    case EUSERS:
        return "one node takes at most 16,000 ranks";
    case EFBIG:
        return "File too large (it is sparse, but needs `ulimit -f unlimited`)";
    case EPROTO:
        return "it is not one that this version of Oriel made";
    default:
        return strerror(error);
    }
}
