/* Failing the job from inside the runtime, and the small allocations that may do so. */
#pragma once

#include "opal/base/compiler.h"

/* Prints "rank N: <message>" and ends the whole job. */
void opal_fatal(const char *format, ...) OPAL_PRINTF(1, 2) __attribute__((noreturn));

/* Lets the program run to its end, and then turns an exit status of 0 into this one. */
void opal_fail_at_exit(int status);

/* For the library's own bookkeeping: these never return NULL. Memory whose size the user chose is
 * allocated with malloc and reported as MPI_ERR_NO_MEM instead. */
void *opal_malloc(size_t bytes) __attribute__((returns_nonnull, malloc));
void *opal_calloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
/* Zeroes on cache lines of their own, for what one VCI writes often. */
void *opal_calloc_lines(size_t bytes) __attribute__((returns_nonnull, malloc));
void *opal_realloc(void *old, size_t bytes) __attribute__((returns_nonnull));
