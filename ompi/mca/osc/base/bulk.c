/* Long puts and gets on a near target's private memory: by cross-memory attach, or through the queue
 * where that proves quicker. */
#include "ompi/mca/osc/base/channel.h"
#include "opal/shmem/cross_memory.h"
#include "opal/shmem/route.h"

#define SMALLEST_BULK (32 << 10)
/* Bounds how long the target is kept from its own work. */
#define LARGEST_PART (8 << 20)

static bool copy(int world_rank, bool is_put, char *local, uint64_t remote, size_t bytes)
{
    return is_put ? opal_cross_memory_write(world_rank, remote, local, bytes)
                  : opal_cross_memory_read(world_rank, local, remote, bytes);
}

/* A target that only waits in MPI copies the second half while we copy the first. */
static bool copy_together(struct osc_channel *channel, bool is_put, char *local, uint64_t offset,
                          size_t bytes)
{
    int world_rank = channel->endpoint->rank;
    uint64_t remote = channel->module->peers[channel->rank].address + offset;
    size_t own = bytes / 2 & -(size_t)OPAL_CACHE_LINE;
    struct osc_reach_back share = {(uintptr_t)local + own, bytes - own, is_put};
    char outcome[sizeof share] = {0};
    uint64_t reply = osc_channel_ask_to_reach_back(channel, offset + own, share, outcome);
    bool done = copy(world_rank, is_put, local, remote, own);
    osc_channel_await(channel, reply);
    return done && (outcome[0] || copy(world_rank, is_put, local + own, remote + own, bytes - own));
}

static bool target_has_time(int world_rank)
{
    return !opal_job.oversubscribed && atomic_load(&opal_proc_of(world_rank)->attending);
}

static bool by_attach(struct osc_module *module, const struct ompi_rma *rma, int world_rank, char *local)
{
    bool is_put = rma->action == OMPI_RMA_PUT;
    for (size_t done = 0, part; done < rma->bytes; done += part) {
        part = OPAL_MIN(rma->bytes - done, LARGEST_PART);
        uint64_t offset = (uintptr_t)rma->target.base + done;
        if (!(part >= SMALLEST_BULK && target_has_time(world_rank)
                  ? copy_together(osc_channel_to(module, rma->rank), is_put, local + done, offset, part)
                  : copy(world_rank, is_put, local + done, module->peers[rma->rank].address + offset, part)))
            return false;
    }
    module->bytes_by_cross_memory += rma->bytes;
    return true;
}

/* Waits as attach does, so that their times compare. */
static bool by_queue(struct osc_channel *channel, struct ompi_rma rma)
{
    rma.request = NULL;
    osc_channel_transfer(channel, &rma);
    osc_channel_await(channel, osc_channel_confirm(channel));
    return true;
}

static bool by_quicker_route(struct osc_module *module, const struct ompi_rma *rma, int world_rank,
                             char *local)
{
    enum opal_route route = opal_route_choose(OPAL_ROUTING_RMA, world_rank, rma->bytes);
    uint64_t began = opal_now_ns();
    bool done = route == OPAL_ROUTE_RING ? by_queue(osc_channel_to(module, rma->rank), *rma)
                                         : by_attach(module, rma, world_rank, local);
    opal_route_record(OPAL_ROUTING_RMA, world_rank, rma->bytes, route, opal_now_ns() - began);
    return done;
}

bool osc_reach_in_bulk(struct osc_module *module, const struct ompi_rma *rma)
{
    const struct ompi_buffer *local = rma->action == OMPI_RMA_PUT ? &rma->origin : &rma->result;
    if (rma->bytes < SMALLEST_BULK || rma->action > OMPI_RMA_GET || !module->peers[rma->rank].control ||
        !rma->target.type->dense_size || !local->type->dense_size)
        return false;
    int world_rank = osc_world_rank(module->window, rma->rank);
    if (!opal_cross_memory_reaches(world_rank))
        return false;
    return rma->bytes <= LARGEST_PART && target_has_time(world_rank)
               ? by_quicker_route(module, rma, world_rank, local->base)
               : by_attach(module, rma, world_rank, local->base);
}

bool osc_reach_back(const struct osc_channel *channel, char *memory, struct osc_reach_back share)
{
    int origin = channel->endpoint->rank;
    return opal_cross_memory_reaches(origin) &&
           copy(origin, !share.is_put, memory, share.origin_address, share.bytes);
}
