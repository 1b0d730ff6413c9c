#include "opal/wait/chore.h"

#include "opal/wait/wait.h"

/* The clock costs more than an idle poll. */
#define POLLS_PER_LOOK 64

static struct opal_chore *chores;

static int run_due_chores(int vci);
static struct opal_poller poller = {.poll = run_due_chores, .runs_user_code = true};

/* A chore ends nobody's wait, so it counts as no work. */
static int run_due_chores(int vci)
{
    (void)vci;
    static unsigned polls;
    if (OPAL_LIKELY(++polls % POLLS_PER_LOOK))
        return 0;
    uint64_t now = opal_now_ns();
    for (struct opal_chore **link = &chores, *chore; (chore = *link);) {
        if (now >= chore->due_ns) {
            uint64_t rest_ns = chore->run();
            chore->due_ns = rest_ns ? opal_now_ns() + rest_ns : 0;
        }
        if (chore->due_ns)
            link = &chore->next;
        else
            *link = chore->next;
    }
    if (!chores)
        opal_poller_remove(&poller, 0);
    return 0;
}

void opal_chore_schedule(struct opal_chore *chore, uint64_t rest_ns)
{
    uint64_t due_ns = opal_now_ns() + rest_ns;
    if (chore->due_ns) {
        chore->due_ns = OPAL_MIN(chore->due_ns, due_ns);
        return;
    }
    if (!chores)
        opal_poller_add(&poller, 0);
    chore->due_ns = due_ns;
    chore->next = chores;
    chores = chore;
}
