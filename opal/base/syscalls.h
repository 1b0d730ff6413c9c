/* Linux calls and constants that glibc 2.28 lacks. */
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* Advice for madvise. A kernel before 5.14 answers the first two with EINVAL, and one before 6.1 the last. */
#define OPAL_MADV_POPULATE_READ 22
#define OPAL_MADV_POPULATE_WRITE 23
#define OPAL_MADV_COLLAPSE 25

static inline pid_t opal_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}
