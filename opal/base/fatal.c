#include "opal/base/fatal.h"

#include "opal/base/assert.h"
#include "opal/base/module.h"
#include "opal/pm/pm.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void opal_fatal(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d: %s\n", opal_job.rank, message);
    opal_pm_abort(EXIT_FAILURE);
}

/* In glibc a second exit goes on with the handlers that are left, and those may flush the program's files. */
static void replace_success(int status, void *failure)
{
    if (status == EXIT_SUCCESS)
        exit((int)(intptr_t)failure);
}

void opal_fail_at_exit(int status)
{
    opal_keep_loaded((void *)replace_success);
    on_exit(replace_success, (void *)(intptr_t)status);
}

static void *granted(void *memory, size_t bytes)
{
    if (!memory)
        opal_fatal("out of memory: cannot allocate %zu bytes", bytes);
    return memory;
}

void *opal_malloc(size_t bytes)
{
    return granted(malloc(bytes ? bytes : 1), bytes);
}

void *opal_calloc(size_t count, size_t size)
{
    return granted(calloc(count ? count : 1, size), count * size);
}

void *opal_calloc_lines(size_t bytes)
{
    bytes = opal_align_up(bytes, OPAL_CACHE_LINE);
    return memset(granted(aligned_alloc(OPAL_CACHE_LINE, bytes), bytes), 0, bytes);
}

void *opal_realloc(void *old, size_t bytes)
{
    return granted(realloc(old, bytes ? bytes : 1), bytes);
}

/* The signal brings a backtrace, which says more than the line does. */
void opal_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "rank %d: %s:%d: Oriel's invariant does not hold: %s\n", opal_job.rank, file, line,
            condition);
    abort();
}
