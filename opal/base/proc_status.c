#include "opal/base/proc_status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t opal_proc_status_sum(const char *key, const char *other_key)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return OPAL_PROC_STATUS_UNREADABLE;
    uint64_t sum = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strstr(line, key) == line || (other_key && strstr(line, other_key) == line))
            sum += strtoull(strchr(line, ':') + 1, NULL, 10);
    fclose(status);
    return sum;
}
