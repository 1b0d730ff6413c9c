#include "opal/base/sanitizer.h"

#include "opal/base/fatal.h"

#include <search.h>
#include <stdlib.h>

#define RED_ZONE_BYTES 1024
#define IF_LOADED __attribute__((weak, visibility("default")))

// NOLINTBEGIN(bugprone-reserved-identifier)
IF_LOADED void __asan_poison_memory_region(const volatile void *address, size_t bytes);
IF_LOADED void __asan_unpoison_memory_region(const volatile void *address, size_t bytes);
IF_LOADED void *__asan_region_is_poisoned(void *address, size_t bytes);
IF_LOADED void __asan_report_load_n(void *address, long bytes);
IF_LOADED void __asan_report_store_n(void *address, long bytes);
IF_LOADED void __tsan_acquire(void *lock);
IF_LOADED void __tsan_release(void *lock);
// NOLINTEND(bugprone-reserved-identifier)
IF_LOADED void AnnotateIgnoreWritesBegin(const char *file, int line);
IF_LOADED void AnnotateIgnoreWritesEnd(const char *file, int line);

struct red_zone {
    char *block, *zone;
};

bool opal_asan_is_watching, opal_tsan_is_watching;
static void *red_zones;
static OPAL_THREAD_LOCAL bool is_ignored;

/* A library that is built with the sanitizer must be checked on its ordinary paths. */
__attribute__((constructor)) static void look_for_sanitizers(void)
{
#ifndef __SANITIZE_ADDRESS__
    opal_asan_is_watching = __asan_region_is_poisoned;
#endif
#ifndef __SANITIZE_THREAD__
    opal_tsan_is_watching = __tsan_acquire;
#endif
}

void opal_asan_access(const void *address, size_t bytes, bool store)
{
    void *first_bad = __asan_region_is_poisoned((void *)address, bytes);
    if (first_bad)
        (store ? __asan_report_store_n : __asan_report_load_n)(first_bad, (long)bytes);
}

static int compare(const void *left, const void *right)
{
    const struct red_zone *a = left, *b = right;
    return (a->block > b->block) - (a->block < b->block);
}

size_t opal_red_zone_bytes(void)
{
    return __asan_poison_memory_region ? RED_ZONE_BYTES : 0;
}

void opal_red_zone_add(void *block, size_t bytes)
{
    if (!block || !opal_red_zone_bytes())
        return;
    struct red_zone *added = opal_malloc(sizeof *added);
    *added = (struct red_zone){block, (char *)block + bytes};
    tsearch(added, &red_zones, compare);
    __asan_poison_memory_region(added->zone, RED_ZONE_BYTES);
}

void opal_red_zone_remove(void *block)
{
    struct red_zone **found = tfind(&(struct red_zone){.block = block}, &red_zones, compare);
    if (!found)
        return;
    struct red_zone *removed = *found;
    __asan_unpoison_memory_region(removed->zone, RED_ZONE_BYTES);
    tdelete(removed, &red_zones, compare);
    free(removed);
}

void opal_tsan_after_lock(void *lock)
{
    __tsan_acquire(lock);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__); /* and reads, despite its name */
    is_ignored = true;
}

void opal_tsan_before_unlock(void *lock)
{
    opal_tsan_stop_ignoring();
    __tsan_release(lock);
}

void opal_tsan_stop_ignoring(void)
{
    if (is_ignored)
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    is_ignored = false;
}
