/* What the shared route and the profiler's advice both know about moving a window's pages (sm/moving.h). */
#pragma once

#include "opal/base/compiler.h"
#include "opal/base/timing.h"

/* The info key oriel_unmoved_because, of pages that might have moved otherwise. */
#define OMPI_OSC_NOT_ASKED_TO_SHARE "oriel_share_pages is false"
/* The same, of pages that need no move. */
#define OMPI_OSC_MAPPED_BY_XPMEM "XPMEM maps it where it is"

/* The time that it takes to move that much of a window's own memory into shared pages, and back. The first
 * few MiB cost double, because they are faulted in as small pages. */
static inline uint64_t ompi_osc_move_cost_ns(uint64_t bytes)
{
    const uint64_t bytes_in_small_pages = UINT64_C(3) << 20;
    return OPAL_MOVE_FIXED_NS + (bytes + OPAL_MIN(bytes, bytes_in_small_pages)) / 1024 * OPAL_MOVE_NS_PER_KIB;
}
