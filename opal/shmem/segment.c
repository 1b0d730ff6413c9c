#include "opal/shmem/segment.h"

#include "opal/base/fatal.h"
#include "opal/transport/network.h"
#include "opal/wait/mutex.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

/* Mappings that nobody uses keep their page tables, up to these limits or until address space runs short. */
#define MOST_IDLE_MAPPINGS 256
#define MOST_IDLE_BYTES (UINT64_C(1) << 30)

struct mapping {
    uint64_t start, bytes;
    char *address;
    size_t users;
    TAILQ_ENTRY(mapping) idle_link;
};

static struct opal_mutex mutex;
static void *mappings;
static TAILQ_HEAD(, mapping) idle = TAILQ_HEAD_INITIALIZER(idle); /* the oldest first */
static uint64_t idle_mappings, idle_bytes;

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

static char *map_congruent(uint64_t start, size_t bytes)
{
    size_t spare = OPAL_GREATEST_ALIGNMENT;
    char *room = mmap(NULL, bytes + spare, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) {
        opal_segment_note_failure(ENOMEM);
        return NULL;
    }
    size_t before = (start - (uintptr_t)room) % spare;
    char *address = room + before;
    if (!opal_segment_map_at(address, start, bytes, MAP_SHARED)) {
        munmap(room, bytes + spare);
        return NULL;
    }
    if (before)
        munmap(room, before);
    munmap(address + bytes, spare - before);
    madvise(address, bytes, MADV_DONTDUMP); /* a core dump would fill the holes */
    return address;
}

static void wake(struct mapping *mapping)
{
    TAILQ_REMOVE(&idle, mapping, idle_link);
    idle_mappings--;
    idle_bytes -= mapping->bytes;
}

static void destroy(struct mapping *mapping)
{
    tdelete(mapping, &mappings, compare);
    munmap(mapping->address, mapping->bytes);
    free(mapping);
}

static void trim_idle(uint64_t most_mappings)
{
    for (struct mapping *oldest = TAILQ_FIRST(&idle), *next;
         oldest && (idle_mappings > most_mappings || idle_bytes > MOST_IDLE_BYTES); oldest = next) {
        next = TAILQ_NEXT(oldest, idle_link);
        wake(oldest);
        destroy(oldest);
    }
}

void *opal_segment_map(uint64_t offset, size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct mapping wanted = pieces_around(offset, bytes), *mapping;
    struct mapping **found = tfind(&wanted, &mappings, compare);
    if (found) {
        mapping = *found;
        if (!mapping->users)
            wake(mapping);
    } else {
        wanted.address = map_congruent(wanted.start, wanted.bytes);
        if (!wanted.address && idle_mappings) {
            trim_idle(0);
            wanted.address = map_congruent(wanted.start, wanted.bytes);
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

/* The owner may now discard these pages, while a card still holds them under our addresses. A network's
 * library forgets what it has registered when it sees this advice, which on shared memory changes no byte. */
static void tell_network(const struct mapping *mapping, uint64_t offset, size_t bytes)
{
    size_t skew = offset % getpagesize();
    if (opal_has_card())
        madvise(mapping->address + (offset - skew - mapping->start), bytes + skew, MADV_DONTNEED);
}

static void unmap(uint64_t offset, size_t bytes, uint64_t most_bytes_kept)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct mapping wanted = pieces_around(offset, bytes);
    struct mapping *mapping = *(struct mapping **)tfind(&wanted, &mappings, compare);
    tell_network(mapping, offset, bytes);
    if (--mapping->users)
        return;
    if (mapping->bytes > most_bytes_kept) {
        destroy(mapping);
        return;
    }
    TAILQ_INSERT_TAIL(&idle, mapping, idle_link);
    idle_mappings++;
    idle_bytes += mapping->bytes;
    trim_idle(MOST_IDLE_MAPPINGS);
}

void opal_segment_unmap(uint64_t offset, size_t bytes)
{
    unmap(offset, bytes, MOST_IDLE_BYTES);
}

void opal_segment_unmap_for_good(uint64_t offset, size_t bytes)
{
    unmap(offset, bytes, 0);
}
