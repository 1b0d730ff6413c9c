/* What components are built from: a window, its peers, and the synchronization that all routes share.
 *
 * Every rank keeps its lock and counters in a control block in the node's segment. A peer is near if we have
 * mapped its block, so synchronizing with it takes a few atomic instructions. With a far peer, the same steps
 * travel as messages, which the target applies to its own block. The lock of the window's VCI covers a module
 * and its peers. A peer is connected on first use, so a rank pays little for those that it never talks to. */
#pragma once

#include "ompi/mca/osc/base/node_block.h"
#include "ompi/mca/osc/base/regions.h"
#include "ompi/mca/osc/base/sync.h"
#include "ompi/mca/osc/label.h"
#include "ompi/mca/osc/peer.h"
#include "opal/base/verbose.h"
#include "opal/pm/pm.h"
#include "opal/transport/transport.h"
#include "opal/wait/wait.h"

#include <inttypes.h>
#include <sys/queue.h>

/* A line for the parameter osc_base_verbose. The end of the window's id names it alike on every rank. */
#define OSC_VERBOSE(window, format, ...)                                                                     \
    OPAL_VERBOSE(osc, "window %04x: " format, (unsigned)((window)->id & 0xffff), __VA_ARGS__)

/* In the order in which they are offered an operation (route.h). */
enum osc_route_kind { OSC_RDMA, OSC_SHARED, OSC_MESSAGES, OSC_ROUTES };

/* See delegate.c. Only the epochs that have a sparse transfer are counted. */
struct osc_delegation {
    uint64_t fence, bytes; /* the latest such epoch, and what it would delegate */
    uint16_t epochs, period;
    bool has_finding, pays;
};

/* The same for the epochs that have a long dense get. */
struct osc_get_delegation {
    uint64_t fence, bytes, began_ns;
    float costs[2];         /* in the latest trial, of an epoch's byte by loads and by messages */
    uint16_t epoch, period; /* the count since the latest trial began, and at which the next does */
    bool pays, is_on;
};

struct osc_peer {
    struct ompi_osc_peer core;
    struct osc_module *module;
    struct osc_control *control; /* NULL for a far peer */
    int slot;                    /* of a near peer; 0 for a far one */
    const struct osc_sync *sync;
    struct osc_route *routes[OSC_ROUTES];
    size_t queued_below; /* no route but that of messages, which is open, needs to see a shorter operation */
    struct osc_known_regions known;
    LIST_ENTRY(osc_peer) busy_link;
    SLIST_ENTRY(osc_peer) link;
    void *allocation;
    bool is_listed;          /* in `busy_peers` */
    uint8_t busy_routes;     /* a bit for each kind */
    uint8_t counting_routes; /* the same, for those that hear of a flush even while they are idle */
    uint8_t lock_granted;    /* the type of our lock that this far peer holds */
    bool was_away;           /* this near peer was outside MPI when we last heard from it, or looked */
    bool has_reserved;       /* this far peer has a reservation on our lock */
    bool lock_pending;       /* its lock has been promised to the program or asked for, but is not yet ours */
    bool has_range_error;    /* it has found an operation of ours out of range, which no call has reported */
    uint64_t counters_offset; /* of its notification counters, if we have mapped them */
    uint64_t fence_awaited;   /* the latest fence that our operations are known to follow there */
    struct osc_delegation delegation;
    struct osc_get_delegation get_delegation;
    uint32_t posts_made, posts_taken;
    /* Where its posts and completes show (active.c): in our control block if it is near, else in
     * `far_arrivals`. */
    _Atomic uint64_t *arrivals, far_arrivals;
    _Atomic uint16_t far_lock_note; /* what `core.lock_note` points to, since nobody could read a real one */
};

#define OSC_FAR_HOLDERS_NOTED 8
#define OSC_LOCK_NOTES 32
/* Slots that differ by a multiple of this share a bit. */
#define OSC_SLEEPER_BITS 448

/* See sm/moving.h. Once `memory_offset` is set, it holds `mapped_bytes` of the window, from `first` on. */
struct osc_page_move {
    _Atomic uint64_t memory_offset;
    uint64_t first, mapped_bytes;
    _Atomic uint64_t cost_ns; /* 0 if nothing will move */
    _Atomic uint64_t time_lost_ns, busy_address;
};

/* See reservations.c. `mutex` covers `count` and the lock word's RESERVED bit. */
struct osc_reservations {
    opal_spinlock mutex;
    uint32_t count;
    _Atomic uint32_t periods_ended;
};

/* All zeroes at first. The owner's stripes follow it (node_block.h). */
struct osc_control {
    _Alignas(OPAL_CACHE_LINE) osc_lock_word lock;
    struct osc_reservations reservations;
    _Atomic int far_holders[OSC_FAR_HOLDERS_NOTED]; /* for explain.c: ranks, plus one */
    /* A bit for each near rank that sleeps until this block changes, and how many far ones await its lock. */
    _Alignas(OPAL_CACHE_LINE) _Atomic uint64_t sleepers[OSC_SLEEPER_BITS / 64];
    _Atomic uint32_t far_lock_waits;
    _Alignas(OPAL_CACHE_LINE) _Atomic bool holds_all;
    _Atomic bool holds_all_counted; /* only for explain.c */
    /* On one node, only rank 0's copies of these two are used. */
    _Alignas(OPAL_CACHE_LINE) _Atomic bool flags_allowed;
    _Atomic uint32_t flags_withdrawn;
    _Atomic uint32_t flag_stage; /* between nodes: a copy of the owner's (flag_tree.c) */
    _Atomic uint32_t departures; /* only in slot 0; see node_block.c */
    uint64_t id, next_offset;    /* the list of explain.c */
    uint64_t mailboxes_offset;   /* set while the window is made; 0 if the owner polls none */
    _Alignas(OPAL_CACHE_LINE) struct osc_region_table regions;
    uint64_t counters_offset;
    struct osc_page_move move;
    _Alignas(OPAL_CACHE_LINE) _Atomic uint64_t fences; /* that the owner has entered */
    /* Used in some slots, while the window has no tree (fence.c). */
    _Alignas(OPAL_CACHE_LINE) _Atomic int branch_arrivals[2];
    _Atomic uint64_t fences_entered_by_all;
    /* The near locks that the owner holds, as slots plus one. A later lock may overwrite an earlier one's
     * note. */
    _Alignas(OPAL_CACHE_LINE) _Atomic uint16_t lock_notes[OSC_LOCK_NOTES];
    _Alignas(OPAL_CACHE_LINE) _Atomic uint64_t arrivals[]; /* two bits for each slot; see active.c */
};

_Static_assert(offsetof(struct osc_control, move.cost_ns) % OPAL_CACHE_LINE == 0,
               "origins add up their lost time away from what their operations read");

/* What a component decides about a window. */
struct osc_plan {
    const struct ompi_osc *vtable;
    bool (*is_near)(int process); /* symmetric and transitive; never asked about oneself */
    struct opal_endpoint *(*far_endpoint)(int vci, int process);
    struct osc_route *(*open_rdma)(struct osc_peer *peer); /* optional, and may return NULL */
    void *component_state;
};

/* See flag_tree.c. */
struct osc_flag_tree {
    uint32_t stage, requested;
    int answers_due;
    bool has_writer;
    LIST_ENTRY(osc_module) link;
};

/* What we keep about each near rank, whether or not we talk to it. */
struct osc_near {
    struct osc_control *control;
    struct opal_proc *proc;
    char *memory; /* its part of the window, if that lies in the node block */
    int rank;
};

struct osc_module {
    struct ompi_osc_window *window;
    struct osc_plan plan;
    struct osc_control *control; /* our own */
    struct osc_peer *self;
    int vci;
    int near_count, own_slot;
    struct osc_near *near; /* in rank order, ourselves included; an index here is a slot */
    struct osc_node_block block;
    SLIST_HEAD(, osc_peer) peers; /* those that are connected */
    LIST_HEAD(, osc_peer) busy_peers;
    struct ompi_osc_part *parts; /* NULL if every rank's is the same as ours */
    struct osc_shared_memory *memory;
    struct osc_regions *regions;
    bool exports;               /* near peers may map our private memory by XPMEM */
    const char *export_blocker; /* why they may not map the latest that was refused */
    uint32_t counted_lock_alls; /* since flags were last tried */
    bool has_reserved;          /* our MPI_Win_lock_all has a reservation on every rank's lock */
    bool is_listed;             /* the node's other ranks can find our control block (explain.c) */
    struct osc_flag_tree flag_tree;
    bool is_fenced;              /* a fence has opened an epoch, and no lock has followed */
    bool is_opening;             /* we did not wait in the latest fence, so others may not have entered it */
    MPI_Request opening_barrier; /* its barrier, if the window has far ranks */
    int range_errors;            /* how many peers have one */
    LIST_ENTRY(osc_module) link, bucket_link;
};

extern OPAL_HIDDEN LIST_HEAD(osc_modules, osc_module) osc_modules;

OPAL_INLINE int osc_process(const struct ompi_osc_window *window, int rank)
{
    return ompi_group_process(window->comm->group, rank);
}

OPAL_INLINE int osc_process_of(const struct osc_peer *peer)
{
    return osc_process(peer->module->window, peer->core.rank);
}

OPAL_INLINE struct opal_proc *osc_proc_of(const struct osc_peer *peer)
{
    return opal_proc_of(osc_process_of(peer));
}

OPAL_INLINE struct osc_peer *osc_peer_of(struct ompi_osc_window *window, int rank)
{
    return (struct osc_peer *)ompi_osc_peer_of(window, rank);
}

OPAL_INLINE struct opal_endpoint *osc_endpoint_of(const struct osc_peer *peer)
{
    return (peer->control ? opal_endpoint_of : peer->module->plan.far_endpoint)(peer->module->vci,
                                                                                osc_process_of(peer));
}

/* NULL unless it is connected. */
OPAL_INLINE struct osc_peer *osc_connected_peer(const struct ompi_osc_window *window, int rank)
{
    struct ompi_osc_peer *peer = ompi_osc_peek(window, rank);
    return peer == &ompi_osc_unconnected_peer ? NULL : (struct osc_peer *)peer;
}

OPAL_INLINE struct osc_peer *osc_self(const struct osc_module *module)
{
    return module->self;
}

OPAL_INLINE bool osc_is_locked(const struct osc_module *module)
{
    return opal_holds(opal_vci_lock(module->vci));
}

/* Wakes the threads of a rank on this node that sleep in a wait on the window. The caller has published its
 * change with a sequentially consistent operation or fence, and needs no lock. */
OPAL_INLINE void osc_ring_doorbell(const struct osc_module *module, struct opal_proc *proc)
{
    opal_bell_ring_for(&proc->doorbell, opal_vci_lock(module->vci));
}

/* Whether a thread of ours that waits on the window may be about to sleep. A condition that sees this asks to
 * be woken before it takes its last look. */
OPAL_INLINE bool osc_doorbell_is_armed(const struct osc_module *module)
{
    return OPAL_UNLIKELY(OPAL_OBSERVE(opal_job.proc->doorbell.armed) & opal_vci_lock(module->vci));
}

/* peers.c */
void osc_module_register(struct osc_module *module);
void osc_module_unregister(struct osc_module *module);
/* The peer that speaks about window `id` from an endpoint, or NULL if it has no business there. */
struct osc_peer *osc_peer_from(const struct opal_endpoint *from, uint64_t id);

#define OSC_FOR_EACH_PEER(peer, module)                                                                      \
    for (struct osc_peer *peer = SLIST_FIRST(&(module)->peers); peer; peer = SLIST_NEXT(peer, link))

/* Each post and each complete from a peer flips one bit (active.c). */
enum osc_arrival { OSC_POSTED, OSC_COMPLETED };
#define OSC_SLOTS_PER_ARRIVAL_WORD 32

OPAL_INLINE void osc_flip_arrival(_Atomic uint64_t *word, int slot, enum osc_arrival arrival)
{
    atomic_fetch_xor(word, UINT64_C(1) << (slot % OSC_SLOTS_PER_ARRIVAL_WORD * 2 + arrival));
}

/* Whether the peer has answered our latest post with its complete. */
bool osc_has_completed(const struct osc_peer *peer);

/* create.c: allocates the window's memory unless the component has set `base`. */
int osc_base_create(struct ompi_osc_window *window, const struct osc_plan *plan, int error);
/* Collective: returns once no other rank uses our part any more. */
void osc_base_finish(struct ompi_osc_window *window);
void osc_base_destroy(struct osc_module *module);
/* Collective: the first failure among the ranks. Another's is told as "rank N could not" `deed`. */
int osc_base_agree(const struct ompi_osc_window *window, int error, const char *deed);

OPAL_COLD int osc_cannot_allocate(uint64_t bytes);

/* fence.c: waits until a near rank has entered the fence that we have. */
void osc_fence_await_near(const struct osc_module *module, int slot);
/* Waits until every rank has, which ends `is_opening`. */
int osc_fence_finish(struct osc_module *module);
void osc_fence_before_freeing(struct osc_module *module);

OPAL_INLINE int osc_fence_finish_if_opening(struct osc_module *module)
{
    return OPAL_UNLIKELY(module->is_opening) ? osc_fence_finish(module) : MPI_SUCCESS;
}

/* delegate.c */
int osc_transfer_or_delegate(struct osc_peer *peer, const struct ompi_rma *rma);

/* notify.c */
void osc_drop_counters(struct osc_module *module);
/* Maps a near peer's counters, unless that is done. */
int osc_map_counters(struct osc_peer *peer);

/* xpmem.c. This decides `exports`, and returns it. */
bool osc_xpmem_begin(struct osc_module *module);
/* If that is set: the segment by which near peers can map that private memory of ours, or 0. */
int64_t osc_xpmem_export(struct osc_module *module, const void *base, size_t bytes);
/* Where we find what a near peer has exported, or NULL. It stays mapped. */
char *osc_xpmem_import(const struct osc_peer *owner, int64_t segment, uint64_t address, uint64_t bytes);

/* locality.c */
bool osc_base_on_one_node(const struct ompi_osc_window *window);
/* The shortcut that Oriel takes unless the `osc` or `btl` parameter rules it out. */
bool osc_base_near_by_default(int process);

/* Vtable entries. */
int osc_base_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma);
int osc_base_fence(struct ompi_osc_window *window, int assertions);
int osc_base_post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions);
int osc_base_start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions);
int osc_base_complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets);
bool osc_base_wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block);
int osc_base_lock(struct ompi_osc_window *window, int rank, int type, int assertions);
int osc_base_unlock(struct ompi_osc_window *window, int rank);
int osc_base_flush(struct ompi_osc_window *window, int rank, bool only_locally);
void osc_base_sync(struct ompi_osc_window *window);
int osc_base_set_counters(struct ompi_osc_window *window, int count, int error);
int osc_base_notify(struct ompi_osc_window *window, int rank, int index, bool follows_operation);
int64_t osc_base_read_counter(struct ompi_osc_window *window, int index, int64_t at_least, bool reset);
int osc_base_attach(struct ompi_osc_window *window, void *base, size_t bytes);
int osc_base_detach(struct ompi_osc_window *window, const void *base);
void osc_base_describe(struct ompi_osc_window *window, MPI_Info info);
void osc_base_free(struct ompi_osc_window *window);

/* Those that no component replaces. */
#define OSC_BASE_ENTRIES                                                                                     \
    .transfer = osc_base_transfer, .post = osc_base_post, .start = osc_base_start,                           \
    .complete = osc_base_complete, .wait = osc_base_wait, .lock = osc_base_lock, .unlock = osc_base_unlock,  \
    .flush = osc_base_flush, .sync = osc_base_sync, .set_counters = osc_base_set_counters,                   \
    .notify = osc_base_notify, .read_counter = osc_base_read_counter, .attach = osc_base_attach,             \
    .fence = osc_base_fence

/* explain.c: the subject of the first two is a peer, and of the others a module. */
opal_explainer osc_explain_lock, osc_explain_post, osc_explain_completes, osc_explain_fence;
void osc_explain_entry(FILE *text, const struct osc_module *module, int rank);
/* Lets the node's other ranks find our control block, and stops that again. */
void osc_explain_list(struct osc_module *module);
void osc_explain_unlist(struct osc_module *module);

/* faults.c: from now on, a fault on window memory that is not mapped names that cause. */
void osc_watch_for_faults(void);
/* The same for a peer's memory that we map by XPMEM. */
void osc_watch_for_xpmem_faults(void);
/* The peer whose request this thread is serving, if any. */
extern OPAL_HIDDEN OPAL_THREAD_LOCAL const struct osc_peer *volatile osc_served_peer;
