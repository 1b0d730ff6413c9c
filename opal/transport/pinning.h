/* The limit on locked memory (`ulimit -l`), within which a card pins its library's buffers and our windows.
 *
 * Those libraries wait for ever when they cannot pin a buffer of their own, so part of the limit is kept for
 * them. */
#pragma once

#include "opal/base/compiler.h"

/* UCX's buffers take some 75 MiB a card at the start, and grow under load. */
#define OPAL_PINNED_BYTES_PER_CARD ((size_t)256 << 20)

/* Raises the soft limit as far as it goes. Returns NULL, or a complaint if that is less than is `needed`. */
const char *opal_raise_pin_limit(size_t needed);
/* These two know of no limit before that call. */
bool opal_pinning_is_limited(void);
/* Whether the limit has room to register this much more. */
bool opal_may_pin(size_t bytes);
