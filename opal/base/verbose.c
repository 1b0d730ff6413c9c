#include "opal/base/verbose.h"

#include "opal/pm/pm.h"

#include <stdarg.h>
#include <stdio.h>

void opal_verbose(const char *framework, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d: %s: %s\n", opal_job.rank, framework, text);
}
