/* The limit on locked memory (`ulimit -l`), within which a card pins UCX's buffers and our windows.
 *
 * UCX waits for ever when it cannot pin a buffer of its own, so part of the limit is kept for those. */
#pragma once

#include "opal/base/compiler.h"

/* The limit that UCX needs on this node; 0 if the kernel shows no card. */
size_t ucx_least_pin_limit(void);

static inline bool ucx_sees_a_card(void)
{
    return ucx_least_pin_limit() > 0;
}

/* Raises the soft limit as far as it goes, and returns it; SIZE_MAX if it cannot restrict this process. */
size_t ucx_raise_pin_limit(void);
bool ucx_pinning_is_limited(void);
/* Whether that limit has room to register this much more. */
bool ucx_may_pin(size_t bytes);
