/* What this process holds of the system's resources. */
#pragma once

#include "check.h"

#include <dirent.h>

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

/* Sanitizers hold freed memory back and map their own. */
static inline void skip_if_instrumented(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    test_skip("a sanitizer changes how much memory is held");
#endif
}
