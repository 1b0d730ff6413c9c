/* Progress and polite waiting. Callers hold the guard unless a function says otherwise.
 *
 * No wake-up is lost: a sleeper arms its bell, fences, checks again and only then sleeps; a waker
 * publishes, fences and then looks at the bell. */
#pragma once

#include "opal/pm/proc_table.h"

#include <stdio.h>

/* Something to drive. `poll` never blocks and returns how much it did. */
struct opal_poller {
    int (*poll)(void);
    /* Optional; called with the bell armed. Returns false if work is on its way. */
    bool (*may_sleep)(void);
    bool runs_user_code; /* kept from helper threads */
    struct opal_poller *next;
};
void opal_poller_add(struct opal_poller *poller);
void opal_poller_remove(struct opal_poller *poller);

/* Drives every poller once. */
int opal_progress(void);
/* The same on a helper thread. Returns false if there is more to do before it sleeps. */
bool opal_progress_in_helper(void);
/* The same for test and probe calls: gives the core away now and then if nothing happens. */
void opal_progress_politely(void);

/* Tells a status query what a wait is for, by going on from "waits in MPI_Recv". */
typedef void opal_explainer(FILE *text, const void *subject);

struct opal_waiter {
    opal_explainer *explain; /* optional */
    const void *subject;
    uint32_t idle_polls;
    uint32_t rings_seen;
    uint64_t idle_since_ns;
    uint64_t deadline_ns; /* if set, no sleep lasts past it */
    uint32_t question;    /* the status query as of when the bell was armed */
    bool started, armed, slept;
    bool drowsy; /* has spun long enough: sleeps again at once after a wake-up that brought no work */
};
/* If set, is called as each wait begins. */
extern OPAL_HIDDEN void (*opal_wait_observer)(void);
void opal_wait_step(struct opal_waiter *waiter);
void opal_wait_end(struct opal_waiter *waiter);
/* Tells the node whether this rank is about to read its messages, as it is throughout a wait. */
void opal_count_attending(int change);

/* Between these two the thread counts as outside the library: it holds no guard however deep it was, and
 * other ranks do not expect it to read their messages. */
struct opal_absence {
    int guard_depth, waits;
};
struct opal_absence opal_step_out(void);
void opal_step_in(struct opal_absence absence);

/* Whoever makes `condition` true is a poller, another thread's MPI call, or rings our doorbell. */
#define OPAL_WAIT_UNTIL(condition) OPAL_WAIT_EXPLAINED(condition, NULL, NULL)
#define OPAL_WAIT_EXPLAINED(condition, explainer, about)                                                     \
    do {                                                                                                     \
        struct opal_waiter waiter_ = {.explain = (explainer), .subject = (about)};                           \
        while (!(condition))                                                                                 \
            opal_wait_step(&waiter_);                                                                        \
        if (waiter_.started)                                                                                 \
            opal_wait_end(&waiter_);                                                                         \
    } while (0)

/* Arms the bell and returns the count to pass to opal_bell_sleep. */
uint32_t opal_bell_arm(struct opal_bell *bell);
/* Returns once the bell has rung since it was armed, or early. `deadline_ns` may be 0 for none. */
void opal_bell_sleep(struct opal_bell *bell, uint32_t rings_seen, uint64_t deadline_ns);
void opal_bell_wake(struct opal_bell *bell);

/* The caller has published with a sequentially consistent operation or fence. Needs no guard. */
OPAL_INLINE void opal_bell_ring(struct opal_bell *bell)
{
    if (OPAL_UNLIKELY(atomic_load(&bell->armed)))
        opal_bell_wake(bell);
}

/* True while a helper thread, not the application, drives the pollers. */
extern OPAL_HIDDEN bool opal_helper_is_polling;

uint64_t opal_now_ns(void);
