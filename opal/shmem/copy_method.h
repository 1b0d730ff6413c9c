/* Choosing how a long transfer crosses a node when the other rank is there to help.
 *
 * Two cores that share a cache copy through the ring about twice as fast as one reads by cross-memory
 * attach; cores that are far apart may be slower. So transfers are timed, for each peer and size. */
#pragma once

#include "opal/base/compiler.h"

enum opal_copy_method { OPAL_COPY_BY_RING, OPAL_COPY_BY_ATTACH };
/* Each has its own history, as each uses the methods in its own way. */
enum opal_copy_purpose { OPAL_COPY_FOR_MESSAGE, OPAL_COPY_FOR_WINDOW, OPAL_COPY_PURPOSES };

/* `peer` is a process on this node, and `bytes` is not 0. */
enum opal_copy_method opal_copy_method_choose(enum opal_copy_purpose purpose, int peer, size_t bytes);
void opal_copy_method_record(enum opal_copy_purpose purpose, int peer, size_t bytes,
                             enum opal_copy_method method, uint64_t nanoseconds);
void opal_copy_methods_finalize(void);
