/* What this process holds of the system's resources. */
#pragma once

#include "check.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* A line of /proc/self/status, such as "VmRSS:" (in KiB) or "Threads:". */
static inline long status_value(const char *key)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtol(line + strlen(key), NULL, 10);
    fclose(status);
    CHECK(value >= 0);
    return value;
}

static inline long mapping_count(void)
{
    long lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static inline long descriptor_count(void)
{
    long entries = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        entries++;
    closedir(folder);
    return entries;
}

/* Of the pages that lie wholly in the range. */
static inline long resident_bytes(const char *base, long bytes)
{
    long page = getpagesize(), skipped = (long)(-(uintptr_t)base % page), pages = (bytes - skipped) / page;
    unsigned char *resident = malloc(pages);
    CHECK_EQ(mincore((void *)(base + skipped), pages * page, resident), 0);
    long count = 0;
    for (long i = 0; i < pages; i++)
        count += resident[i] & 1;
    free(resident);
    return count * page;
}

/* Where the administrator has set that, one touch brings in 2 MiB. */
static inline bool segment_gets_huge_pages_unasked(void)
{
    char line[128] = "";
    FILE *setting = fopen("/sys/kernel/mm/transparent_hugepage/shmem_enabled", "r");
    bool is_known = setting && fgets(line, sizeof line, setting);
    if (setting)
        fclose(setting);
    return is_known && (strstr(line, "[always]") || strstr(line, "[within_size]") || strstr(line, "[force]"));
}

/* Sanitizers hold freed memory back and map their own. */
static inline void skip_if_instrumented(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    test_skip("a sanitizer changes how much memory is held");
#endif
}
