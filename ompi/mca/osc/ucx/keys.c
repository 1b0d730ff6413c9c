/* Remote keys, made on first use. An origin asks for the key to an address; the target registers the
 * region around it and remembers who asked. Before a detach returns, each of them has dropped the key,
 * so none is ever stale. Messages keep their order, so a revocation cannot pass the grant before it. */
#include "ompi/mca/osc/ucx/state.h"
#include "opal/base/fatal.h"

#include <search.h>
#include <stdlib.h>

enum key_step { ASK, GRANT, REVOKE, REVOKED };

/* A grant is followed by the packed key, if there is one. It is empty if nothing lies at the address. */
struct key_message {
    uint32_t module, step;
    uint64_t low, high;
};

struct exposed {
    struct osc_ucx_key range;
    struct opal_ucx_memory memory;
    int *holders;
    size_t holder_count;
};

/* Overlapping ranges are equal. */
static int compare(const void *left, const void *right)
{
    const struct osc_ucx_key *a = left, *b = right;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

static void *find(void *const *tree, uint64_t address)
{
    void **found = tfind(&(struct osc_ucx_key){address, address + 1, NULL}, tree, compare);
    return found ? *found : NULL;
}

static void insert(void **tree, struct osc_ucx_key *range)
{
    if (!tsearch(range, tree, compare))
        opal_fatal("out of memory");
}

static void tell(const struct osc_channel *channel, enum key_step step, struct osc_ucx_key range,
                 const struct opal_ucx_memory *memory)
{
    struct key_message message = {channel->module->peers[channel->rank].id, step, range.low, range.high};
    opal_am_send(channel->endpoint, OPAL_AM_RMA_KEYS, &message, sizeof message,
                 memory ? memory->packed_key : NULL, memory ? memory->packed_bytes : 0);
}

bool osc_ucx_locate(struct osc_module *module, struct osc_ucx_peer *peer, uint64_t low, uint64_t high,
                    struct opal_ucx_place *place)
{
    if (low < peer->latest.low || low >= peer->latest.high) {
        if (!find(&peer->keys, low)) {
            tell(peer->channel, ASK, (struct osc_ucx_key){low, high, NULL}, NULL);
            uint64_t question = ++peer->keys_asked;
            OPAL_WAIT_UNTIL(peer->keys_answered >= question);
        }
        const struct osc_ucx_key *found = find(&peer->keys, low);
        if (!found)
            return false;
        peer->latest = *found;
    }
    *place = (struct opal_ucx_place){peer->channel->endpoint, peer->latest.key,
                                     module->peers[peer->channel->rank].address};
    return high <= peer->latest.high && peer->latest.key;
}

static struct exposed *expose(struct osc_module *module, uint64_t offset)
{
    struct osc_ucx_state *state = module->component_state;
    const struct ompi_osc_window *window = module->window;
    struct exposed *region = find(&state->exposed, offset);
    struct osc_ucx_key range = {.high = window->bytes};
    if (region || !(window->regions ? osc_regions_bounds(module, offset, &range.low, &range.high)
                                    : offset < range.high))
        return region;
    region = opal_calloc(1, sizeof *region);
    region->range = range;
    if (!state->allocation)
        opal_ucx_register(&region->memory, (void *)((uintptr_t)window->base + range.low),
                          range.high - range.low);
    insert(&state->exposed, &region->range);
    return region;
}

static void answer(struct osc_channel *channel, uint64_t offset)
{
    const struct osc_ucx_state *state = channel->module->component_state;
    struct exposed *region = expose(channel->module, offset);
    if (!region) {
        tell(channel, GRANT, (struct osc_ucx_key){0}, NULL);
        return;
    }
    region->holders = opal_realloc(region->holders, (region->holder_count + 1) * sizeof *region->holders);
    region->holders[region->holder_count++] = channel->rank;
    tell(channel, GRANT, region->range, state->allocation ? state->allocation : &region->memory);
}

static void drop_key(void *item)
{
    opal_ucx_destroy_key(((struct osc_ucx_key *)item)->key);
    free(item);
}

static void take_grant(struct osc_ucx_peer *peer, const struct key_message *grant, size_t bytes)
{
    peer->keys_answered++;
    if (grant->low >= grant->high || find(&peer->keys, grant->low))
        return;
    struct osc_ucx_key *key = opal_malloc(sizeof *key);
    *key = (struct osc_ucx_key){
        grant->low, grant->high,
        bytes > sizeof *grant ? opal_ucx_unpack_key(peer->channel->endpoint, grant + 1) : NULL};
    insert(&peer->keys, key);
}

static void give_up(struct osc_ucx_peer *peer, uint64_t address)
{
    struct osc_ucx_key *key = find(&peer->keys, address);
    if (key) {
        tdelete(key, &peer->keys, compare);
        drop_key(key);
    }
    peer->latest = (struct osc_ucx_key){0};
    tell(peer->channel, REVOKED, peer->latest, NULL);
}

bool osc_ucx_take_key_message(struct opal_endpoint *from, const void *data, size_t bytes)
{
    const struct key_message *message = data;
    struct osc_channel *channel = bytes >= sizeof *message ? osc_channel_from(from, message->module) : NULL;
    struct osc_ucx_state *state = channel ? channel->module->component_state : NULL;
    if (!state || message->step > REVOKED || message->low == UINT64_MAX)
        return false;
    if (message->step == ASK)
        answer(channel, message->low);
    else if (message->step == GRANT)
        take_grant(osc_ucx_peer_of(channel->module, channel->rank), message, bytes);
    else if (message->step == REVOKE)
        give_up(osc_ucx_peer_of(channel->module, channel->rank), message->low);
    else
        state->revocations_due--;
    return true;
}

static void withdraw(void *item)
{
    struct exposed *region = item;
    opal_ucx_deregister(&region->memory);
    free(region->holders);
    free(region);
}

void osc_ucx_revoke(struct osc_module *module, const void *base)
{
    struct osc_ucx_state *state = module->component_state;
    struct exposed *region = find(&state->exposed, (uintptr_t)base);
    uint64_t low, high;
    /* An empty region may have been detached from the start of one that stays. */
    if (!region || osc_regions_bounds(module, (uintptr_t)base, &low, &high))
        return;
    tdelete(region, &state->exposed, compare);
    for (size_t i = 0; i < region->holder_count; i++, state->revocations_due++)
        tell(osc_channel_to(module, region->holders[i]), REVOKE, region->range, NULL);
    OPAL_WAIT_UNTIL(state->revocations_due == 0);
    withdraw(region);
}

void osc_ucx_drop_keys(struct osc_ucx_state *state, int size)
{
    for (int rank = 0; rank < size; rank++)
        if (state->peers[rank])
            tdestroy(state->peers[rank]->keys, drop_key);
    tdestroy(state->exposed, withdraw);
}
