/* Remote keys, fetched on first use. An origin asks for the key to an address; the target registers the
 * region around it if it has not yet, and remembers who asked. Before a detach returns, each of them has
 * dropped the key, so none is ever stale. Messages keep their order, so a revocation cannot pass the grant
 * before it. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/rdma/route.h"
#include "opal/base/fatal.h"
#include "opal/shmem/mappings.h"

#include <search.h>
#include <stdlib.h>

enum key_step { ASK, GRANT, REVOKE, REVOKED };

/* A grant is followed by the packed key, if there is one. It is empty if nothing lies at the address. */
struct key_message {
    uint64_t window, step;
    uint64_t low, high;
    uint64_t base; /* the address of the sender's window */
};

struct exposed {
    struct osc_rdma_key range;
    struct opal_rdma_memory memory;
    int *holders;
    size_t holder_count;
};

/* Overlapping ranges are equal. */
static int compare(const void *left, const void *right)
{
    const struct osc_rdma_key *a = left, *b = right;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

static void *find(void *const *tree, uint64_t address)
{
    void **found = tfind(&(struct osc_rdma_key){.low = address, .high = address + 1}, tree, compare);
    return found ? *found : NULL;
}

static void insert(void **tree, struct osc_rdma_key *range)
{
    if (!tsearch(range, tree, compare))
        opal_fatal("out of memory");
}

struct opal_endpoint *osc_rdma_connect(struct osc_rdma_route *route)
{
    if (!route->place.owner) {
        const struct osc_peer *peer = route->route.peer;
        route->place.owner = opal_network->endpoint(peer->module->vci, osc_process_of(peer));
        route->rdma = route->place.owner->transport->rdma;
        route->needs_read_back = route->rdma->acknowledges_early(route->place.owner);
        route->runs_from = route->place.owner->transport->rdma_runs_from;
        OSC_VERBOSE(peer->module->window, "rank %d's %s serves RDMA over %s", peer->core.rank,
                    route->rdma->uses_card(route->place.owner) ? "card" : "CPU", opal_network->name);
    }
    return route->place.owner;
}

static void tell(struct osc_rdma_route *route, enum key_step step, struct osc_rdma_key range,
                 const struct opal_rdma_memory *memory)
{
    const struct ompi_osc_window *window = route->route.peer->module->window;
    struct key_message message = {window->id, step, range.low, range.high, (uintptr_t)window->base};
    opal_am_send(osc_rdma_connect(route), OMPI_AM_KEYS, &message, sizeof message,
                 memory ? memory->packed_key : NULL, memory ? memory->packed_bytes : 0);
}

struct grant_wait {
    const struct osc_rdma_route *route;
    uint64_t question;
};

static bool is_answered(const void *subject)
{
    const struct grant_wait *wait = subject;
    return wait->route->keys_answered >= wait->question;
}

void osc_rdma_find_key(struct osc_rdma_route *route, uint64_t offset)
{
    if (!find(&route->keys, offset)) {
        tell(route, ASK, (struct osc_rdma_key){.low = offset}, NULL);
        opal_wait_until(is_answered, NULL, &(struct grant_wait){route, ++route->keys_asked});
    }
    const struct osc_rdma_key *found = find(&route->keys, offset);
    route->latest = found ? *found : (struct osc_rdma_key){0};
    route->place.key = route->latest.key;
}

static struct exposed *expose(struct osc_module *module, uint64_t offset)
{
    struct osc_rdma_state *state = module->plan.component_state;
    const struct ompi_osc_window *window = module->window;
    struct exposed *region = find(&state->exposed, offset);
    struct osc_rdma_key range = {.high = window->bytes};
    if (region || !(module->regions ? osc_regions_bounds(module, offset, &range.low, &range.high)
                                    : offset < range.high))
        return region;
    region = opal_calloc(1, sizeof *region);
    region->range = range;
    uintptr_t start = (uintptr_t)window->base + range.low;
    /* Memory with holes gets no key. Its operations come as messages, and a fault then names the cause. */
    if (!state->allocation && start && opal_is_mapped(start, range.high - range.low))
        opal_rdma_register(opal_network->rdma, module->vci, &region->memory, (void *)start,
                           range.high - range.low);
    insert(&state->exposed, &region->range);
    return region;
}

void osc_rdma_register(struct osc_module *module, uint64_t offset)
{
    expose(module, offset);
}

static void answer(struct osc_rdma_route *route, uint64_t offset)
{
    const struct osc_peer *origin = route->route.peer;
    const struct osc_rdma_state *state = origin->module->plan.component_state;
    struct exposed *region = expose(origin->module, offset);
    if (!region) {
        tell(route, GRANT, (struct osc_rdma_key){0}, NULL);
        return;
    }
    region->holders = opal_realloc(region->holders, (region->holder_count + 1) * sizeof *region->holders);
    region->holders[region->holder_count++] = origin->core.rank;
    tell(route, GRANT, region->range, state->allocation ? state->allocation : &region->memory);
}

static void drop_key(void *item)
{
    struct osc_rdma_key *key = item;
    if (key->key)
        key->owner->transport->rdma->destroy_key(key->owner, key->key);
    free(key);
}

static void take_grant(struct osc_rdma_route *route, const struct key_message *grant, size_t bytes)
{
    route->keys_answered++;
    route->place.address = grant->base;
    if (grant->low >= grant->high || find(&route->keys, grant->low))
        return;
    struct osc_rdma_key *key = opal_malloc(sizeof *key);
    *key = (struct osc_rdma_key){.low = grant->low,
                                 .high = grant->high,
                                 .owner = osc_rdma_connect(route),
                                 .registered = bytes > sizeof *grant};
    if (key->registered)
        key->key = route->rdma->unpack_key(key->owner, grant + 1);
    insert(&route->keys, key);
}

static void give_up(struct osc_rdma_route *route, uint64_t address)
{
    struct osc_rdma_key *key = find(&route->keys, address);
    if (key) {
        tdelete(key, &route->keys, compare);
        drop_key(key);
    }
    route->latest = (struct osc_rdma_key){0};
    tell(route, REVOKED, route->latest, NULL);
}

bool osc_rdma_take_key_message(struct opal_endpoint *from, const void *data, size_t bytes)
{
    const struct key_message *message = data;
    const struct osc_peer *peer = bytes >= sizeof *message ? osc_peer_from(from, message->window) : NULL;
    struct osc_rdma_route *route = peer ? (struct osc_rdma_route *)peer->routes[OSC_RDMA] : NULL;
    if (!route || message->step > REVOKED || message->low == UINT64_MAX)
        return false;
    if (message->step == ASK)
        answer(route, message->low);
    else if (message->step == GRANT)
        take_grant(route, message, bytes);
    else if (message->step == REVOKE)
        give_up(route, message->low);
    else
        ((struct osc_rdma_state *)peer->module->plan.component_state)->revocations_due--;
    return true;
}

static void withdraw(void *item)
{
    struct exposed *region = item;
    opal_rdma_deregister(&region->memory);
    free(region->holders);
    free(region);
}

static bool all_are_revoked(const void *state)
{
    return ((const struct osc_rdma_state *)state)->revocations_due == 0;
}

void osc_rdma_revoke(struct osc_module *module, const void *base)
{
    struct osc_rdma_state *state = module->plan.component_state;
    struct exposed *region = find(&state->exposed, (uintptr_t)base);
    uint64_t low, high;
    /* An empty region may have been detached from the start of one that stays. */
    if (!region || osc_regions_bounds(module, (uintptr_t)base, &low, &high))
        return;
    tdelete(region, &state->exposed, compare);
    for (size_t i = 0; i < region->holder_count; i++, state->revocations_due++)
        tell((struct osc_rdma_route *)osc_peer_of(module->window, region->holders[i])->routes[OSC_RDMA],
             REVOKE, region->range, NULL);
    opal_wait_until(all_are_revoked, NULL, state);
    withdraw(region);
}

void osc_rdma_drop_keys(struct osc_rdma_route *route)
{
    tdestroy(route->keys, drop_key);
}

void osc_rdma_withdraw_all(struct osc_rdma_state *state)
{
    tdestroy(state->exposed, withdraw);
    state->exposed = NULL;
}
