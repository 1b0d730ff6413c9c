/* Copying runs of bytes that are often too short to be worth a call. */
#pragma once

#include "opal/base/bulk_copy.h"

#include <string.h>

/* For `unit` <= `bytes` <= 2 * `unit`: the first and the last unit cover the run. */
OPAL_INLINE void ompi_copy_ends(char *to, const char *from, size_t bytes, size_t unit)
{
    char head[32], tail[32];
    memcpy(head, from, unit);
    memcpy(tail, from + bytes - unit, unit);
    memcpy(to, head, unit);
    memcpy(to + bytes - unit, tail, unit);
}

/* The runs may overlap, and may be null if empty. */
OPAL_INLINE void ompi_copy_run(void *to, const void *from, size_t bytes)
{
    if (bytes > 32)
        opal_copy(to, from, bytes);
    else if (bytes > 16)
        ompi_copy_ends(to, from, bytes, 16);
    else if (bytes >= 8)
        ompi_copy_ends(to, from, bytes, 8);
    else if (bytes >= 4)
        ompi_copy_ends(to, from, bytes, 4);
    else if (bytes >= 2)
        ompi_copy_ends(to, from, bytes, 2);
    else if (bytes == 1)
        *(char *)to = *(const char *)from;
}
