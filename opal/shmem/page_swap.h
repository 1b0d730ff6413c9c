/* Replacing the pages behind an address, and keeping their bytes. Ranges are whole pages.
 *
 * The caller holds the lock of every VCI, which keeps the helper threads out, and calls these between
 * opal_page_swap_begin and opal_page_swap_end, which keep out signal handlers and other ranks. A failure
 * half-way ends the job. */
#pragma once

#include "opal/base/compiler.h"

#include <signal.h>

/* Unless `patient`, gives up on a rank that stays in the middle of a copy. */
bool opal_page_swap_begin(sigset_t *earlier, bool patient);
void opal_page_swap_end(const sigset_t *earlier);

/* Into the segment, where `view` shows `offset`. No other thread may write. */
void opal_page_swap_in(char *start, size_t bytes, char *view, uint64_t offset);
/* Back to anonymous memory. No other thread may read or write. */
void opal_page_swap_out(char *start, size_t bytes, uint64_t offset);
