/* Synchronization with one peer. There are two implementations: loads and stores on a near peer's control
 * block (sm/synchronize.c), and messages that the peer applies to that block itself (pt2pt/synchronize.c).
 * Messages keep their order with the operations that travel as messages, but may pass RDMA. */
#pragma once

#include "opal/base/compiler.h"

struct osc_peer;

struct osc_sync {
    /* For MPI_Win_lock. It may defer the lock, and then sets the peer's `lock_pending` and
     * ompi_osc_deferred_lock. */
    void (*lock)(struct osc_peer *peer, int type);
    /* Waits for the lock. After `hold_ns`, unless that is 0, it calls osc_lock_all_give_way and waits on. */
    void (*acquire)(struct osc_peer *peer, int type, uint64_t hold_ns);
    /* Attempts the shared lock without waiting, and returns false if it is busy. Otherwise the lock is either
     * ours, and the peer's `lock_held` is set, or its `lock_pending` is. */
    bool (*try_lock)(struct osc_peer *peer);
    /* These two are only for a lock that has been pending. The first waits, and says whether it was granted.
     * The second says whether an operation of this size can still leave in the lock's own message. */
    bool (*await_lock)(struct osc_peer *peer);
    bool (*can_join_lock)(struct osc_peer *peer, size_t bytes);
    /* A flush waits for it. */
    void (*unlock)(struct osc_peer *peer, int type);
    /* Makes or ends a reservation (reservations.c). An unlock follows each, so none outlives the window. */
    void (*reserve)(struct osc_peer *peer, bool reserve);

    void (*post)(struct osc_peer *peer);
    void (*complete)(struct osc_peer *peer);

    /* Keeps our next operations from reaching the peer before it has entered the fence that we have. */
    void (*follow_fence)(struct osc_peer *peer);
    /* As the vtable's. */
    int (*notify)(struct osc_peer *peer, int index, bool follows_operation);
};
