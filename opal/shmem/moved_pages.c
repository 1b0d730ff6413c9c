#include "opal/shmem/moved_pages.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/shmem/segment.h"
#include "opal/wait/guard.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Pages move in steps, so that no more than this is ever held twice. */
#define STEP_BYTES (16 << 20)

struct range {
    char *start, *end;
    char *copy_for_child;
    struct range *next;
};

static struct range *shared_ranges;

static uint64_t offset_of(const char *address)
{
    return opal_segment_mirror(opal_job.local_rank) + (uintptr_t)address;
}

/* Finds the first stretch of [*start, limit) that no shared range covers. */
static bool next_uncovered(char **start, char **end, char *limit)
{
    for (const struct range *range = shared_ranges; range;)
        if (range->start <= *start && *start < range->end) {
            *start = range->end;
            range = shared_ranges;
        } else {
            range = range->next;
        }
    *end = limit;
    for (const struct range *range = shared_ranges; range; range = range->next)
        if (*start < range->start && range->start < *end)
            *end = range->start;
    return *start < limit;
}

static bool on_this_stack(const char *start, const char *end)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return true;
    void *low;
    size_t bytes;
    pthread_attr_getstack(&attributes, &low, &bytes);
    pthread_attr_destroy(&attributes);
    return start < (char *)low + bytes && (char *)low < end;
}

static bool is_private_anonymous(const char *start, const char *end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uintptr_t reached = (uintptr_t)start;
    char *line = NULL;
    size_t capacity = 0;
    while (reached < (uintptr_t)end && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, &rest, 16);
        if (high <= reached)
            continue;
        const char *anonymous = " rw-p 00000000 00:00 0 ";
        if (low > reached || strncmp(rest, anonymous, strlen(anonymous)) != 0 || strstr(rest, "[stack"))
            break;
        reached = high;
    }
    free(line);
    fclose(maps);
    return reached >= (uintptr_t)end;
}

static void must(bool succeeded)
{
    if (!succeeded)
        opal_fatal("cannot move a window's pages: %s", strerror(errno));
}

/* Pages of zeroes, which untouched ones are, stay holes. */
static void move_in(char *start, size_t bytes)
{
    size_t page = getpagesize();
    char *shared =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, opal_job.segment_fd, (off_t)offset_of(start));
    must(shared != MAP_FAILED);
    for (size_t at = 0; at < bytes; at += page)
        if (start[at] || memcmp(start + at, start + at + 1, page - 1) != 0)
            memcpy(shared + at, start + at, page);
    munmap(shared, bytes);
    must(mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, opal_job.segment_fd,
              (off_t)offset_of(start)) != MAP_FAILED);
}

static void copy_touched_pages(char *to, const char *start, size_t bytes)
{
    off_t first = (off_t)offset_of(start), limit = first + (off_t)bytes, data = first;
    while ((data = lseek(opal_job.segment_fd, data, SEEK_DATA)) >= 0 && data < limit) {
        off_t hole = lseek(opal_job.segment_fd, data, SEEK_HOLE);
        must(hole > data);
        hole = OPAL_MIN(hole, limit);
        for (ssize_t done; data < hole; data += done) {
            done = pread(opal_job.segment_fd, to + (data - first), hole - data, data);
            must(done > 0);
        }
    }
}

static char *map_private(char *where, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0);
    char *address = mmap(where, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    must(address != MAP_FAILED);
    return address;
}

/* In place, so that the pages rejoin their neighbours' mapping and realloc can move them again. */
static void move_out(char *start, size_t bytes)
{
    copy_touched_pages(map_private(start, bytes), start, bytes);
    opal_segment_discard(offset_of(start), bytes);
}

static void move_uncovered(char *start, char *limit, void (*move)(char *, size_t))
{
    for (char *end; next_uncovered(&start, &end, limit); start = end) {
        end = start + OPAL_MIN(end - start, STEP_BYTES);
        move(start, end - start);
    }
}

static void before_fork(void)
{
    opal_guard_enter();
    for (struct range *range = shared_ranges; range; range = range->next) {
        range->copy_for_child = map_private(NULL, range->end - range->start);
        copy_touched_pages(range->copy_for_child, range->start, range->end - range->start);
    }
}

static void after_fork_in_parent(void)
{
    for (struct range *range = shared_ranges; range; range = range->next)
        munmap(range->copy_for_child, range->end - range->start);
    opal_guard_leave();
}

static void after_fork_in_child(void)
{
    while (shared_ranges) {
        struct range *range = shared_ranges;
        size_t bytes = range->end - range->start;
        if (mremap(range->copy_for_child, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, range->start) ==
            MAP_FAILED)
            abort();
        shared_ranges = range->next;
        free(range);
    }
    opal_guard_leave();
}

uint64_t opal_pages_share(void *start, size_t bytes)
{
    char *limit = (char *)start + bytes;
    if ((uintptr_t)limit > OPAL_SLICE_BYTES / 2 || on_this_stack(start, limit))
        return 0;
    for (char *from = start, *end; next_uncovered(&from, &end, limit); from = end)
        if (!is_private_anonymous(from, end))
            return 0;

    static bool watching_forks;
    if (!watching_forks && pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
        return 0;
    watching_forks = true;

    move_uncovered(start, limit, move_in);
    struct range *range = opal_malloc(sizeof *range);
    *range = (struct range){.start = start, .end = limit, .next = shared_ranges};
    shared_ranges = range;
    return offset_of(start);
}

void opal_pages_unshare(void *start, size_t bytes)
{
    struct range **link = &shared_ranges;
    while ((*link)->start != start || (*link)->end != (char *)start + bytes)
        link = &(*link)->next;
    struct range *range = *link;
    *link = range->next;
    move_uncovered(range->start, range->end, move_out);
    free(range);
}
