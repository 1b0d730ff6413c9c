/* Moving a process's own pages into the node's segment, at the same address, and back again.
 *
 * A page's offset follows from its address, so overlapping ranges agree on it. Nothing else may write
 * to the pages while they move. A forked child gets a private copy. Callers hold the guard. */
#pragma once

#include "opal/base/compiler.h"

/* `start` and `bytes` are whole pages. Returns their segment offset, or 0 with nothing changed if they
 * are not all private anonymous memory outside the stack. */
uint64_t opal_pages_share(void *start, size_t bytes);
/* Undoes one successful opal_pages_share. Pages become private once no other range holds them. */
void opal_pages_unshare(void *start, size_t bytes);
