#include "opal/shmem/mappings.h"
#include "opal/wait/mutex.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 6.11's PROCMAP_QUERY, whose cost does not grow with the number of mappings. */
struct query {
    uint64_t size, flags, address;
    uint64_t start, end, permissions, page_bytes, position, inode;
    uint64_t unused[4];
};
#define QUERY _IOWR('f', 17, struct query)
enum { QUERY_SHARED = 8, QUERY_OR_NEXT = 16 };

#define MOST_READ_BYTES 4096

bool opal_mapping_parse(const char *line, struct opal_mapping *mapping)
{
    char *next;
    mapping->start = (char *)(uintptr_t)strtoull(line, &next, 16);
    if (*next != '-')
        return false;
    mapping->end = (char *)(uintptr_t)strtoull(next + 1, &next, 16);
    mapping->protection = (next[1] == 'r' ? PROT_READ : 0) | (next[2] == 'w' ? PROT_WRITE : 0) |
                          (next[3] == 'x' ? PROT_EXEC : 0);
    mapping->shared = next[4] == 's';
    mapping->position = strtoull(next + 5, &next, 16);
    mapping->inode = strtoull(strchr(next + 1, ' '), NULL, 10);
    return true;
}

/* It stays open, so that a fork at the limit of descriptors can still look. */
static struct opal_mutex mutex;
static int maps = -1;

/* The kernel formats only as many lines as are asked for, and the heap is among the first. */
static size_t read_bytes_at(off_t position)
{
    return position < 1024 ? 256 : MOST_READ_BYTES;
}

/* A line's start holds all that is parsed, and the rest is a path of any length. */
static bool scan(const char *address, struct opal_mapping *mapping)
{
    char text[MOST_READ_BYTES], line[128];
    size_t length = 0;
    ssize_t got;
    for (off_t position = 0; (got = pread(maps, text, read_bytes_at(position), position)) > 0;
         position += got)
        for (const char *next = text; next < text + got; next++) {
            if (length < sizeof line - 1)
                line[length++] = *next;
            if (*next != '\n')
                continue;
            line[length] = '\0';
            length = 0;
            if (opal_mapping_parse(line, mapping) && mapping->end > address)
                return true;
        }
    return false;
}

bool opal_mapping_find(const void *address, struct opal_mapping *mapping)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    if (maps < 0 && (maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    struct query query = {.size = sizeof query, .flags = QUERY_OR_NEXT, .address = (uintptr_t)address};
    bool found = ioctl(maps, QUERY, &query) == 0;
    *mapping =
        (struct opal_mapping){.start = (char *)(uintptr_t)query.start,
                              .end = (char *)(uintptr_t)query.end,
                              .protection = (int)query.permissions & (PROT_READ | PROT_WRITE | PROT_EXEC),
                              .shared = query.permissions & QUERY_SHARED,
                              .inode = query.inode,
                              .position = query.position};
    return found || scan(address, mapping);
}

bool opal_is_mapped(uintptr_t start, size_t bytes)
{
    size_t skew = start % getpagesize();
    return msync((void *)(start - skew), bytes + skew, MS_ASYNC) == 0;
}
