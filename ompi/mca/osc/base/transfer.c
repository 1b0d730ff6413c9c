/* Choosing an operation's route, and completing what took the slow ones. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/apply.h"
#include "ompi/mca/osc/base/channel.h"
#include "ompi/request/request.h"

#include <inttypes.h>

static void transfer_mapped(struct ompi_osc_window *window, const struct ompi_rma *rma, uintptr_t shift)
{
    struct ompi_osc_target *target = &window->targets[rma->rank];
    if (OPAL_UNLIKELY(OPAL_OBSERVE(target->queued)) && rma->action >= OMPI_RMA_ACCUMULATE) {
        struct osc_channel *channel = osc_channel_to(window->module, rma->rank);
        osc_channel_await(channel, osc_channel_confirm(channel));
    }
    struct ompi_buffer memory = rma->target;
    memory.base = (void *)((uintptr_t)memory.base + shift);
    struct ompi_cursor cursors[3];
    osc_apply(&(struct osc_work){.action = rma->action,
                                 .kind = memory.type->kind,
                                 .kernel = rma->op ? rma->op->kernel[memory.type->kind] : NULL,
                                 .target = osc_cursor_at(&cursors[0], memory, rma->skip),
                                 .origin = osc_cursor_at(&cursors[1], rma->origin, 0),
                                 .result = osc_cursor_at(&cursors[2], rma->result, rma->skip),
                                 .compare = rma->compare,
                                 .bytes = rma->bytes,
                                 .stripes = target->stripes,
                                 .shift = shift});
}

/* For a near target of a dynamic window. */
static int place_dynamic(struct ompi_osc_window *window, const struct ompi_rma *rma, bool *mapped,
                         uintptr_t *shift)
{
    enum osc_placement placement = osc_regions_place(window->module, rma->rank, rma->low, rma->high, shift);
    *mapped = placement == OSC_IN_MAPPED_REGION;
    if (placement != OSC_NOT_IN_ONE_REGION)
        return MPI_SUCCESS;
    struct ompi_cursor addresses;
    ompi_buffer_cursor(rma->target, &addresses);
    if (!osc_regions_cover(window->module, rma->rank, addresses, ompi_buffer_bytes(rma->target)))
        return ompi_fail(MPI_ERR_RMA_RANGE,
                         "addresses %#" PRIx64 "..%#" PRIx64
                         " lie outside the memory that rank %d has attached to its %s",
                         rma->low, rma->high - 1, rma->rank, window->label);
    *mapped = rma->rank == window->rank;
    *shift = 0;
    return MPI_SUCCESS;
}

int osc_base_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct osc_module *module = window->module;
    const struct ompi_osc_target *target = &window->targets[rma->rank];
    bool mapped = rma->low >= target->first && rma->high - target->first <= target->mapped_bytes;
    uintptr_t shift = (uintptr_t)target->base - target->first;
    if (window->regions && module->peers[rma->rank].control) {
        int rc = place_dynamic(window, rma, &mapped, &shift);
        if (rc != MPI_SUCCESS)
            return rc;
    }
    if (mapped) {
        transfer_mapped(window, rma, shift);
    } else if (!osc_reach_in_bulk(module, rma)) {
        osc_channel_transfer(osc_channel_to(module, rma->rank), rma);
        return MPI_SUCCESS;
    }
    if (rma->request)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    return MPI_SUCCESS;
}

/* Sends what the channel holds, and returns the reply to wait for. Origin data has been copied, so only
 * fetches keep an operation from being complete locally. */
static uint64_t begin_flush(struct osc_channel *channel, bool only_locally)
{
    bool fetching = channel->fetches_seen < channel->fetches_asked;
    if (only_locally && !fetching) {
        if (channel->unsent)
            osc_channel_push(channel, 0);
        return 0;
    }
    if (channel->module->peers[channel->rank].control && !channel->module->in_fence)
        osc_channel_reach_in(channel);
    return osc_channel_confirm(channel);
}

static void flush_all(struct osc_module *module, bool only_locally)
{
    for (struct osc_channel *channel = LIST_FIRST(&module->unsettled), *next; channel; channel = next) {
        next = LIST_NEXT(channel, unsettled_link);
        uint64_t reply = begin_flush(channel, only_locally);
        if (reply > channel->replies_seen) {
            module->flushes_awaited += !channel->flush_awaits;
            channel->flush_awaits = OPAL_MAX(reply, channel->flush_awaits);
        }
    }
    OPAL_WAIT_UNTIL(module->flushes_awaited == 0);
}

int osc_base_flush(struct ompi_osc_window *window, int rank, bool only_locally)
{
    struct osc_module *module = window->module;
    if (rank == OMPI_OSC_ALL_RANKS) {
        flush_all(module, only_locally);
    } else if (OPAL_OBSERVE(window->targets[rank].queued)) {
        struct osc_channel *channel = osc_channel_to(module, rank);
        osc_channel_await(channel, begin_flush(channel, only_locally));
    }
    opal_full_fence();
    return osc_take_late_error(module);
}
