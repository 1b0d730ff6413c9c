/* A few small operations on a near target's private memory, by cross-memory attach. A call costs
 * microseconds, so it serves only when the other executor would be a sleeping helper thread. */
#include "ompi/mca/osc/base/channel.h"
#include "opal/shmem/cross_memory.h"

#include <string.h>

#define MAX_ENTRIES 4
#define MAX_ENTRY_BYTES 8192
/* A target that is between two waits comes back sooner than a system call would. */
#define GLANCES 16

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
    const struct opal_proc *proc = opal_proc_of(channel->endpoint->rank);
    for (int glance = 0; glance < GLANCES; glance++) {
        if (atomic_load(&proc->attending))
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
