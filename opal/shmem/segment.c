#include "opal/shmem/segment.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>

/* Single pieces that nobody uses stay mapped, up to this many, until the address space runs short. */
#define MAX_IDLE_PIECES 256

struct mapping {
    uint64_t start, bytes;
    char *address;
    size_t users;
    LIST_ENTRY(mapping) idle_link;
};

static void *mappings;
static LIST_HEAD(, mapping) idle;
static int idle_pieces;

static int compare(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static struct mapping pieces_around(uint64_t offset, size_t bytes)
{
    uint64_t start = offset & ~(OPAL_PIECE_BYTES - 1);
    uint64_t end = opal_align_up(offset + OPAL_MAX(bytes, 1), OPAL_PIECE_BYTES);
    return (struct mapping){.start = start, .bytes = end - start};
}

static char *map_aligned(uint64_t start, size_t bytes)
{
    size_t spare = OPAL_PIECE_BYTES;
    char *room = mmap(NULL, bytes + spare, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = opal_align_up((uintptr_t)room, OPAL_PIECE_BYTES) - (uintptr_t)room;
    char *address = mmap(room + before, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                         opal_job.segment_fd, (off_t)start);
    if (address == MAP_FAILED) {
        munmap(room, bytes + spare);
        return NULL;
    }
    if (before)
        munmap(room, before);
    munmap(address + bytes, spare - before);
    madvise(address, bytes, MADV_DONTDUMP); /* a core dump would fill the holes */
    return address;
}

static void destroy(struct mapping *mapping)
{
    tdelete(mapping, &mappings, compare);
    munmap(mapping->address, mapping->bytes);
    free(mapping);
}

static void destroy_idle_pieces(void)
{
    for (struct mapping *mapping = LIST_FIRST(&idle), *next; mapping; mapping = next) {
        next = LIST_NEXT(mapping, idle_link);
        destroy(mapping);
    }
    LIST_INIT(&idle);
    idle_pieces = 0;
}

void *opal_segment_map(uint64_t offset, size_t bytes)
{
    struct mapping wanted = pieces_around(offset, bytes), *mapping;
    struct mapping **found = tfind(&wanted, &mappings, compare);
    if (found) {
        mapping = *found;
        if (!mapping->users) {
            LIST_REMOVE(mapping, idle_link);
            idle_pieces--;
        }
    } else {
        wanted.address = map_aligned(wanted.start, wanted.bytes);
        if (!wanted.address && idle_pieces) {
            destroy_idle_pieces();
            wanted.address = map_aligned(wanted.start, wanted.bytes);
        }
        if (!wanted.address)
            return NULL;
        mapping = opal_malloc(sizeof *mapping);
        *mapping = wanted;
        if (!tsearch(mapping, &mappings, compare))
            opal_fatal("out of memory");
    }
    mapping->users++;
    return mapping->address + (offset - mapping->start);
}

void opal_segment_unmap(uint64_t offset, size_t bytes)
{
    struct mapping wanted = pieces_around(offset, bytes);
    struct mapping *mapping = *(struct mapping **)tfind(&wanted, &mappings, compare);
    if (--mapping->users)
        return;
    if (mapping->bytes == OPAL_PIECE_BYTES && idle_pieces < MAX_IDLE_PIECES) {
        LIST_INSERT_HEAD(&idle, mapping, idle_link);
        idle_pieces++;
    } else {
        destroy(mapping);
    }
}

void opal_segment_discard(uint64_t offset, size_t bytes)
{
    fallocate(opal_job.segment_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes);
}

const char *opal_segment_failure(void)
{
    return "the address space is exhausted (see ulimit -v)";
}
