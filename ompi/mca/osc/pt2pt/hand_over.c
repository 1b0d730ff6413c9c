/* Handing a short batch that has not left to another route. */
#include "ompi/mca/osc/pt2pt/channel.h"

#include <string.h>

/* Each costs the other route a system call or two. Beyond this many, waking the helper thread is quicker. */
#define MOST_ENTRIES 4

bool osc_channel_can_hand_over(const struct osc_route *route, enum osc_flush_mode mode)
{
    const struct osc_channel *channel = (const struct osc_channel *)route;
    return channel->batch_dense_entries && channel->batch_dense_entries <= MOST_ENTRIES &&
           (mode != OSC_FLUSH_LOCALLY || channel->batch_fetched_bytes) && !channel->batch_flags &&
           !channel->unconfirmed && route->completed == channel->replies_asked;
}

void osc_channel_hand_over(struct osc_route *route,
                           bool (*carry_out)(struct osc_peer *peer, const struct ompi_osc_run *run))
{
    struct osc_channel *channel = (struct osc_channel *)route;
    char *first = channel->batch + sizeof(struct osc_request), *next = first;
    while (channel->batch_dense_entries) {
        const struct osc_entry *entry = (const struct osc_entry *)next;
        char result[OSC_LARGEST_HANDED_OVER];
        struct ompi_osc_run run = osc_run_of_entry(entry, result);
        if (entry->bytes > sizeof result || !carry_out(route->peer, &run))
            break;
        if (entry->fetches)
            osc_channel_fetched(channel, result);
        channel->bytes_carried -= entry->bytes;
        channel->batch_fetched_bytes -= osc_fetched_bytes(channel, entry);
        channel->batch_dense_entries--;
        next += sizeof *entry + osc_payload_bytes(entry);
    }
    memmove(first, next, channel->batch + channel->batch_used - next);
    channel->batch_used -= next - first;
    osc_channel_idle_if_done(channel);
}
