#include "opal/shmem/huge_pages.h"

#include "opal/shmem/segment_files.h"

#include <sys/mman.h>
#include <unistd.h>

#define COLLAPSE 25 /* glibc names it from 2.37 */
#define HUGE OPAL_HUGE_PAGE_BYTES
#define SMALLEST_PAGE 4096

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
        madvise(start + at, 1, MADV_POPULATE_WRITE);
    if (bytes)
        madvise(start, bytes, COLLAPSE);
}

static bool is_mostly_touched(char *huge_page)
{
    unsigned char resident[HUGE / SMALLEST_PAGE];
    size_t pages = HUGE / getpagesize(), touched = 0;
    if (mincore(huge_page, HUGE, resident))
        return false;
    for (size_t page = 0; page < pages; page++)
        touched += resident[page] & 1;
    return 2 * touched >= pages;
}

void opal_huge_pages_create_for_copy(char *start, char *source, size_t bytes)
{
    char *first = start;
    bytes = whole_huge_pages(&first, bytes);
    for (size_t at = 0; at < bytes; at += HUGE)
        if (is_mostly_touched(source + (first - start) + at))
            opal_huge_pages_create(first + at, HUGE);
}

bool opal_huge_pages_collapse_used(char *start, size_t bytes)
{
    bytes = whole_huge_pages(&start, bytes);
    for (size_t at = 0; at < bytes; at += HUGE)
        if (!is_mostly_touched(start + at) || madvise(start + at, HUGE, COLLAPSE))
            return false;
    return true;
}
