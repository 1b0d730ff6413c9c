#include "opal/shmem/segment_files.h"

#include "opal/base/fatal.h"
#include "opal/wait/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where other ranks find a file. The inode's low bits expose a pid of another namespace. */
union holder {
    uint64_t word;
    struct {
        uint64_t pid : 22, fd : 20, inode : 22;
    };
};

struct file {
    int fd;
    uint64_t inode; /* 0 until it is open */
};

/* The part of some offsets that lies in one file. */
struct part {
    int fd;
    off_t position;
    size_t bytes;
};

struct released {
    uint64_t offset;
    struct released *next;
};

static struct opal_mutex mutex;
static struct file files[OPAL_SEGMENT_FILES];
static struct released *released[OPAL_GREATEST_ORDER + 1];
static OPAL_THREAD_LOCAL int failure;

static uint64_t file_bytes(void)
{
    return opal_job.proc_table->file_bytes;
}

void opal_segment_note_failure(int error)
{
    failure = error;
}

const char *opal_segment_failure(void)
{
    static char text[160];
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    if (failure == ENOMEM)
        return "the address space is exhausted (see ulimit -v)";
    if (failure == EFBIG && file_bytes() == OPAL_UNLIMITED_FILE_BYTES)
        return "one block holds at most 64 TiB";
    if (failure == EFBIG)
        snprintf(text, sizeof text,
                 "under this ulimit -f the node's shared memory is at most %d files of %" PRIu64 " bytes",
                 OPAL_SEGMENT_FILES, file_bytes());
    else
        snprintf(text, sizeof text, "ulimit -f needs another file for the node's shared memory: %s",
                 strerror(failure));
    return text;
}

uint64_t opal_segment_reserve(int order)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    failure = EFBIG;
    if (order > OPAL_GREATEST_ORDER)
        return 0;
    struct released *reused = released[order];
    if (reused) {
        uint64_t offset = reused->offset;
        released[order] = reused->next;
        free(reused);
        return offset;
    }
    uint64_t bytes = UINT64_C(1) << order, first = opal_segment_ring(opal_job.local_size), start;
    uint64_t limit =
        OPAL_MIN(file_bytes(), OPAL_UNLIMITED_FILE_BYTES / OPAL_SEGMENT_FILES) * OPAL_SEGMENT_FILES;
    _Atomic uint64_t *reserved = &opal_job.proc_table->reserved_up_to;
    uint64_t before = atomic_load(reserved);
    do {
        start = opal_align_up(OPAL_MAX(before, first), OPAL_MIN(bytes, OPAL_GREATEST_ALIGNMENT));
        if (start + bytes > limit)
            return 0;
    } while (!atomic_compare_exchange_weak(reserved, &before, start + bytes));
    return start;
}

void opal_segment_release(uint64_t offset, int order)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct released *entry = opal_malloc(sizeof *entry);
    *entry = (struct released){offset, released[order]};
    released[order] = entry;
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/* -1 with errno set on failure. */
static int make_or_open(_Atomic uint64_t *published)
{
    union holder holder = {atomic_load(published)};
    if (!holder.word) {
        int fd = opal_segment_file_create(file_bytes());
        union holder self = {.pid = getpid(), .fd = fd, .inode = inode_of(fd)};
        if (fd < 0 || atomic_compare_exchange_strong(published, &holder.word, self.word))
            return fd;
        close(fd);
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)holder.pid, (int)holder.fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || (union holder){.inode = inode_of(fd)}.inode == holder.inode)
        return fd;
    close(fd);
    errno = ESRCH;
    return -1;
}

/* Its `fd` is -1 on failure. */
static struct part first_part(uint64_t offset, size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    uint64_t index = offset / file_bytes(), position = offset % file_bytes();
    if (index >= OPAL_SEGMENT_FILES) {
        errno = EFBIG;
        return (struct part){.fd = -1};
    }
    struct file *file = &files[index];
    if (!file->inode) {
        file->fd = index ? make_or_open(&opal_job.proc_table->file_holders[index]) : opal_job.segment_fd;
        file->inode = file->fd < 0 ? 0 : inode_of(file->fd);
    }
    return (struct part){file->fd, (off_t)position, OPAL_MIN(bytes, file_bytes() - position)};
}

bool opal_segment_map_at(char *address, uint64_t offset, size_t bytes, int sharing)
{
    for (size_t done = 0; done < bytes;) {
        struct part part = first_part(offset + done, bytes - done);
        if (part.fd < 0 || mmap(address + done, part.bytes, PROT_READ | PROT_WRITE, sharing | MAP_FIXED,
                                part.fd, part.position) == MAP_FAILED) {
            failure = errno;
            return false;
        }
        done += part.bytes;
    }
    return true;
}

bool opal_segment_is(uint64_t offset, uint64_t inode, uint64_t position)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    return files[offset / file_bytes()].inode == inode && offset % file_bytes() == position;
}

static bool read_part(char *to, struct part part)
{
    off_t limit = part.position + (off_t)part.bytes, data = part.position;
    while (data < limit && (data = lseek(part.fd, data, SEEK_DATA)) >= 0 && data < limit) {
        off_t hole = lseek(part.fd, data, SEEK_HOLE);
        if (hole <= data)
            return false;
        hole = OPAL_MIN(hole, limit);
        for (ssize_t done; data < hole; data += done)
            if ((done = pread(part.fd, to + (data - part.position), hole - data, data)) <= 0)
                return false;
    }
    return data >= 0 || errno == ENXIO;
}

bool opal_segment_read(char *to, uint64_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct part part = first_part(offset + done, bytes - done);
        if (!read_part(to + done, part))
            return false;
        done += part.bytes;
    }
    return true;
}

bool opal_segment_punch(uint64_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct part part = first_part(offset + done, bytes - done);
        if (fallocate(part.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, part.position, (off_t)part.bytes))
            return false;
        done += part.bytes;
    }
    return true;
}
