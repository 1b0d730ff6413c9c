/* Moving a window's private pages into the segment once their traffic makes that worthwhile.
 *
 * An origin that reaches them by message or by cross-memory attach estimates the time that it has lost, and
 * adds it to a sum in the target's control block. When the sum equals the cost of a move, the target makes
 * one in its next progress, if that is safe (opal/shmem/moved_pages.h). So no run loses much more than the
 * better choice would have. */
#pragma once

#include "ompi/mca/osc/sm/route.h"
#include "opal/shmem/moved_pages.h"

/* What the owner keeps. */
struct osc_sm_moving {
    struct opal_page_range moved; /* of a window that is not dynamic */
    const char *reason;           /* why the latest pages that were considered stay */
    unsigned failed_attempts;
    bool is_candidate; /* its pages may move once they are busy */
    bool listed;
    struct osc_module *module;
    LIST_ENTRY(osc_sm_moving) link;
};

/* If the program has asked for an immediate move, this makes it and describes the pages in `info`. */
void osc_sm_moving_begin(struct osc_sm_moving *moving, struct osc_module *module, struct osc_part_info *info);
/* Once there is a control block: starts to count the time that origins lose, if the pages may move later. */
void osc_sm_moving_watch(struct osc_sm_moving *moving);
void osc_sm_moving_end(struct osc_sm_moving *moving);
void osc_sm_moving_describe(const struct osc_sm_moving *moving, MPI_Info info);

void osc_sm_report_time_lost(struct osc_sm_route *route);
extern OPAL_HIDDEN uint64_t osc_sm_report_interval_ns;

/* The target's sum is shared, so an origin adds to it only now and then. */
OPAL_INLINE void osc_sm_count_time_lost(struct osc_sm_route *route, uint64_t nanoseconds)
{
    if (OPAL_UNLIKELY((route->time_lost_ns += nanoseconds) >= osc_sm_report_interval_ns))
        osc_sm_report_time_lost(route);
}

/* Gives the peer a view of what it has moved since the window was made. */
void osc_sm_map_moved_pages(struct osc_sm_route *route);
