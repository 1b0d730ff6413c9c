/* Polite waiting. A wait drives progress; it spins, then yields its core, and then sleeps. It is called with
 * the locks of the VCIs that it depends on, lets go of them meanwhile, and returns with them. */
#pragma once

#include "opal/wait/bell.h"
#include "opal/wait/progress.h"

#include <stdio.h>

/* Whether a wait is over. Another thread may ask, under the waiter's locks, so asking twice does no harm and
 * the answer does not depend on who asks. Whoever makes it true is a poller, is another thread's call, or
 * rings our doorbell. */
typedef bool opal_condition(const void *subject);
/* Tells a status query what a wait is for, by going on from "waits in MPI_Recv". */
typedef void opal_explainer(FILE *text, const void *subject);

/* Something that happens under a VCI's lock, such as the completion of a request. A condition that turns only
 * on events listens to each that it still needs. It is then tested when one of them fires, and not after
 * every call. Zero has no listeners, and a stale listener costs one test. */
typedef uint32_t opal_event;

OPAL_INLINE void opal_event_listen(const opal_event *event)
{
    *(opal_event *)event |= opal_thread.listener;
}

OPAL_INLINE void opal_event_fire(const opal_event *event)
{
    opal_thread.fired |= *event;
}

/* If set, is called as each wait begins. */
extern OPAL_HIDDEN void (*opal_wait_observer)(void);
void opal_wait_begin(void);
void opal_wait_end(void);
/* One poll, and a count of those in a row that found nothing. False, with no poll, once the wait should rest.
 */
bool opal_wait_spin(unsigned *idle_polls);
void opal_wait_resting(opal_condition *is_over, opal_explainer *explain, const void *subject, bool by_event);

/* Many a wait needs only one poll, and most of the rest only spin. Both are inline, along with the condition.
 */
OPAL_INLINE void opal_wait(opal_condition *is_over, opal_explainer *explain, const void *subject,
                           bool by_event)
{
    if (is_over(subject) || (OPAL_LIKELY(!opal_wait_observer) && opal_progress() && is_over(subject)))
        return;
    opal_wait_begin();
    for (unsigned idle_polls = 0; !is_over(subject);) {
        if (OPAL_UNLIKELY(!opal_wait_spin(&idle_polls))) {
            opal_wait_resting(is_over, explain, subject, by_event);
            break;
        }
    }
    opal_wait_end();
}

/* `explain` may be NULL. */
OPAL_INLINE void opal_wait_until(opal_condition *is_over, opal_explainer *explain, const void *subject)
{
    opal_wait(is_over, explain, subject, false);
}

OPAL_INLINE void opal_wait_for_events(opal_condition *is_over, opal_explainer *explain, const void *subject)
{
    opal_wait(is_over, explain, subject, true);
}

/* Returns whether the wait was over by then. */
bool opal_wait_before(uint64_t deadline_ns, opal_condition *is_over, opal_explainer *explain,
                      const void *subject);

/* One round of progress for test and probe calls, which gives the core away now and then if nothing happens.
 */
void opal_progress_politely(void);

/* Tells the node whether this thread is about to read its messages, as it is throughout a wait. */
void opal_count_attending(int change);

/* Between these two the thread counts as outside the library: it holds no lock, and other ranks do not expect
 * it to read their messages. */
struct opal_absence {
    opal_locks held;
    int waits, waits_vci;
};
struct opal_absence opal_step_out(void);
void opal_step_in(struct opal_absence absence);
