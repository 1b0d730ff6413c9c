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
#include "ompi/mca/osc/base/messages.h"

/* How long a lock_all at first keeps others back while it waits for one lock. */
#define FIRST_HOLD_NS 4000000
/* Reservations do not hold back a rank that is never without a lock. After this many refusals, the locks of
 * the ranks below the one that refused are kept as well. */
#define REFUSALS_BEFORE_HOLDING 16
/* Forbidding flags interrupts the node's cores. So they are allowed only after this many counted epochs,
 * and twice as many each time. */
#define EPOCHS_BEFORE_FLAGS 16u
#define MOST_DOUBLINGS 10u

static void release_from(struct osc_module *module, int first)
{
    for (int rank = first; rank < module->window->size; rank++) {
        struct osc_peer *peer = osc_known_peer(module->window, rank);
        if (peer)
            osc_release(peer);
    }
}

/* Asks for every shared lock not yet held, all at once. Returns the lowest rank that refused, or the size. */
static int try_all(struct ompi_osc_window *window)
{
    int refused = window->size, asked;
    for (asked = 0; asked < window->size && refused == window->size; asked++) {
        struct osc_peer *peer = osc_peer_of(window, asked);
        if (peer->core.lock_held)
            continue;
        if (!peer->control)
            osc_messages_ask_for_lock(peer, MPI_LOCK_SHARED, true);
        else if (osc_try_near_lock(peer, MPI_LOCK_SHARED, 0))
            peer->core.lock_held = MPI_LOCK_SHARED;
        else
            refused = asked;
    }
    for (int rank = 0; rank < asked; rank++) {
        struct osc_peer *peer = osc_peer_of(window, rank);
        if (peer->core.lock_held || peer->control)
            continue;
        if (osc_messages_await_lock(peer))
            peer->core.lock_held = MPI_LOCK_SHARED;
        else
            refused = OPAL_MIN(refused, rank);
    }
    return refused;
}

static struct osc_control *first_control(const struct osc_module *module)
{
    return module->control->near[0].control;
}

static void allow_flags_if_due(struct osc_module *module)
{
    struct osc_control *first = first_control(module);
    uint32_t doublings = OPAL_MIN(atomic_load(&first->flags_withdrawn), MOST_DOUBLINGS);
    if (++module->counted_lock_alls < EPOCHS_BEFORE_FLAGS << doublings)
        return;
    module->counted_lock_alls = 0;
    if (!opal_node_fence_works())
        return;
    for (int slot = 0; slot < module->near_count; slot++)
        atomic_fetch_or(&module->control->near[slot].control->lock, OSC_LOCK_FLAGGED);
    atomic_store(&first->flags_allowed, true);
}

void osc_lock_all_give_way(struct osc_module *module)
{
    release_from(module, 0);
    osc_reserve_all(module, false);
}

/* A holder may be waiting for a message from a rank that we keep back, so a long wait gives way. If the wait
 * goes on after that, the holders are only slow, and the next one may last as long. */
static void count_into_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    uint64_t hold_ns = FIRST_HOLD_NS;
    for (int refused, refusals = 0; (refused = try_all(window)) < window->size; refusals++) {
        osc_reserve_all(module, true);
        release_from(module, refusals < REFUSALS_BEFORE_HOLDING ? 0 : refused + 1);
        uint64_t began_ns = opal_now_ns();
        osc_acquire(osc_peer_of(window, refused), MPI_LOCK_SHARED, hold_ns);
        ompi_osc_peer_of(window, refused)->lock_held = MPI_LOCK_SHARED;
        uint64_t waited_ns = opal_now_ns() - began_ns;
        hold_ns = OPAL_MAX(hold_ns, waited_ns);
    }
    osc_reserve_all(module, false);
}

void osc_lock_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    if (window->lock_all.spans_nodes) {
        osc_flag_tree_wish(module, OSC_FLAGS_MARKED);
        OPAL_WAIT_UNTIL(module->flag_tree.state > OSC_FLAGS_MARKED);
    }
    if (ompi_osc_raise_flag(window))
        return;
    window->lock_all.counted = true;
    count_into_all(module);
    if (!window->lock_all.spans_nodes && window->direct_size)
        allow_flags_if_due(module);
}

void ompi_osc_flag_fell_late(const struct ompi_osc_window *window)
{
    opal_full_fence();
    osc_wake_sleepers(osc_self(window->module));
    if (window->lock_all.spans_nodes)
        opal_bell_ring(&opal_job.proc->helper_bell);
}

int osc_unlock_all(struct osc_module *module)
{
    struct ompi_osc_window *window = module->window;
    if (window->lock_all.counted && module->near_count < window->size) {
        /* Messages may pass RDMA, so that ends first; on all targets at once. */
        for (struct osc_peer *peer = SLIST_FIRST(&module->far_peers); peer; peer = SLIST_NEXT(peer, far_link))
            if (osc_route_is_busy(peer, OSC_RDMA))
                peer->routes[OSC_RDMA]->class->begin_flush(peer->routes[OSC_RDMA], OSC_FLUSH_REMOTELY);
        for (struct osc_peer *peer = SLIST_FIRST(&module->far_peers); peer;
             peer = SLIST_NEXT(peer, far_link)) {
            osc_route_flush(peer, OSC_RDMA, OSC_FLUSH_REMOTELY);
            osc_release(peer);
        }
    }
    int rc = osc_base_flush(window, OMPI_OSC_ALL_RANKS, false);
    for (int slot = 0; window->lock_all.counted && slot < module->near_count; slot++)
        osc_release(&module->control->near[slot]);
    window->lock_all.counted = false;
    ompi_osc_lower_flag(window);
    return rc;
}

void osc_wait_out_flags(struct osc_peer *peer)
{
    struct osc_module *module = peer->module;
    if (module->window->lock_all.spans_nodes) {
        osc_flag_tree_wish(module, OSC_FLAGS_FORBIDDEN);
        OSC_WAIT_ON(peer, !(atomic_load(&peer->control->lock) & OSC_LOCK_FLAGGED), osc_explain_lock, peer);
        return;
    }
    struct osc_control *first = first_control(module);
    if (atomic_exchange(&first->flags_allowed, false))
        atomic_fetch_add(&first->flags_withdrawn, 1);
    opal_node_fence();
    for (const struct osc_peer *holder = module->control->near;
         holder < module->control->near + module->near_count; holder++)
        OSC_WAIT_ON(holder, !atomic_load(&holder->control->holds_all), osc_explain_lock, peer);
    atomic_fetch_and(&peer->control->lock, ~OSC_LOCK_FLAGGED);
}
