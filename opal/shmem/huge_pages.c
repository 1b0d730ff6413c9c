#include "opal/shmem/huge_pages.h"

#include "opal/base/fatal.h"
#include "opal/base/syscalls.h"
#include "opal/base/timing.h"
#include "opal/shmem/segment_files.h"
#include "opal/wait/chore.h"
#include "opal/wait/mutex.h"
#include "opal/wait/wait.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE OPAL_HUGE_PAGE_BYTES
#define SMALLEST_PAGE 4096
#define NUMA_SAMPLE_BYTES (64 << 10)

#define LOOKS_PER_TURN 32

static struct opal_mutex mutex;
static LIST_HEAD(, opal_huge_page_watch) watches;
static struct opal_huge_page_watch *current; /* NULL between two passes */
static uint64_t rest_between_passes_ns;

/* Moves `*start` up to the first huge page, and returns the bytes of all. */
static size_t whole_huge_pages(char **start, size_t bytes)
{
    size_t skipped = -(uintptr_t)*start % HUGE;
    *start += skipped;
    return bytes > skipped ? (bytes - skipped) / HUGE * HUGE : 0;
}

void opal_huge_pages_create(char *start, size_t bytes)
{
    bytes = whole_huge_pages(&start, bytes);
    /* The kernel collapses nothing that is wholly untouched, and copies whatever is touched. */
    for (size_t at = 0; at < bytes; at += HUGE)
        madvise(start + at, 1, OPAL_MADV_POPULATE_WRITE);
    if (bytes)
        madvise(start, bytes, OPAL_MADV_COLLAPSE);
}

bool opal_pages_are_mostly_touched(char *start, size_t bytes)
{
    unsigned char resident[HUGE / SMALLEST_PAGE];
    size_t page_bytes = getpagesize(), untouched = 0;
    for (size_t at = 0; at < bytes && untouched <= bytes / 8; at += HUGE) {
        size_t step = OPAL_MIN(bytes - at, HUGE);
        if (mincore(start + at, step, resident))
            return false;
        for (size_t page = 0; page * page_bytes < step; page++)
            untouched += resident[page] & 1 ? 0 : page_bytes;
    }
    return untouched <= bytes / 8;
}

/* A huge page lies on one node, so making one would undo what first touch has placed on several. */
static bool lies_on_one_numa_node(char *huge_page)
{
    int first = -1;
    for (size_t at = 0; at < HUGE; at += NUMA_SAMPLE_BYTES) {
        int node;
        /* Asking about an untouched page would place it. */
        if (!opal_pages_are_mostly_touched(huge_page + at, SMALLEST_PAGE) ||
            syscall(SYS_get_mempolicy, &node, NULL, 0, huge_page + at, MPOL_F_NODE | MPOL_F_ADDR))
            continue;
        if (first >= 0 && node != first)
            return false;
        first = node;
    }
    return true;
}

/* False if it is worth trying again: too few pages are there, one is busy, or no huge page is free. */
static bool collapse_if_used(char *huge_page)
{
    return opal_pages_are_mostly_touched(huge_page, HUGE) &&
           (!lies_on_one_numa_node(huge_page) || madvise(huge_page, HUGE, OPAL_MADV_COLLAPSE) == 0 ||
            (errno != EAGAIN && errno != ENOMEM));
}

void opal_huge_pages_create_for_copy(char *start, char *source, size_t bytes)
{
    char *first = start;
    bytes = whole_huge_pages(&first, bytes);
    for (size_t at = 0; at < bytes; at += HUGE)
        if (opal_pages_are_mostly_touched(source + (first - start) + at, HUGE))
            opal_huge_pages_create(first + at, HUGE);
}

bool opal_huge_pages_collapse_used(char *start, size_t bytes)
{
    bytes = whole_huge_pages(&start, bytes);
    for (size_t at = 0; at < bytes; at += HUGE)
        if (!collapse_if_used(start + at))
            return false;
    return true;
}

static void unwatch(struct opal_huge_page_watch *watch)
{
    if (!watch->settled)
        return;
    if (current == watch)
        current = LIST_NEXT(watch, link);
    LIST_REMOVE(watch, link);
    free(watch->settled);
    watch->settled = NULL;
}

/* Looks at one huge page, and moves on. True if that has settled it. */
static bool look_at_next(void)
{
    struct opal_huge_page_watch *watch = current;
    size_t index = watch->next++;
    if (watch->next == watch->count) {
        watch->next = 0;
        current = LIST_NEXT(watch, link);
    }
    if (watch->settled[index] || !collapse_if_used(watch->start + index * HUGE))
        return false;
    watch->settled[index] = true;
    if (--watch->unsettled == 0)
        unwatch(watch);
    return true;
}

/* A turn copies at most one huge page, since a call of the program's waits for it. */
static uint64_t take_turn(void)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    uint64_t began_ns = opal_now_ns();
    bool found = false;
    current = current ?: LIST_FIRST(&watches);
    for (int looks = 0; current && !found && looks < LOOKS_PER_TURN; looks++)
        found = look_at_next();
    if (LIST_EMPTY(&watches))
        return 0;
    if (found)
        rest_between_passes_ns = OPAL_HUGE_PAGE_FIRST_REST_NS;
    uint64_t rest_ns = 1 + OPAL_HUGE_PAGE_REST_FACTOR * (opal_now_ns() - began_ns);
    if (current)
        return rest_ns;
    rest_between_passes_ns = OPAL_MIN(2 * rest_between_passes_ns, OPAL_HUGE_PAGE_LONGEST_REST_NS);
    return rest_ns + rest_between_passes_ns;
}

void opal_huge_pages_watch(struct opal_huge_page_watch *watch, char *start, size_t bytes)
{
    static struct opal_chore chore = {.run = take_turn};
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    size_t count = whole_huge_pages(&start, bytes) / HUGE;
    if (!count)
        return;
    *watch = (struct opal_huge_page_watch){
        .start = start, .count = count, .unsettled = count, .settled = opal_calloc(count, sizeof(bool))};
    LIST_INSERT_HEAD(&watches, watch, link);
    rest_between_passes_ns = OPAL_HUGE_PAGE_FIRST_REST_NS;
    opal_chore_schedule(&chore, OPAL_HUGE_PAGE_FIRST_REST_NS);
}

void opal_huge_pages_unwatch(struct opal_huge_page_watch *watch)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    unwatch(watch);
}
