/* Copying long runs of bytes: through the cache while they fit there, and past it once they do not. */
#pragma once

#include "opal/base/compiler.h"

#include <string.h>

/* The C library does as well on shorter runs. */
#define OPAL_SMALLEST_BULK_COPY 512

/* As memmove, for at least that many bytes. */
void opal_bulk_copy(void *to, const void *from, size_t bytes);

/* As memmove. */
OPAL_INLINE void opal_copy(void *to, const void *from, size_t bytes)
{
    if (bytes < OPAL_SMALLEST_BULK_COPY)
        memmove(to, from, bytes);
    else
        opal_bulk_copy(to, from, bytes);
}
