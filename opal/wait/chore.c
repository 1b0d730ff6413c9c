#include "opal/wait/chore.h"

#include "opal/wait/bell.h"
#include "opal/wait/mutex.h"

static _Atomic uint64_t first_due_ns; /* 0 if there is none */
static struct opal_mutex mutex;
static struct opal_chore *chores; /* the soonest first */

static void unlink_chore(struct opal_chore *chore)
{
    struct opal_chore **link = &chores;
    while (*link != chore)
        link = &(*link)->next;
    *link = chore->next;
    chore->due_ns = 0;
}

void opal_chore_schedule(struct opal_chore *chore, uint64_t rest_ns)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    uint64_t due_ns = opal_now_ns() + rest_ns;
    if (chore->due_ns) {
        due_ns = OPAL_MIN(chore->due_ns, due_ns);
        unlink_chore(chore);
    }
    struct opal_chore **link = &chores;
    while (*link && (*link)->due_ns <= due_ns)
        link = &(*link)->next;
    chore->due_ns = due_ns;
    chore->next = *link;
    *link = chore;
    OPAL_PUBLISH(first_due_ns, chores->due_ns);
}

static struct opal_chore *take_due_chore(uint64_t now)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    struct opal_chore *chore = chores;
    if (!chore || chore->due_ns > now)
        return NULL;
    unlink_chore(chore);
    OPAL_PUBLISH(first_due_ns, chores ? chores->due_ns : 0);
    return chore;
}

void opal_chores_run_if_due(void)
{
    if (!OPAL_OBSERVE(first_due_ns))
        return;
    uint64_t now = opal_now_ns();
    struct opal_chore *chore = now >= OPAL_OBSERVE(first_due_ns) ? take_due_chore(now) : NULL;
    uint64_t rest_ns = chore ? chore->run() : 0;
    if (rest_ns)
        opal_chore_schedule(chore, rest_ns);
}
