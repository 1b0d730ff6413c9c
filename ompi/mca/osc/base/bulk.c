/* Long puts and gets on a near target's private memory, by cross-memory attach. */
#include "ompi/mca/osc/base/channel.h"
#include "opal/shmem/cross_memory.h"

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
    return !opal_job.oversubscribed && atomic_load(&opal_seat_of(world_rank)->attending);
}

bool osc_reach_in_bulk(struct osc_module *module, const struct ompi_rma *rma)
{
    const struct osc_peer *peer = &module->peers[rma->rank];
    bool is_put = rma->action == OMPI_RMA_PUT;
    const struct ompi_buffer *local = is_put ? &rma->origin : &rma->result;
    if (rma->bytes < SMALLEST_BULK || rma->action > OMPI_RMA_GET || !peer->control ||
        !rma->target.type->dense_size || !local->type->dense_size)
        return false;
    int world_rank = osc_world_rank(module->window, rma->rank);
    if (!opal_cross_memory_reaches(world_rank))
        return false;
    for (size_t done = 0, part; done < rma->bytes; done += part) {
        part = OPAL_MIN(rma->bytes - done, LARGEST_PART);
        char *here = (char *)local->base + done;
        uint64_t offset = (uintptr_t)rma->target.base + done;
        if (!(part >= SMALLEST_BULK && target_has_time(world_rank)
                  ? copy_together(osc_channel_to(module, rma->rank), is_put, here, offset, part)
                  : copy(world_rank, is_put, here, peer->address + offset, part)))
            return false;
    }
    module->bytes_by_cross_memory += rma->bytes;
    return true;
}

bool osc_reach_back(const struct osc_channel *channel, char *memory, struct osc_reach_back share)
{
    int origin = channel->endpoint->rank;
    return opal_cross_memory_reaches(origin) &&
           copy(origin, !share.is_put, memory, share.origin_address, share.bytes);
}
