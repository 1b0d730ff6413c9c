/* What the program's AddressSanitizer or ThreadSanitizer cannot see for itself, in a library built without
 * it. */
#pragma once

#include "opal/base/compiler.h"

extern OPAL_HIDDEN bool opal_asan_is_watching, opal_tsan_is_watching;

/* Has AddressSanitizer report the access, if it is bad. */
void opal_asan_access(const void *address, size_t bytes, bool store);

/* For an allocator that AddressSanitizer does not know: a block takes this many more bytes, and they are
 * poisoned while it lives. Callers hold the heap's mutex. */
size_t opal_red_zone_bytes(void);
void opal_red_zone_add(void *block, size_t bytes);
void opal_red_zone_remove(void *block);

/* ThreadSanitizer sees the library's calls of memcpy and malloc, but none of the atomics that order them, and
 * no other rank. So it is told of the calls' locks, as if they were one, and ignores a thread that holds any.
 */
OPAL_COLD void opal_tsan_after_lock(void *lock);
OPAL_COLD void opal_tsan_before_unlock(void *lock);
/* A process may not end while one of its threads is ignored. */
void opal_tsan_stop_ignoring(void);
