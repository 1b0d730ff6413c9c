/* The event loops (libevent), one to a VCI, for transports that wait on descriptors.
 *
 * An application thread that waits in MPI polls the loop. Once none has for a millisecond, or one
 * goes to sleep, a helper thread blocks in it instead. Callers hold the VCI's lock, and so do callbacks. */
#pragma once

#include "opal/base/compiler.h"

struct opal_watch {
    /* A stopped watch may still get one call, so only its own callback may free it before the loop ends. */
    void (*ready)(struct opal_watch *watch);
    int vci;
    bool timed_out;
    struct event *event;
    bool queued;
    struct opal_watch *next_ready;
};

enum opal_interest { OPAL_READABLE, OPAL_WRITABLE };

/* Both may be repeated. The loops end before the transports free their watches. */
void opal_loop_start(int vci);
void opal_loops_stop(void);

/* Calls `ready` for as long as the descriptor is ready, and after `timeout_s` (0: never) of silence.
 * With a descriptor of -1 it is a timer. */
void opal_watch_start(struct opal_watch *watch, int fd, enum opal_interest interest, int timeout_s);
void opal_watch_stop(struct opal_watch *watch);
/* Has a started watch called soon. This one needs no lock. */
void opal_watch_trigger(struct opal_watch *watch);

/* Names the one watch, with no timeout, whose descriptor the caller reads on each of the application's polls.
 */
void opal_watch_favour(struct opal_watch *watch);
