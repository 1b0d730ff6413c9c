/* Cross-memory attach to a near target's private memory. A call costs microseconds, so it serves large
 * transfers, and a few small ones when the only other executor would be a sleeping helper thread. */
#include "ompi/mca/osc/base/channel.h"
#include "opal/shmem/cross_memory.h"

#include <string.h>

#define SMALLEST_BULK (32 << 10)
#define SMALLEST_SHARED (32 << 10)
/* Bounds how long the target is kept from its own work. */
#define LARGEST_PART (8 << 20)
#define MAX_ENTRIES 4
#define MAX_ENTRY_BYTES 8192
/* A target that is between two waits comes back sooner than a system call would. */
#define GLANCES 16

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
        if (!(part >= SMALLEST_SHARED && target_has_time(world_rank)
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

static bool update(const struct osc_entry *entry, int world_rank, uint64_t remote, char *before)
{
    const char *payload = (const char *)(entry + 1);
    if (!opal_cross_memory_read(world_rank, before, remote, entry->bytes))
        return false;
    if (entry->action == OMPI_RMA_COMPARE_AND_SWAP)
        return memcmp(before, payload + osc_padded(entry->bytes), entry->bytes) != 0 ||
               opal_cross_memory_write(world_rank, remote, payload, entry->bytes);
    if (!osc_payload_bytes(entry))
        return true;
    char after[MAX_ENTRY_BYTES];
    memcpy(after, before, entry->bytes);
    ompi_op_predefined(entry->op)->kernel[entry->kind](after, payload, entry->bytes, 1, 0, 0);
    return opal_cross_memory_write(world_rank, remote, after, entry->bytes);
}

static bool carry_out(struct osc_channel *channel, const struct osc_entry *entry)
{
    const struct osc_peer *peer = &channel->module->peers[channel->rank];
    int world_rank = channel->endpoint->rank;
    uint64_t remote = peer->address + entry->offset;
    if (entry->action == OMPI_RMA_PUT)
        return opal_cross_memory_write(world_rank, remote, entry + 1, entry->bytes);
    if (entry->bytes > MAX_ENTRY_BYTES)
        return false;
    char before[MAX_ENTRY_BYTES];
    unsigned stripes = entry->action == OMPI_RMA_GET
                           ? 0
                           : ompi_osc_stripes_between(entry->offset, entry->offset + entry->bytes);
    ompi_osc_lock_stripes(peer->control->stripes, stripes);
    bool done = update(entry, world_rank, remote, before);
    ompi_osc_unlock_stripes(peer->control->stripes, stripes);
    if (done && entry->fetches)
        osc_channel_fetched(channel, before);
    return done;
}

static bool target_is_away(const struct osc_channel *channel)
{
    const struct opal_seat *seat = opal_seat_of(channel->endpoint->rank);
    for (int glance = 0; glance < GLANCES; glance++) {
        if (atomic_load(&seat->attending))
            return false;
        opal_cpu_relax();
    }
    return true;
}

void osc_channel_reach_in(struct osc_channel *channel)
{
    struct osc_module *module = channel->module;
    if (!channel->batch_plain_entries || channel->batch_plain_entries > MAX_ENTRIES || channel->batch_flags ||
        channel->unconfirmed || channel->replies_seen < channel->replies_asked || !target_is_away(channel) ||
        !opal_cross_memory_reaches(channel->endpoint->rank))
        return;
    char *first = channel->batch + sizeof(struct osc_request), *next = first;
    while (channel->batch_plain_entries) {
        const struct osc_entry *entry = (const struct osc_entry *)next;
        if (!carry_out(channel, entry))
            break;
        channel->bytes_carried -= entry->bytes;
        module->bytes_by_cross_memory += entry->bytes;
        channel->batch_fetched_bytes -= osc_fetched_bytes(module->window, entry);
        channel->batch_plain_entries--;
        next += sizeof *entry + osc_payload_bytes(entry);
    }
    /* What is left, if the kernel refused, goes as a message. */
    memmove(first, next, channel->batch + channel->batch_used - next);
    channel->batch_used -= next - first;
    osc_channel_settle_if_idle(channel);
}
