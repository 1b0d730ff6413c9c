/* MPI_Win_lock_all: counted into every target's lock word, or by one flag.
 *
 * While `flags_allowed` is set, a rank holds every shared lock by setting its own `holds_all` and then seeing
 * that flags are still allowed, with no locked instruction (ompi_osc_raise_flag).
 *
 * Invariant: while flags are allowed or any is held, every word that nobody holds exclusively is FLAGGED.
 * On one node, only a rank that is counted into every word allows them. Whoever wins a FLAGGED word
 * exclusively forbids them, makes the node pass a fence and waits for the flags to fall.
 * test/models/lock_all.pml checks it. Between nodes, flag_tree.c does both. */
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/route.h"
#include "opal/base/timing.h"

/* Reservations do not keep back a rank that always holds some lock, so it could refuse us for ever. After
 * this many refusals, we keep the locks of the ranks below the one that refused while we wait for it. */
#define REFUSALS_BEFORE_HOLDING 16

static void release_from(struct osc_module *module, int first)
{
    OSC_FOR_EACH_PEER (peer, module)
        if (peer->core.rank >= first)
            osc_release(peer);
}

/* Asks for every shared lock not yet held, all at once. Returns the lowest rank that refused, or the size. */
static int try_all(struct ompi_osc_window *window)
{
    int asked = 0;
    for (; asked < window->size; asked++) {
        struct osc_peer *peer = osc_peer_of(window, asked);
        if (!peer->core.lock_held && !peer->sync->try_lock(peer))
            break;
    }
    int refused = asked;
    for (int rank = 0; rank < asked; rank++) {
        struct osc_peer *peer = osc_peer_of(window, rank);
        if (peer->core.lock_held)
            continue;
        if (peer->sync->await_lock(peer))
            ompi_osc_set_lock_held(&peer->core, MPI_LOCK_SHARED);
        else
            refused = OPAL_MIN(refused, rank);
    }
    return refused;
}

static struct osc_control *first_control(const struct osc_module *module)
{
    return module->near[0].control;
}

bool osc_flags_are_due(struct osc_module *module, uint32_t failures)
{
    if (++module->counted_lock_alls < OPAL_EPOCHS_BEFORE_FLAGS << OPAL_MIN(failures, OPAL_LOCK_ALL_DOUBLINGS))
        return false;
    module->counted_lock_alls = 0;
    return true;
}

static void allow_flags_if_due(struct osc_module *module)
{
    struct osc_control *first = first_control(module);
    if (!osc_flags_are_due(module, atomic_load(&first->flags_withdrawn)) || !opal_node_fence_works())
        return;
    for (int slot = 0; slot < module->near_count; slot++)
        atomic_fetch_or(&module->near[slot].control->lock, OSC_LOCK_FLAGGED);
    atomic_store(&first->flags_allowed, true);
}

void osc_lock_all_give_way(struct osc_module *module)
{
    release_from(module, 0);
    osc_reserve_all(module, false);
}

/* Our reservations may keep back a rank from which the lock's holder needs a message, so a long wait gives
 * way. If the wait goes on after that, the holders were only slow, and we keep the next reservations for that
 * long. */
static void count_into_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    uint64_t hold_ns = OPAL_LOCK_ALL_FIRST_HOLD_NS;
    for (int refused, refusals = 0; (refused = try_all(window)) < window->size; refusals++) {
        osc_reserve_all(module, true);
        release_from(module, refusals < REFUSALS_BEFORE_HOLDING ? 0 : refused + 1);
        uint64_t began_ns = opal_now_ns();
        struct osc_peer *peer = osc_peer_of(window, refused);
        peer->sync->acquire(peer, MPI_LOCK_SHARED, hold_ns);
        ompi_osc_set_lock_held(&peer->core, MPI_LOCK_SHARED);
        uint64_t waited_ns = opal_now_ns() - began_ns;
        hold_ns = OPAL_MAX(hold_ns, waited_ns);
    }
    osc_reserve_all(module, false);
}

void osc_lock_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    if (window->lock_all.spans_nodes)
        osc_flag_tree_try_flags(module);
    if (ompi_osc_raise_flag(&window->lock_all))
        return;
    window->lock_all.counted = true;
    count_into_all(module);
    OPAL_PUBLISH(module->control->holds_all_counted, true);
    if (!window->lock_all.spans_nodes && window->direct_size)
        allow_flags_if_due(module);
}

void ompi_osc_wake_flag_waiters(const struct ompi_osc_lock_all *lock_all)
{
    const struct osc_module *module = OPAL_CONTAINER_OF(lock_all, struct ompi_osc_window, lock_all)->module;
    opal_full_fence();
    osc_wake_sleepers(module, module->control);
    /* Between nodes, one of our own pollers waits for the flag (flag_tree.c). */
    if (lock_all->spans_nodes)
        opal_bell_ring(&opal_job.proc->helper_bell);
}

/* A far target unlocks after the messages before it, so one flush can wait for both. But an unlock could pass
 * RDMA, so that is flushed first, on all targets at once. */
static void release_far_locks(struct osc_module *module)
{
    OSC_FOR_EACH_PEER (peer, module)
        osc_route_begin_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
    OSC_FOR_EACH_PEER (peer, module) {
        if (peer->control)
            continue;
        osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
        osc_release(peer);
    }
}

int osc_unlock_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    if (window->lock_all.counted && window->lock_all.spans_nodes)
        release_far_locks(module);
    int rc = osc_base_flush(window, OMPI_OSC_ALL_RANKS, false);
    if (window->lock_all.counted) {
        OPAL_PUBLISH(module->control->holds_all_counted, false);
        release_from(module, 0);
    }
    window->lock_all.counted = false;
    ompi_osc_lower_flag(&window->lock_all);
    return rc;
}

static bool word_is_unflagged(const void *subject)
{
    const struct osc_peer *owner = subject;
    osc_join_sleepers_if_armed(owner->module, owner->control);
    return !(atomic_load(&owner->control->lock) & OSC_LOCK_FLAGGED);
}

struct flag_wait {
    struct osc_peer *owner; /* of the lock */
    struct osc_control *holder;
};

static bool flag_has_fallen(const void *subject)
{
    const struct flag_wait *wait = subject;
    osc_join_sleepers_if_armed(wait->owner->module, wait->holder);
    return !atomic_load(&wait->holder->holds_all);
}

void osc_wait_out_flags(struct osc_peer *peer)
{
    struct osc_module *module = peer->module;
    OPAL_ASSERT(atomic_load(&peer->control->lock) & OSC_LOCK_WRITER);
    if (module->window->lock_all.spans_nodes) {
        osc_flag_tree_forbid(peer);
        opal_wait_until(word_is_unflagged, osc_explain_lock, peer);
        return;
    }
    struct osc_control *first = first_control(module);
    if (atomic_exchange(&first->flags_allowed, false))
        atomic_fetch_add(&first->flags_withdrawn, 1);
    opal_node_fence();
    for (int slot = 0; slot < module->near_count; slot++)
        opal_wait_until(flag_has_fallen, osc_explain_lock_wait,
                        &(struct flag_wait){peer, module->near[slot].control});
    atomic_fetch_and(&peer->control->lock, ~OSC_LOCK_FLAGGED);
}
