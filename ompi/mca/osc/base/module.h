/* What components are built from: a window whose peers are each reached in the best way allowed.
 *
 * Every rank keeps its lock and counters in a control block in the node's segment. A near peer's
 * block is mapped, so synchronizing with it is a few atomic instructions, and its memory is mapped too
 * if it lies in the segment. All else travels as messages on a channel (channel.h), and the target
 * applies them to the same block and under the same locks. */
#pragma once

#include "ompi/mca/osc/base/regions.h"
#include "ompi/mca/osc/osc.h"
#include "opal/base/handles.h"
#include "opal/pm/pm.h"
#include "opal/transport/transport.h"
#include "opal/wait/wait.h"

#include <sys/queue.h>

struct osc_control {
    struct ompi_osc_stripe stripes[OMPI_OSC_STRIPES];
    _Alignas(OPAL_CACHE_LINE) osc_lock_word lock;
    /* The owner's threads that wait for some rank's lock, and the far origins that wait for this one. */
    _Alignas(OPAL_CACHE_LINE) _Atomic uint32_t own_lock_waits, far_lock_waits;
    _Alignas(OPAL_CACHE_LINE) struct osc_region_table regions;
    _Alignas(OPAL_CACHE_LINE) _Atomic uint64_t fence_arrivals; /* only rank 0's is used */
    _Alignas(OPAL_CACHE_LINE) _Atomic uint64_t fences;         /* that the owner has entered */
    _Alignas(OPAL_CACHE_LINE) _Atomic uint32_t completes;
    _Atomic uint32_t posts[]; /* by the rank that posted */
};

struct osc_peer {
    struct osc_control *control;            /* NULL for a far peer */
    struct osc_channel *channel;            /* made on first use */
    uint64_t address;                       /* of its window, in its own address space */
    uint64_t control_offset, memory_offset; /* in the segment, of what we have mapped; else 0 */
    uint64_t targets_offset;                /* of its `targets`, in its node's segment */
    uint32_t id;                            /* of its module */
    uint32_t posts_taken;
};

LIST_HEAD(osc_channels, osc_channel);

struct osc_module {
    struct ompi_osc_window *window;
    struct osc_peer *peers;
    struct osc_control *control;   /* our own */
    const struct ompi_osc *vtable; /* the component's, beneath any layer */
    struct opal_endpoint *(*endpoint_of)(int world_rank);
    int id;
    void *allocation;
    struct {
        void *start;
        size_t bytes;
    } moved_pages;
    uint64_t shared_offset, shared_bytes; /* the one block of a contiguous shared window */
    struct osc_regions *regions;
    uint32_t completes_taken;
    bool in_fence; /* the targets are on their way into MPI, so messages are quickest */
    struct osc_channels unsettled;
    int flushes_awaited;
    int refused_by; /* a rank, plus one, that found an operation of ours out of range */
    uint64_t bytes_by_cross_memory;
    void *component_state;
};

extern OPAL_HIDDEN struct opal_handles osc_modules;

OPAL_INLINE int osc_world_rank(const struct ompi_osc_window *window, int rank)
{
    return ompi_group_world_rank(window->comm->group, rank);
}

OPAL_INLINE struct opal_proc *osc_proc_of(const struct osc_module *module, int rank)
{
    return opal_proc_of(osc_world_rank(module->window, rank));
}

bool osc_base_on_one_node(const struct ompi_osc_window *window);

/* What a component decides about a window. */
struct osc_plan {
    const struct ompi_osc *vtable;
    bool (*is_near)(int world_rank); /* symmetric; never asked about oneself */
    struct opal_endpoint *(*endpoint_of)(int world_rank);
    void *component_state;
};
/* Allocates the window's memory unless the component has set `base`. */
int osc_base_create(struct ompi_osc_window *window, const struct osc_plan *plan, int error);

/* The shortcut that Oriel takes unless the `osc` or `btl` parameter rules it out. */
bool osc_base_near_by_default(int world_rank);

/* Completes every operation, at a point where all ranks are calling MPI. */
int osc_base_settle(struct ompi_osc_window *window);

/* Adds to the info key that counts a route's bytes. */
void osc_base_describe_route(MPI_Info info, const char *route, uint64_t bytes);

/* NULL for a buffer with no type. */
OPAL_INLINE struct ompi_cursor *osc_cursor_at(struct ompi_cursor *cursor, struct ompi_buffer buffer,
                                              size_t skip)
{
    if (!buffer.type)
        return NULL;
    ompi_buffer_cursor(buffer, cursor);
    if (skip)
        ompi_cursor_seek(cursor, skip);
    return cursor;
}

/* Vtable entries. */
int osc_base_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma);
bool osc_base_transfer_plain(struct ompi_osc_window *window, const struct ompi_plain_rma *rma);
int osc_base_fence(struct ompi_osc_window *window, int assertions);
int osc_base_post(struct ompi_osc_window *window, struct ompi_osc_ranks origins, int assertions);
int osc_base_start(struct ompi_osc_window *window, struct ompi_osc_ranks targets, int assertions);
int osc_base_complete(struct ompi_osc_window *window, struct ompi_osc_ranks targets);
bool osc_base_wait(struct ompi_osc_window *window, struct ompi_osc_ranks origins, bool block);
int osc_base_lock(struct ompi_osc_window *window, int rank, int type, int assertions);
int osc_base_unlock(struct ompi_osc_window *window, int rank);
int osc_base_flush(struct ompi_osc_window *window, int rank, bool only_locally);
int osc_base_attach(struct ompi_osc_window *window, void *base, size_t bytes);
int osc_base_detach(struct ompi_osc_window *window, const void *base);
void osc_base_describe(struct ompi_osc_window *window, MPI_Info info);
void osc_base_free(struct ompi_osc_window *window);

#define OSC_BASE_ENTRIES                                                                                     \
    .transfer = osc_base_transfer, .transfer_plain = osc_base_transfer_plain, .post = osc_base_post,         \
    .start = osc_base_start, .complete = osc_base_complete, .wait = osc_base_wait, .lock = osc_base_lock,    \
    .unlock = osc_base_unlock, .flush = osc_base_flush, .attach = osc_base_attach,                           \
    .detach = osc_base_detach, .describe = osc_base_describe, .free = osc_base_free

/* explain.c: the first two explain a wait for one rank, and the others a module's wait for many. */
struct osc_awaited {
    const struct osc_module *module;
    int rank;
};
opal_explainer osc_explain_lock, osc_explain_post, osc_explain_completes, osc_explain_fence;

/* Wakes everyone who may be waiting for near rank `rank`'s lock. */
void osc_wake_lock_waiters(struct osc_module *module, int rank);

OPAL_INLINE void osc_release_near_lock(struct osc_module *module, int rank, int type)
{
    if (OPAL_UNLIKELY(osc_lock_release(&module->peers[rank].control->lock, type == MPI_LOCK_EXCLUSIVE)))
        osc_wake_lock_waiters(module, rank);
}

/* One attempt; `since` is as in osc_lock_try. */
OPAL_INLINE bool osc_try_near_lock(struct osc_module *module, int rank, int type, uint64_t since)
{
    enum osc_lock_outcome outcome =
        osc_lock_try(&module->peers[rank].control->lock, type == MPI_LOCK_EXCLUSIVE, since);
    if (OPAL_UNLIKELY(outcome == OSC_LOCK_TAKEN_WAKE_OTHERS))
        osc_wake_lock_waiters(module, rank);
    return outcome != OSC_LOCK_BUSY;
}
