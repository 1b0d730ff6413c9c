#include "ompi/mca/osc/base/channel.h"

#include "ompi/datatype/copy.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BATCH_CAPACITY 256

static struct osc_channels unsent;
static int open_channels;

static int send_unsent(void)
{
    int sent = 0;
    for (struct osc_channel *channel = LIST_FIRST(&unsent), *next; channel; channel = next) {
        next = LIST_NEXT(channel, unsent_link);
        if (!osc_channel_awaits_lock(channel)) {
            osc_channel_send_with(channel, NULL, 0);
            sent++;
        }
    }
    return sent;
}

static struct opal_poller poller = {.poll = send_unsent};

struct osc_channel *osc_channel_open(struct osc_module *module, int rank)
{
    struct osc_channel *channel = opal_calloc(1, sizeof *channel);
    channel->module = module;
    channel->rank = rank;
    channel->endpoint = module->endpoint_of(osc_world_rank(module->window, rank));
    channel->batch = opal_malloc(FIRST_BATCH_CAPACITY);
    channel->batch_capacity = FIRST_BATCH_CAPACITY;
    channel->batch_used = sizeof(struct osc_request);
    module->peers[rank].channel = channel;
    if (open_channels++ == 0)
        opal_poller_add(&poller);
    return channel;
}

void osc_channel_close(struct osc_channel *channel)
{
    for (int slot = 0; channel->layouts && slot < OSC_LAYOUT_SLOTS; slot++)
        free(channel->layouts[slot].layout);
    free(channel->layouts);
    free(channel->layout_serials);
    free(channel->fetches);
    free(channel->batch);
    free(channel);
    if (--open_channels == 0)
        opal_poller_remove(&poller);
}

struct osc_channel *osc_channel_from(const struct opal_endpoint *from, uint32_t module_id)
{
    struct osc_module *module = opal_handles_get(&osc_modules, (int)module_id);
    int rank = module ? ompi_group_rank_of(module->window->comm->group, from->rank) : MPI_UNDEFINED;
    return rank == MPI_UNDEFINED ? NULL : osc_channel_to(module, rank);
}

void osc_channel_unsettle(struct osc_channel *channel)
{
    struct ompi_osc_window *window = channel->module->window;
    struct ompi_osc_target *target = &window->targets[channel->rank];
    if (OPAL_OBSERVE(target->queued))
        return;
    /* A direct accumulate must not overtake a queued one. */
    ompi_osc_close_view(target);
    OPAL_PUBLISH(target->queued, true);
    OPAL_PUBLISH(window->unsettled, OPAL_OBSERVE(window->unsettled) + 1);
    LIST_INSERT_HEAD(&channel->module->unsettled, channel, unsettled_link);
}

void osc_channel_settle_if_idle(struct osc_channel *channel)
{
    struct ompi_osc_window *window = channel->module->window;
    struct ompi_osc_target *target = &window->targets[channel->rank];
    if (channel->unsent && channel->batch_used == sizeof(struct osc_request) && !channel->batch_flags) {
        channel->unsent = false;
        LIST_REMOVE(channel, unsent_link);
    }
    /* A refusal keeps flushes off the direct path until one has reported it. */
    if (!OPAL_OBSERVE(target->queued) || channel->bypassed || !osc_channel_is_idle(channel) ||
        channel->module->refused_by == channel->rank + 1)
        return;
    OPAL_PUBLISH(target->queued, false);
    OPAL_PUBLISH(window->unsettled, OPAL_OBSERVE(window->unsettled) - 1);
    LIST_REMOVE(channel, unsettled_link);
}

static void mark_unsent(struct osc_channel *channel)
{
    if (channel->unsent)
        return;
    channel->unsent = true;
    LIST_INSERT_HEAD(&unsent, channel, unsent_link);
    osc_channel_unsettle(channel);
}

void osc_channel_prepare(struct osc_channel *channel, size_t batch_bytes)
{
    if (batch_bytes > channel->batch_capacity) {
        channel->batch_capacity = 2 * batch_bytes;
        channel->batch = opal_realloc(channel->batch, channel->batch_capacity);
    }
    mark_unsent(channel);
}

void osc_channel_send_with(struct osc_channel *channel, struct ompi_cursor *data, size_t bytes)
{
    unsigned flags = channel->batch_flags;
    if (channel->batch_fetched_bytes || (flags & OSC_LOCK_ANY))
        flags |= OSC_REPLY;
    *(struct osc_request *)channel->batch =
        (struct osc_request){.module = channel->module->peers[channel->rank].id,
                             .flags = flags,
                             .fetched_bytes = channel->batch_fetched_bytes};
    struct opal_endpoint *to = channel->endpoint;
    size_t used = channel->batch_used;
    if (bytes >= OSC_SMALLEST_GATHER && bytes % 8 == 0 && !data->layout) {
        opal_am_send(to, OPAL_AM_RMA_REQUEST, channel->batch, used, (const void *)data->at, bytes);
        ompi_cursor_init_bytes(data, (const char *)data->at + bytes, data->left - bytes);
    } else {
        char *message = opal_am_reserve(to, used + osc_padded(bytes));
        if (bytes) {
            memset(message + used + osc_padded(bytes) - 8, 0, 8);
            ompi_cursor_pack(data, message + used, bytes);
        }
        opal_copy(message, channel->batch, used);
        opal_am_commit(to, OPAL_AM_RMA_REQUEST, used + osc_padded(bytes));
    }
    channel->unconfirmed = !(flags & OSC_REPLY);
    channel->replies_asked += !channel->unconfirmed;
    if (flags & OSC_LOCK_ANY)
        channel->lock_reply = channel->replies_asked;
    channel->batch_used = sizeof(struct osc_request);
    channel->batch_flags = channel->batch_fetched_bytes = channel->batch_plain_entries = 0;
    channel->unsent = false;
    LIST_REMOVE(channel, unsent_link);
}

uint64_t osc_channel_push(struct osc_channel *channel, unsigned flags)
{
    channel->batch_flags |= flags;
    mark_unsent(channel);
    if (osc_channel_awaits_lock(channel))
        return channel->replies_asked + 1;
    osc_channel_send_with(channel, NULL, 0);
    return channel->replies_asked;
}

uint64_t osc_channel_confirm(struct osc_channel *channel)
{
    bool all_asked = !channel->unsent && !channel->unconfirmed && !channel->batch_flags;
    return all_asked ? channel->replies_asked : osc_channel_push(channel, OSC_REPLY);
}

void osc_channel_await(struct osc_channel *channel, uint64_t reply)
{
    OPAL_WAIT_UNTIL(channel->replies_seen >= reply);
}

void osc_channel_hold_lock(struct osc_channel *channel)
{
    if (channel->batch_flags & OSC_LOCK_ANY)
        osc_channel_push(channel, 0);
    osc_channel_await(channel, channel->lock_reply);
}

static struct osc_fetch *fetch_at(const struct osc_channel *channel, uint64_t number)
{
    return &channel->fetches[number & (channel->fetch_capacity - 1)];
}

struct osc_fetch *osc_channel_expect(struct osc_channel *channel, size_t bytes)
{
    if (channel->fetches_asked - channel->fetches_seen == channel->fetch_capacity) {
        size_t capacity = OPAL_MAX(2, 2 * channel->fetch_capacity);
        struct osc_fetch *grown = opal_malloc(capacity * sizeof *grown);
        for (uint64_t number = channel->fetches_seen; number < channel->fetches_asked; number++)
            grown[number & (capacity - 1)] = *fetch_at(channel, number);
        free(channel->fetches);
        channel->fetches = grown;
        channel->fetch_capacity = capacity;
    }
    channel->fetch_bytes_due += bytes;
    struct osc_fetch *fetch = fetch_at(channel, channel->fetches_asked++);
    fetch->bytes = bytes;
    return fetch;
}

void osc_channel_fetched(struct osc_channel *channel, const void *data)
{
    struct osc_fetch *fetch = fetch_at(channel, channel->fetches_seen++);
    channel->fetch_bytes_due -= fetch->bytes;
    if (data && !fetch->result.layout)
        ompi_copy_run((void *)fetch->result.at, data, fetch->bytes);
    else if (data)
        ompi_cursor_unpack(&fetch->result, data, fetch->bytes);
    ompi_datatype_release(fetch->type);
    if (fetch->request)
        ompi_request_complete(fetch->request, MPI_SUCCESS);
}

bool osc_take_reply(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct osc_reply *reply = message;
    struct osc_channel *channel = bytes >= sizeof *reply ? osc_channel_from(from, reply->module) : NULL;
    if (!channel || channel->replies_seen == channel->replies_asked)
        return false;
    struct osc_module *module = channel->module;
    size_t prefix = osc_fetch_prefix(module->window);
    for (size_t at = sizeof *reply; at < bytes;) {
        if (channel->fetches_seen == channel->fetches_asked)
            return false;
        const char *piece = (const char *)message + at;
        at += prefix + osc_padded(fetch_at(channel, channel->fetches_seen)->bytes);
        if (at > bytes)
            return false;
        osc_channel_fetched(channel, !prefix || *(const uint64_t *)piece ? piece + prefix : NULL);
    }
    if ((reply->flags & OSC_OUT_OF_RANGE) && !module->refused_by)
        module->refused_by = channel->rank + 1;
    channel->lock_refused = reply->flags & OSC_LOCK_REFUSED;
    if (++channel->replies_seen == channel->flush_awaits) {
        channel->flush_awaits = 0;
        module->flushes_awaited--;
    }
    osc_channel_settle_if_idle(channel);
    return true;
}

int osc_report_refusal(struct osc_module *module)
{
    int rank = module->refused_by - 1;
    module->refused_by = 0;
    osc_channel_settle_if_idle(module->peers[rank].channel);
    return ompi_fail(MPI_ERR_RMA_RANGE,
                     "an earlier operation lay outside the memory that rank %d has attached to its %s", rank,
                     module->window->label);
}
