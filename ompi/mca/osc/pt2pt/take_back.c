/* Handing a short batch that has not left to another route. */
#include "ompi/mca/osc/pt2pt/channel.h"

#include <string.h>

#define MOST_ENTRIES 4

bool osc_messages_can_take_back(const struct osc_peer *peer, enum osc_flush manner)
{
    const struct osc_channel *channel = (const struct osc_channel *)peer->routes[OSC_MESSAGES];
    return channel->batch_dense_entries && channel->batch_dense_entries <= MOST_ENTRIES &&
           (manner != OSC_FLUSH_LOCALLY || channel->batch_fetched_bytes) && !channel->batch_flags &&
           !channel->unconfirmed && !osc_messages_await_answer(peer);
}

void osc_messages_take_back(struct osc_peer *peer,
                            bool (*carry_out)(struct osc_peer *peer, const struct ompi_osc_run *run))
{
    struct osc_channel *channel = osc_channel_to(peer);
    char *first = channel->batch + sizeof(struct osc_request), *next = first;
    while (channel->batch_dense_entries) {
        const struct osc_entry *entry = (const struct osc_entry *)next;
        char result[OSC_LARGEST_TAKEN_BACK];
        struct ompi_osc_run run = osc_run_of_entry(entry, result);
        if (entry->bytes > sizeof result || !carry_out(peer, &run))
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
    osc_channel_rest_if_done(channel);
}
