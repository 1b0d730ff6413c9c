#include "opal/shmem/page_swap.h"

#include "opal/base/fatal.h"
#include "opal/shmem/cross_memory.h"
#include "opal/shmem/huge_pages.h"
#include "opal/shmem/segment_files.h"
#include "opal/wait/vci.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Pages move in steps, so that no more than this is ever held twice. */
#define STEP_BYTES (16 << 20)

bool opal_page_swap_begin(sigset_t *earlier, bool patient)
{
    OPAL_ASSERT(opal_holds(OPAL_OBSERVE(opal_open_vcis)));
    if (!opal_cross_memory_bar(patient))
        return false;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, earlier);
    return true;
}

void opal_page_swap_end(const sigset_t *earlier)
{
    opal_cross_memory_admit();
    pthread_sigmask(SIG_SETMASK, earlier, NULL);
}

static void must(bool succeeded)
{
    if (!succeeded)
        opal_fatal("cannot move a window's pages: %s", strerror(errno));
}

static size_t step_at(const char *start, size_t left)
{
    return OPAL_MIN(left, STEP_BYTES - (uintptr_t)start % STEP_BYTES);
}

/* A mapping of its own for the first page makes mremap fail, so that realloc copies: it would carry the
 * offsets elsewhere, or grow into a neighbour's. */
static void keep_from_mremap(char *start)
{
    madvise(start, 1, MADV_RANDOM);
}

/* Pages of zeroes, which untouched ones are, stay holes. */
static void copy_used_pages(char *to, const char *from, size_t bytes)
{
    size_t page = getpagesize();
    for (size_t at = 0; at < bytes; at += page)
        if (from[at] || memcmp(from + at, from + at + 1, page - 1) != 0)
            memcpy(to + at, from + at, page);
}

void opal_page_swap_in(char *start, size_t bytes, char *view, uint64_t offset)
{
    for (size_t done = 0, step; done < bytes; done += step) {
        step = step_at(start + done, bytes - done);
        opal_huge_pages_create_for_copy(view + done, start + done, step);
        copy_used_pages(view + done, start + done, step);
        must(opal_segment_map_at(start + done, offset + done, step, MAP_SHARED));
    }
    keep_from_mremap(start);
}

/* In place, so that the pages rejoin their neighbours' mapping and realloc can move them again. */
void opal_page_swap_out(char *start, size_t bytes, uint64_t offset)
{
    for (size_t done = 0, step; done < bytes; done += step) {
        step = step_at(start + done, bytes - done);
        must(mmap(start + done, step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                  0) != MAP_FAILED);
        must(opal_segment_read(start + done, offset + done, step));
        opal_segment_punch(offset + done, step);
    }
}
