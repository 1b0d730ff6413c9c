/* The limit on locked memory (`ulimit -l`), within which a card pins UCX's buffers and our windows.
 *
 * UCX waits for ever when it cannot pin a buffer of its own, so part of the limit is kept for those. */
#pragma once

#include "opal/base/compiler.h"

#define UCX_RESERVED_PIN_BYTES ((size_t)256 << 20)

/* Raises the soft limit as far as it goes, and returns it; SIZE_MAX if it cannot restrict this process. */
size_t ucx_raise_pin_limit(void);
/* Whether that limit has room to register this much more. */
bool ucx_may_pin(size_t bytes);
