/* What the shared route (sm/) does beyond any route's interface: it provides a window's memory, and makes as
 * much of it as it can reachable from the near peers. */
#pragma once

#include "ompi/mca/osc/base/route.h"

/* What a rank tells its near peers. Window bytes from `first`, for `mapped_bytes`, are at `memory_offset`. */
struct osc_exposure {
    int64_t error;
    struct ompi_osc_extent extent;
    uint64_t control_offset;
    uint64_t address, memory_offset, first, mapped_bytes;
};

/* Fills in the exposure's last four fields, unless there is an `error` already. Collective only for the
 * flavour MPI_WIN_FLAVOR_SHARED. */
int osc_shared_expose(struct osc_module *module, struct osc_exposure *exposure, int error);
/* Opens the route to each near peer, and sets `window->gets_messages` if they cannot map all our memory. */
int osc_shared_connect(struct osc_module *module, const struct osc_exposure *exposures);
/* Says how much of our memory has moved, and why the rest has not. */
void osc_shared_describe(const struct osc_module *module, MPI_Info info);
/* Once the routes are closed, and no other rank uses our memory any more. */
void osc_shared_withdraw(struct osc_module *module);

OPAL_COLD int osc_cannot_allocate(uint64_t bytes);
