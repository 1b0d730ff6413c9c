#include "ompi/mca/osc/sm/moving.h"

#include "ompi/info/info.h"
#include "ompi/mca/osc/move_cost.h"
#include "opal/base/timing.h"
#include "opal/param/param.h"
#include "opal/shmem/segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* After that many failed attempts, the next follows some twelve minutes of lost time. */
#define MOST_DOUBLINGS 20u
#define NOT_BUSY "its traffic has not paid for a move"

uint64_t osc_sm_report_interval_ns = OPAL_MOVE_REPORT_NS;

/* Whoever uses these two holds the locks of all open VCIs. */
static LIST_HEAD(, osc_sm_moving) candidates;
static unsigned seed;

static bool moves_at_random(void)
{
    return *opal_param.osc_sm_move_seed;
}

static uint64_t cost_of(const struct osc_sm_moving *moving, uint64_t bytes)
{
    if (moves_at_random())
        return 1 + rand_r(&seed) % (100 * OPAL_UNMAPPED_ROUND_TRIP_NS);
    /* Finding out whether a move is safe takes time too, so each failed attempt doubles the wait for the
     * next. */
    return ((uint64_t)OPAL_MOVE_FIXED_NS << OPAL_MIN(moving->failed_attempts, MOST_DOUBLINGS)) -
           OPAL_MOVE_FIXED_NS + ompi_osc_move_cost_ns(bytes);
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
    struct osc_page_move *move = &module->control->move;
    char *first = OPAL_MAX(range.start, base), *end = OPAL_MIN(range.end, base + module->window->bytes);
    move->first = first - base;
    move->mapped_bytes = end - first;
    OPAL_PUBLISH(move->memory_offset, offset + (first - range.start));
}

/* Returns the cost of the next move, or 0 if nothing is left to move. */
static uint64_t try_to_move(struct osc_sm_moving *moving, char *base, size_t bytes)
{
    struct opal_page_range range = opal_own_pages(base, bytes);
    uint64_t offset;
    moving->reason =
        range.start == range.end ? "it holds no whole page" : opal_pages_share(range, false, &offset);
    if (moving->reason) {
        moving->failed_attempts += range.start != range.end;
        return cost_of(moving, 0);
    }
    moving->failed_attempts = 0;
    publish_move(moving, base, range, offset);
    return moving->module->regions ? cost_of(moving, 0) : 0;
}

static void move_if_worthwhile(struct osc_sm_moving *moving)
{
    struct osc_module *module = moving->module;
    struct osc_page_move *move = &module->control->move;
    uint64_t lost = atomic_load(&move->time_lost_ns), cost = atomic_load(&move->cost_ns);
    if (!cost || lost < cost)
        return;
    uint64_t low = (uintptr_t)module->window->base, high = low + module->window->bytes;
    if (module->regions && !osc_regions_find_private(module, atomic_load(&move->busy_address), &low, &high)) {
        atomic_store(&move->time_lost_ns, 0);
        return;
    }
    cost = moves_at_random() ? 0 : cost_of(moving, high - low);
    if (lost >= cost && !moves_at_random())
        cost += opal_blockers_cost_ns();
    if (lost >= cost) {
        cost = try_to_move(moving, (char *)(uintptr_t)low, high - low);
        atomic_store(&move->time_lost_ns, 0);
    }
    atomic_store(&move->cost_ns, cost);
}

static void move_worthwhile_pages(void)
{
    atomic_store(&opal_job.proc->pages_are_due, false);
    for (struct osc_sm_moving *moving = LIST_FIRST(&candidates); moving; moving = LIST_NEXT(moving, link))
        move_if_worthwhile(moving);
}

/* The pages may also lie in another window, or be the buffer of a receive, so no handler of any VCI may run
 * during a move. A poller cannot wait for locks; if one is taken, the move is left to a later poll. */
static int move_if_due(int vci)
{
    (void)vci;
    return OPAL_UNLIKELY(OPAL_OBSERVE(opal_job.proc->pages_are_due)) &&
           opal_try_with_every_vci(move_worthwhile_pages);
}

/* It serves the windows of all VCIs from VCI 0. A helper thread must not run it, because it cannot tell
 * whether the application's thread is using the pages. */
static struct opal_poller poller = {.poll = move_if_due, .runs_user_code = true};

void osc_sm_moving_watch(struct osc_sm_moving *moving)
{
    if (!moving->is_candidate)
        return;
    if (moves_at_random() && !seed) {
        seed = strtoul(opal_param.osc_sm_move_seed, NULL, 10) + opal_job.rank + 1;
        osc_sm_report_interval_ns = 1;
    }
    if (LIST_EMPTY(&candidates))
        opal_poller_add(&poller, 0);
    LIST_INSERT_HEAD(&candidates, moving, link);
    moving->listed = true;
    atomic_store(&moving->module->control->move.cost_ns, cost_of(moving, moving->module->window->bytes));
}

static void move_at_once(struct osc_sm_moving *moving, struct opal_page_range range,
                         struct osc_part_info *info)
{
    range.is_block = opal_own_pages(moving->module->window->base, moving->module->window->bytes).is_block;
    if ((moving->reason = opal_pages_share(range, true, &info->memory_offset)))
        return;
    moving->moved = range;
    info->first = (uintptr_t)range.start - info->address;
    info->mapped_bytes = range.end - range.start;
}

void osc_sm_moving_begin(struct osc_sm_moving *moving, struct osc_module *module, struct osc_part_info *info)
{
    struct ompi_osc_window *window = module->window;
    struct opal_page_range range = opal_whole_pages(window->base, window->bytes);
    moving->module = module;
    if (info->memory_offset)
        moving->reason = NULL;
    else if (module->near_count == 1)
        moving->reason = "no other rank could map it";
    else if (module->exports) /* Peers' stores would be lost in a move, even if another window made it. */
        moving->reason = OMPI_OSC_MAPPED_BY_XPMEM;
    else if (!module->regions && (!window->base || range.start == range.end))
        moving->reason = "it holds no whole page";
    else if (window->hints.share_pages == OMPI_OSC_SHARE_NEVER)
        moving->reason = OMPI_OSC_NOT_ASKED_TO_SHARE;
    else if (!module->regions && window->hints.share_pages == OMPI_OSC_SHARE_AT_ONCE)
        move_at_once(moving, range, info);
    else
        moving->is_candidate = true;
    if (moving->is_candidate)
        moving->reason = NOT_BUSY;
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
    const struct osc_page_move *move = &module->control->move;
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64,
             module->regions ? osc_regions_moved_bytes(module)
                             : move->mapped_bytes ?: (uint64_t)(moving->moved.end - moving->moved.start));
    ompi_info_set(info, "oriel_moved_bytes", text);
    bool has_ragged_ends =
        moving->moved.end && (moving->moved.start > (char *)module->window->base ||
                              moving->moved.end < (char *)module->window->base + module->window->bytes);
    const char *reason = module->export_blocker ?: moving->reason;
    if (reason || has_ragged_ends)
        ompi_info_set(info, "oriel_unmoved_because", reason ?: "it shares a page with other data");
}

void osc_sm_report_time_lost(struct osc_sm_route *route)
{
    struct osc_page_move *move = &route->route.peer->control->move;
    uint64_t amount = route->time_lost_ns, cost = atomic_load(&move->cost_ns);
    route->time_lost_ns = 0;
    if (!cost)
        return;
    OPAL_PUBLISH(move->busy_address, route->latest_offset);
    struct opal_proc *owner = opal_proc_of(route->process);
    if (atomic_fetch_add(&move->time_lost_ns, amount) + amount >= cost &&
        !atomic_exchange(&owner->pages_are_due, true))
        opal_bell_ring(&owner->doorbell);
}

void osc_sm_map_moved_pages(struct osc_sm_route *route)
{
    struct ompi_osc_peer *peer = &route->route.peer->core;
    const struct osc_page_move *move = &route->route.peer->control->move;
    uint64_t offset = OPAL_OBSERVE(move->memory_offset);
    peer->mapped_late = true;
    if (!(peer->view.base = opal_segment_map(offset, move->mapped_bytes)))
        return;
    route->memory_offset = offset;
    peer->view.first = move->first;
    OPAL_PUBLISH(peer->view.mapped_bytes, move->mapped_bytes);
}
