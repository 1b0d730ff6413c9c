/* The kernel's counts for this process, from /proc/self/status. */
#pragma once

#include <stdint.h>

#define OPAL_PROC_STATUS_UNREADABLE UINT64_MAX

/* The sum of the numbers after the keys, such as "VmPin:", in KiB for memory. `other_key` may be NULL. */
uint64_t opal_proc_status_sum(const char *key, const char *other_key);
