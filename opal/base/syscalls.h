/* Linux calls for which glibc 2.28 has no wrapper. */
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static inline pid_t opal_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}
