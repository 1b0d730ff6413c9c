#include "ompi/mca/osc/sm/moving.h"

#include "ompi/info/info.h"
#include "opal/param/param.h"
#include "opal/shmem/segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* There and back, with the faults that the new pages cause. Those double the price until huge pages help. */
#define FIXED_PRICE_NS 700000
#define PRICE_NS_PER_KIB 1200
#define BYTES_IN_SMALL_PAGES (UINT64_C(3) << 20)
#define MOST_DOUBLINGS 20u
#define NOT_BUSY "its traffic has not paid for a move"

uint64_t osc_sm_instalment_ns = 20000;

static LIST_HEAD(, osc_sm_moving) candidates;
static unsigned seed;

static bool moves_at_random(void)
{
    return *opal_param.osc_sm_move_seed;
}

uint64_t ompi_osc_price_of_moving_ns(uint64_t bytes)
{
    return FIXED_PRICE_NS + (bytes + OPAL_MIN(bytes, BYTES_IN_SMALL_PAGES)) / 1024 * PRICE_NS_PER_KIB;
}

static uint64_t price_of(const struct osc_sm_moving *moving, uint64_t bytes)
{
    if (moves_at_random())
        return 1 + rand_r(&seed) % (100 * OSC_SM_ROUND_TRIP_RENT_NS);
    /* Looking for hazards is not free either, so each refusal makes the next look wait twice as long. */
    return ((uint64_t)FIXED_PRICE_NS << OPAL_MIN(moving->refusals, MOST_DOUBLINGS)) - FIXED_PRICE_NS +
           ompi_osc_price_of_moving_ns(bytes);
}

static void publish_move(struct osc_sm_moving *moving, char *base, struct opal_page_range range,
                         uint64_t offset)
{
    struct osc_module *module = moving->module;
    if (module->regions) {
        osc_regions_note_move(module, (uintptr_t)base, range, offset);
        return;
    }
    moving->moved = range;
    struct osc_rent *rent = &module->control->rent;
    char *first = OPAL_MAX(range.start, base), *end = OPAL_MIN(range.end, base + module->window->bytes);
    rent->first = first - base;
    rent->mapped_bytes = end - first;
    OPAL_PUBLISH(rent->memory_offset, offset + (first - range.start));
}

/* Returns the next price, or 0 if nothing is left to move. */
static uint64_t try_to_move(struct osc_sm_moving *moving, char *base, size_t bytes)
{
    struct opal_page_range range = opal_own_pages(base, bytes);
    uint64_t offset;
    moving->reason =
        range.start == range.end ? "it holds no whole page" : opal_pages_share(range, false, &offset);
    if (moving->reason) {
        moving->refusals += range.start != range.end;
        return price_of(moving, 0);
    }
    moving->refusals = 0;
    publish_move(moving, base, range, offset);
    return moving->module->regions ? price_of(moving, 0) : 0;
}

static void settle(struct osc_sm_moving *moving)
{
    struct osc_module *module = moving->module;
    struct osc_rent *rent = &module->control->rent;
    uint64_t paid = atomic_load(&rent->paid_ns), price = atomic_load(&rent->price_ns);
    if (!price || paid < price)
        return;
    uint64_t low = (uintptr_t)module->window->base, high = low + module->window->bytes;
    if (module->regions && !osc_regions_find_private(module, atomic_load(&rent->busy_address), &low, &high)) {
        atomic_store(&rent->paid_ns, 0);
        return;
    }
    price = moves_at_random() ? 0 : price_of(moving, high - low);
    if (paid >= price && !moves_at_random())
        price += opal_hazards_cost_ns();
    if (paid >= price) {
        price = try_to_move(moving, (char *)(uintptr_t)low, high - low);
        atomic_store(&rent->paid_ns, 0);
    }
    atomic_store(&rent->price_ns, price);
}

static int settle_if_due(int vci)
{
    (void)vci;
    if (OPAL_LIKELY(!OPAL_OBSERVE(opal_job.proc->pages_are_due)))
        return 0;
    atomic_store(&opal_job.proc->pages_are_due, false);
    for (struct osc_sm_moving *moving = LIST_FIRST(&candidates); moving; moving = LIST_NEXT(moving, link))
        settle(moving);
    return 1;
}

/* A helper thread could not tell what the application's is doing. */
static struct opal_poller poller = {.poll = settle_if_due, .runs_user_code = true};

static void become_candidate(struct osc_sm_moving *moving)
{
    if (moves_at_random() && !seed) {
        seed = strtoul(opal_param.osc_sm_move_seed, NULL, 10) + opal_job.rank + 1;
        osc_sm_instalment_ns = 1;
    }
    if (LIST_EMPTY(&candidates))
        opal_poller_add(&poller, 0);
    LIST_INSERT_HEAD(&candidates, moving, link);
    moving->listed = true;
    moving->reason = NOT_BUSY;
    atomic_store(&moving->module->control->rent.price_ns, price_of(moving, moving->module->window->bytes));
}

static void move_at_once(struct osc_sm_moving *moving, struct opal_page_range range,
                         struct osc_exposure *exposure)
{
    range.is_block = opal_own_pages(moving->module->window->base, moving->module->window->bytes).is_block;
    if ((moving->reason = opal_pages_share(range, true, &exposure->memory_offset)))
        return;
    moving->moved = range;
    exposure->first = (uintptr_t)range.start - exposure->address;
    exposure->mapped_bytes = range.end - range.start;
}

void osc_sm_moving_begin(struct osc_sm_moving *moving, struct osc_module *module,
                         struct osc_exposure *exposure)
{
    struct ompi_osc_window *window = module->window;
    struct opal_page_range range = opal_whole_pages(window->base, window->bytes);
    moving->module = module;
    if (exposure->memory_offset)
        moving->reason = NULL;
    else if (module->near_count == 1)
        moving->reason = "no other rank could map it";
    else if (!module->regions && (!window->base || range.start == range.end))
        moving->reason = "it holds no whole page";
    else if (window->hints.share_pages == OMPI_OSC_SHARE_NEVER)
        moving->reason = OMPI_OSC_NOT_ASKED_TO_SHARE;
    else if (!module->regions && window->hints.share_pages == OMPI_OSC_SHARE_AT_ONCE)
        move_at_once(moving, range, exposure);
    else
        become_candidate(moving);
    if (!module->regions && window->hints.share_pages == OMPI_OSC_SHARE_AT_ONCE && !moving->moved.end)
        window->hints.share_pages = OMPI_OSC_SHARE_NEVER;
}

void osc_sm_moving_end(struct osc_sm_moving *moving)
{
    if (moving->listed) {
        LIST_REMOVE(moving, link);
        if (LIST_EMPTY(&candidates))
            opal_poller_remove(&poller, 0);
    }
    opal_pages_unshare(moving->moved);
}

void osc_sm_moving_describe(const struct osc_sm_moving *moving, MPI_Info info)
{
    const struct osc_module *module = moving->module;
    const struct osc_rent *rent = &module->control->rent;
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64,
             module->regions ? osc_regions_moved_bytes(module)
                             : rent->mapped_bytes ?: (uint64_t)(moving->moved.end - moving->moved.start));
    ompi_info_set(info, "oriel_moved_bytes", text);
    bool has_ragged_ends =
        moving->moved.end && (moving->moved.start > (char *)module->window->base ||
                              moving->moved.end < (char *)module->window->base + module->window->bytes);
    if (moving->reason || has_ragged_ends)
        ompi_info_set(info, "oriel_unmoved_because", moving->reason ?: "it shares a page with other data");
}

void osc_sm_hand_in_rent(struct osc_sm_route *route)
{
    struct osc_rent *rent = &route->route.peer->control->rent;
    uint64_t amount = route->rent_ns, price = atomic_load(&rent->price_ns);
    route->rent_ns = 0;
    if (!price)
        return;
    OPAL_PUBLISH(rent->busy_address, route->latest_offset);
    struct opal_proc *owner = opal_proc_of(route->world_rank);
    if (atomic_fetch_add(&rent->paid_ns, amount) + amount >= price &&
        !atomic_exchange(&owner->pages_are_due, true))
        opal_bell_ring(&owner->doorbell);
}

void osc_sm_map_moved_pages(struct osc_sm_route *route)
{
    struct ompi_osc_peer *peer = &route->route.peer->core;
    const struct osc_rent *rent = &route->route.peer->control->rent;
    uint64_t offset = OPAL_OBSERVE(rent->memory_offset);
    peer->mapped_late = true;
    if (!(peer->view.base = opal_segment_map(offset, rent->mapped_bytes)))
        return;
    route->memory_offset = offset;
    peer->view.first = rent->first;
    OPAL_PUBLISH(peer->view.mapped_bytes, rent->mapped_bytes);
}
