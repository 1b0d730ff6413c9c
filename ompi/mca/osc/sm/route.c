#include "ompi/mca/osc/sm/route.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/lenient.h"
#include "ompi/mca/osc/base/apply.h"
#include "ompi/mca/osc/sm/moving.h"
#include "ompi/request/request.h"
#include "opal/base/timing.h"
#include "opal/shmem/segment.h"

#include <stdlib.h>

static OPAL_NOINLINE void apply_by_cursor(struct ompi_osc_stripe *stripes, const struct ompi_rma *rma,
                                          struct ompi_buffer memory, uintptr_t shift)
{
    struct ompi_cursor cursors[3];
    struct ompi_osc_long_update update = {stripes, rma->low, rma->high, 0};
    osc_apply(&(struct osc_work){.action = rma->action,
                                 .kind = memory.type->kind,
                                 .kernel = rma->op->kernel[memory.type->kind],
                                 .target = osc_cursor_at(&cursors[0], memory, rma->skip),
                                 .origin = osc_cursor_at(&cursors[1], rma->origin, 0),
                                 .result = osc_cursor_at(&cursors[2], rma->result, rma->skip),
                                 .bytes = rma->bytes,
                                 .low = rma->low,
                                 .high = rma->high,
                                 .update = &update,
                                 .shift = shift});
    ompi_osc_end_long_update(&update);
}

OPAL_INLINE void apply_typed(struct ompi_osc_stripe *stripes, const struct ompi_rma *rma, uintptr_t shift)
{
    struct ompi_buffer memory = rma->target;
    memory.base = (void *)((uintptr_t)memory.base + shift);
    if (rma->bytes == ompi_buffer_bytes(memory) &&
        ompi_osc_applies_whole(rma->action, memory.type, rma->low, rma->high))
        ompi_osc_apply_whole(rma->action, rma->op, memory, rma->origin, rma->result, stripes, rma->low,
                             rma->high);
    else
        apply_by_cursor(stripes, rma, memory, shift);
}

/* What a dense operation is at its target. */
OPAL_INLINE struct ompi_osc_run run_of(const struct ompi_rma *rma)
{
    return (struct ompi_osc_run){.action = rma->action,
                                 .kind = rma->target.type->kind,
                                 .op = rma->op,
                                 .offset = rma->low,
                                 .bytes = rma->bytes,
                                 .origin = rma->origin.base,
                                 .compare = rma->compare,
                                 .result = rma->result.base};
}

OPAL_INLINE int done(const struct ompi_rma *rma)
{
    if (rma->request)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    return MPI_SUCCESS;
}

/* Nothing of this route's is ever incomplete, but a flush of messages is time lost to private memory. */
static uint64_t begin_flush(struct osc_route *route, enum osc_flush_mode mode)
{
    struct osc_sm_route *own = (struct osc_sm_route *)route;
    if (!osc_route_is_busy(route->peer, OSC_MESSAGES))
        return 0;
    osc_sm_count_time_lost(own, mode == OSC_FLUSH_LOCALLY || own->round_trip_is_counted
                                    ? OPAL_UNMAPPED_OPERATION_NS
                                    : OPAL_UNMAPPED_ROUND_TRIP_NS);
    own->round_trip_is_counted = false;
    return 0;
}

/* A window offset plus `shift` is an address of ours. An accumulate first waits for our earlier messages,
 * which it must not overtake. */
static OPAL_NOINLINE int transfer_mapped(struct osc_route *route, const struct ompi_rma *rma, uintptr_t shift)
{
    struct osc_peer *peer = route->peer;
    if (OPAL_UNLIKELY(osc_route_is_busy(peer, OSC_MESSAGES)) && rma->action >= OMPI_RMA_ACCUMULATE) {
        begin_flush(route, OSC_FLUSH_REMOTELY);
        osc_route_flush(peer, OSC_MESSAGES, OSC_FLUSH_REMOTELY);
    }
    if (rma->dense) {
        struct ompi_osc_run run = run_of(rma);
        ompi_osc_apply_run((char *)(rma->low + shift), peer->core.view.stripes, &run);
    } else {
        apply_typed(peer->core.view.stripes, rma, shift);
    }
    return done(rma);
}

static OPAL_NOINLINE void count_operation(struct osc_sm_route *own, const struct ompi_rma *rma)
{
    /* A batch with a fetch costs a round trip even if only its request is waited for, so that is counted
     * here. Any other batch is counted by its flush. */
    bool starts_trip = rma->notifies;
    if (!osc_route_is_busy(own->route.peer, OSC_MESSAGES))
        starts_trip |= own->round_trip_is_counted = rma->result.type;
    own->latest_offset = rma->low;
    osc_sm_count_time_lost(own, (starts_trip ? OPAL_UNMAPPED_ROUND_TRIP_NS : OPAL_UNMAPPED_OPERATION_NS) +
                                    rma->bytes / OPAL_UNMAPPED_BYTES_PER_NS);
}

OPAL_INLINE int transfer_private(struct osc_route *route, const struct ompi_rma *rma)
{
    struct osc_sm_route *own = (struct osc_sm_route *)route;
    if (own->may_move)
        count_operation(own, rma);
    return rma->bytes >= OSC_SM_SMALLEST_BULK ? osc_sm_transfer_bulk(own, rma) : OSC_DECLINED;
}

static OPAL_NOINLINE int transfer_across_regions(struct osc_route *route, const struct ompi_rma *rma)
{
    struct osc_peer *peer = route->peer;
    struct ompi_cursor addresses;
    ompi_buffer_cursor(rma->target, &addresses);
    size_t bytes = ompi_buffer_bytes(rma->target);
    bool writes = rma->origin.type;
    if (peer == osc_self(peer->module)) {
        if (osc_regions_serve(peer, addresses, bytes, writes))
            return transfer_mapped(route, rma, 0);
    } else if (osc_regions_cover(peer, addresses, bytes)) {
        return transfer_private(route, rma);
    } else if (opal_param.osc_lenient) {
        /* Only the target knows what it has mapped. */
        ompi_lenient_warn_of_unattached(opal_job.rank, osc_process_of(peer));
        return OSC_DECLINED;
    }
    return ompi_fail(MPI_ERR_RMA_RANGE,
                     "addresses %#" PRIx64 "..%#" PRIx64
                     " lie outside the memory that rank %d has attached to its %s%s",
                     rma->low, rma->high - 1, rma->rank, ompi_osc_label(peer->module->window),
                     ompi_lenient_advice_on_unattached());
}

static OPAL_NOINLINE int transfer_dynamic(struct osc_route *route, const struct ompi_rma *rma)
{
    struct osc_peer *peer = route->peer;
    uintptr_t shift;
    enum osc_placement placement = osc_regions_place(peer, rma->low, rma->high, &shift);
    if (placement == OSC_IN_MAPPED_REGION)
        return transfer_mapped(route, rma, shift);
    if (placement == OSC_IN_PRIVATE_REGION)
        return transfer_private(route, rma);
    return transfer_across_regions(route, rma);
}

static int transfer(struct osc_route *route, const struct ompi_rma *rma)
{
    const struct ompi_osc_view *view = &route->peer->core.view;
    if (rma->low >= view->first && rma->high - view->first <= view->mapped_bytes)
        return transfer_mapped(route, rma, (uintptr_t)view->base - view->first);
    if (view->region.detaches)
        return transfer_dynamic(route, rma);
    if (OPAL_LIKELY(route->peer->core.mapped_late || !OPAL_OBSERVE(route->peer->control->move.memory_offset)))
        return transfer_private(route, rma);
    osc_sm_map_moved_pages((struct osc_sm_route *)route);
    return transfer(route, rma);
}

static void describe(const struct osc_route *route, MPI_Info info)
{
    osc_describe_route(info, "cross_memory", ((const struct osc_sm_route *)route)->bytes_by_cross_memory);
}

static void close_route(struct osc_route *route)
{
    uint64_t offset = ((const struct osc_sm_route *)route)->memory_offset;
    if (offset)
        opal_segment_unmap(offset, route->peer->core.view.mapped_bytes);
    free(((struct osc_sm_route *)route)->pace);
    free(route);
}

const struct osc_route_class osc_sm_route_class = {.kind = OSC_SHARED,
                                                   .transfer = transfer,
                                                   .begin_flush = begin_flush,
                                                   .describe = describe,
                                                   .close = close_route,
                                                   .stand_in = osc_sm_stand_in};
