/* Moving a window's private pages into the segment once their traffic has paid for it.
 *
 * An origin that reaches them by message or by cross-memory attach adds the time that it has lost to the
 * target's rent. When that equals the price of a move, the target makes one in its next progress, if it is
 * safe (opal/shmem/moved_pages.h). So no run loses much more than the better choice would have. */
#pragma once

#include "ompi/mca/osc/sm/route.h"
#include "opal/shmem/moved_pages.h"

/* Estimates that err low. */
#define OSC_SM_OPERATION_RENT_NS 15
#define OSC_SM_ROUND_TRIP_RENT_NS 300
#define OSC_SM_BYTES_PER_RENT_NS 20

/* What the owner keeps. */
struct osc_sm_moving {
    struct opal_page_range moved; /* of a window that is not dynamic */
    const char *reason;           /* why the latest pages that were considered stay */
    unsigned refusals;
    bool listed;
    struct osc_module *module;
    LIST_ENTRY(osc_sm_moving) link;
};

/* Moves offered pages at once, and fills in the exposure for them. */
void osc_sm_moving_begin(struct osc_sm_moving *moving, struct osc_module *module,
                         struct osc_exposure *exposure);
void osc_sm_moving_end(struct osc_sm_moving *moving);
void osc_sm_moving_describe(const struct osc_sm_moving *moving, MPI_Info info);

void osc_sm_hand_in_rent(struct osc_sm_route *route);
extern OPAL_HIDDEN uint64_t osc_sm_instalment_ns;

/* In instalments, since the target's counter is shared. */
OPAL_INLINE void osc_sm_pay_rent(struct osc_sm_route *route, uint64_t nanoseconds)
{
    if (OPAL_UNLIKELY((route->rent_ns += nanoseconds) >= osc_sm_instalment_ns))
        osc_sm_hand_in_rent(route);
}

/* Gives the peer a view of what it has moved since the window was made. */
void osc_sm_map_moved_pages(struct osc_sm_route *route);
