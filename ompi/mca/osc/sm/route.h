/* The shared route, to a near peer or to ourselves: loads and stores where its memory is mapped, and
 * cross-memory attach where that beats a message. Whatever it takes is complete when the call returns. */
#pragma once

#include "ompi/mca/osc/base/providers.h"

struct osc_sm_route {
    struct osc_route route;
    int process;
    uint64_t address;       /* of the window, in the peer's address space */
    uint64_t memory_offset; /* of the view, if this route has mapped pages that moved late */
    uint64_t bytes_by_cross_memory;
    uint64_t time_lost_ns, latest_offset; /* see moving.h */
    struct osc_sm_pace *pace;             /* of long transfers; NULL before the first */
    bool may_move;
    bool round_trip_is_counted; /* the time lost includes the wait for the messages on their way */
};

extern OPAL_HIDDEN const struct osc_route_class osc_sm_route_class;
extern OPAL_HIDDEN const struct osc_sync osc_sm_sync;

/* attach.c: carries out a short batch of messages if the target is not there to do it. */
bool osc_sm_stand_in(struct osc_route *route, bool is_late);

/* bulk.c: takes a long dense put or get on private memory, by attach or by messages. */
#define OSC_SM_SMALLEST_BULK (16 << 10)
int osc_sm_transfer_bulk(struct osc_sm_route *route, const struct ompi_rma *rma);
