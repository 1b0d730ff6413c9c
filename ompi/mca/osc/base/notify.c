/* Notification counters (counter.h). A near origin adds to one itself when all its operations on that target
 * are complete; otherwise the notification follows them as a message. */
#include "ompi/coll/coll.h"
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/fatal.h"
#include "opal/shmem/heap.h"
#include "opal/shmem/segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static size_t bytes_of(int count)
{
    return opal_align_up(count * sizeof(ompi_osc_counter), OPAL_CACHE_LINE);
}

void osc_drop_counters(struct osc_module *module)
{
    struct ompi_osc_counters *counters = &module->window->counters;
    OSC_FOR_EACH_PEER (peer, module) {
        if (peer->counters_offset)
            opal_segment_unmap(peer->counters_offset, bytes_of(peer->core.mapped_counters));
        peer->counters_offset = 0;
        peer->core.mapped_counters = 0;
    }
    opal_heap_free((void *)counters->own, OPAL_HEAP_LIBRARY);
    free(counters->counts);
    *counters = (struct ompi_osc_counters){0};
}

static void adopt(struct osc_module *module, ompi_osc_counter *own, int count)
{
    osc_drop_counters(module);
    module->window->counters = (struct ompi_osc_counters){.own = own, .count = count};
    module->control->counters_offset = opal_heap_offset((void *)own, 0);
    osc_self(module)->core.counters = own;
    osc_self(module)->core.mapped_counters = count;
}

int osc_base_set_counters(struct ompi_osc_window *window, int count, int error)
{
    ompi_osc_counter *own = NULL;
    if (!error && count) {
        own = opal_heap_alloc(bytes_of(count), OPAL_CACHE_LINE, OPAL_HEAP_LIBRARY);
        if (own)
            memset((void *)own, 0, bytes_of(count));
        else
            error = osc_cannot_allocate(bytes_of(count));
    }
    /* After this exchange no rank is in an epoch, so nobody uses the old counters. */
    error = osc_base_agree(window, error, "set its notification counters");
    if (error) {
        opal_heap_free((void *)own, OPAL_HEAP_LIBRARY);
        return error;
    }
    adopt(window->module, own, count);
    int extremes[] = {count, -count};
    struct ompi_reduction greatest = {MPI_IN_PLACE, ompi_buffer_of(extremes, 2, MPI_INT), MPI_MAX};
    error = ompi_coll_allreduce(window->comm, &greatest, NULL);
    if (error || extremes[0] == -extremes[1])
        return error;
    window->counters.counts = opal_calloc(window->size, sizeof count);
    return ompi_coll_allgather_bytes(window->comm, &count, window->counters.counts, sizeof count);
}

int osc_map_counters(struct osc_peer *peer)
{
    if (peer->core.mapped_counters)
        return MPI_SUCCESS;
    int count = ompi_osc_counters_of(peer->module->window, peer->core.rank);
    peer->core.counters = opal_segment_map(peer->control->counters_offset, bytes_of(count));
    if (!peer->core.counters)
        return osc_cannot_allocate(bytes_of(count));
    peer->counters_offset = peer->control->counters_offset;
    OPAL_PUBLISH(peer->core.mapped_counters, count);
    return MPI_SUCCESS;
}

void ompi_osc_wake_counter(const struct ompi_osc_peer *owner, ompi_osc_counter *counter)
{
    atomic_fetch_and(counter, ~OMPI_OSC_COUNTER_SLEEPERS);
    const struct osc_peer *peer = (const struct osc_peer *)owner;
    osc_ring_doorbell(peer->module, peer->module->near[peer->slot].proc);
}

int osc_base_notify(struct ompi_osc_window *window, int rank, int index, bool follows_operation)
{
    struct osc_peer *peer = osc_peer_of(window, rank);
    osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
    return osc_sync_after_operations(peer)->notify(peer, index, follows_operation);
}

struct awaited {
    const struct ompi_osc_window *window;
    int index;
    int64_t at_least, *value;
};

static void explain(FILE *text, const void *subject)
{
    const struct awaited *awaited = subject;
    fprintf(text, " for notification counter %d to reach %" PRId64 " (it is at %" PRId64 ")", awaited->index,
            awaited->at_least, ompi_osc_counter_read(&awaited->window->counters.own[awaited->index]));
    ompi_comm_explain(text, awaited->window->comm);
}

static bool has_reached(const void *subject)
{
    const struct awaited *awaited = subject;
    ompi_osc_counter *counter = &awaited->window->counters.own[awaited->index];
    if (osc_doorbell_is_armed(awaited->window->module))
        ompi_osc_counter_ask_for_wake_up(counter);
    /* Another thread may reset the counter before the waiter runs again. */
    *awaited->value = OPAL_MAX(*awaited->value, ompi_osc_counter_read(counter));
    return *awaited->value >= awaited->at_least;
}

int64_t osc_base_read_counter(struct ompi_osc_window *window, int index, int64_t at_least, bool reset)
{
    ompi_osc_counter *counter = &window->counters.own[index];
    if (reset)
        return ompi_osc_counter_reset(counter);
    int64_t value = ompi_osc_counter_read(counter);
    if (value < at_least)
        opal_wait_until(has_reached, explain, &(struct awaited){window, index, at_least, &value});
    return value;
}
