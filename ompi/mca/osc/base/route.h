/* A route is one way in which this rank reaches one peer's memory. Its state is its own.
 *
 * An operation is offered to the peer's routes in the order of enum osc_route_kind, and messages take
 * whatever the others decline. Each route keeps the accumulates that it takes in order. Between routes, the
 * shared one waits for earlier messages, and an element never changes between RDMA atomics and the CPU. */
#pragma once

#include "ompi/mca/osc/base/module.h"

#define OSC_DECLINED (-1)

enum osc_flush_mode {
    OSC_FLUSH_LOCALLY,
    OSC_FLUSH_REMOTELY,
    OSC_FLUSH_TOGETHER, /* remotely, in a call that the targets make too, so they will serve us soon */
};

enum osc_awaited { OSC_AWAITS_NOTHING, OSC_AWAITS_REPLY, OSC_AWAITS_LOCK };

/* No operation that one route hands over to another has more bytes. */
#define OSC_LARGEST_HANDED_OVER (16 << 10)

struct osc_route {
    const struct osc_route_class *class;
    struct osc_peer *peer;
    size_t ignores_below; /* it declines every shorter operation, and keeps no count of them */
    uint64_t completed;   /* the latest ticket that is done */
};

struct osc_route_class {
    enum osc_route_kind kind;
    /* As the vtable's; or OSC_DECLINED, with nothing done. */
    int (*transfer)(struct osc_route *route, const struct ompi_rma *rma);
    /* For a route that is busy or counting. Never waits. Returns a ticket that is done when what was issued
     * so far is, whatever comes later. */
    uint64_t (*begin_flush)(struct osc_route *route, enum osc_flush_mode mode);
    void (*describe)(const struct osc_route *route, MPI_Info info);
    void (*close)(struct osc_route *route);

    /* The rest are optional. This one is for status queries. */
    enum osc_awaited (*awaited)(const struct osc_route *route);
    /* Of the shared route. If the peer `is_late` or is outside MPI, it carries out what the message route
     * hands over, and returns true. */
    bool (*stand_in)(struct osc_route *route, bool is_late);
    /* Of the message route. If its batch is a few short dense operations, it passes them to `carry_out` in
     * order, and forgets each, for as long as that returns true. */
    void (*hand_over)(struct osc_route *route,
                      bool (*carry_out)(struct osc_peer *peer, const struct ompi_osc_run *run));
};

/* A peer stays in `busy_peers` until a flush of all finds it idle. */
OPAL_INLINE void osc_peer_set_busy(struct osc_peer *peer, bool busy)
{
    if (busy == OPAL_OBSERVE(peer->core.busy))
        return;
    struct osc_module *module = peer->module;
    OPAL_ASSERT(osc_is_locked(module));
    /* A direct accumulate must not overtake a queued one. */
    if (busy && (peer->control || OPAL_OBSERVE(peer->core.view.flush_gate)))
        ompi_osc_close_view(&peer->core);
    if (OPAL_UNLIKELY(!peer->is_listed)) {
        peer->is_listed = true;
        LIST_INSERT_HEAD(&module->busy_peers, peer, busy_link);
    }
    OPAL_PUBLISH(peer->core.busy, busy);
    OPAL_PUBLISH(module->window->busy_peers, OPAL_OBSERVE(module->window->busy_peers) + (busy ? 1 : -1));
}

/* A route is busy while a flush would need more than a fence. */
OPAL_INLINE void osc_route_set_busy(struct osc_route *route, enum osc_route_kind kind, bool busy)
{
    struct osc_peer *peer = route->peer;
    if (busy == (peer->busy_routes >> kind & 1))
        return;
    peer->busy_routes ^= 1U << kind;
    /* A range error keeps flushes off the direct path until one of them has reported it. */
    osc_peer_set_busy(peer, busy || peer->busy_routes || peer->has_range_error);
}

OPAL_INLINE bool osc_route_is_busy(const struct osc_peer *peer, enum osc_route_kind kind)
{
    return peer->busy_routes >> kind & 1;
}

void osc_route_flush(struct osc_peer *peer, enum osc_route_kind kind, enum osc_flush_mode mode);
/* Starts the flush that osc_route_flush will wait for, so that several peers' run at the same time. */
void osc_route_begin_flush(struct osc_peer *peer, enum osc_route_kind kind, enum osc_flush_mode mode);
/* These two also report their peers' range errors. */
int osc_flush_peer(struct osc_peer *peer, enum osc_flush_mode mode);
int osc_flush_all(struct osc_module *module, enum osc_flush_mode mode);

/* The peer has found an operation out of range, after its call returned. */
void osc_note_range_error(struct osc_peer *peer);
/* Reports and clears the peer's range error, if it has one; but returns `rc` if that is an error already. */
int osc_take_range_error(struct osc_peer *peer, int rc);

/* Adds to the info key that counts a route's bytes. */
void osc_describe_route(MPI_Info info, const char *name, uint64_t bytes);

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
