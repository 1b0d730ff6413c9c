/* Copying long runs of bytes: through the cache while they fit there, and past it once they do not. */
#pragma once

#include "opal/base/compiler.h"

/* Shorter runs are not worth the call. */
#define OPAL_SMALLEST_BULK_COPY (16 << 10)

/* As memmove, for at least that many bytes. */
void opal_bulk_copy(void *to, const void *from, size_t bytes);
