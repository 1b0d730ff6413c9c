/* Allowing and forbidding lock_all's flags (lock_all.c) where the ranks are not all near. Each happens at
 * most once for a window, as waves down a binary tree of its ranks, which their helper threads serve.
 *
 *   UNASKED --a lock_all--> MARKED --no word is held exclusively--> ALLOWED --an exclusive lock--> FORBIDDEN
 *                             |                                                                       |
 *                             +------- one is -------> COUNTED <-------- every flag has fallen -------+
 *
 * Requests go up to rank 0, which starts each wave. The waves MARKED and FORBIDDEN are answered from the
 * leaves up. Invariant: from a rank's MARKED until its COUNTED, its word is FLAGGED, and whoever wins it
 * exclusively waits for that to end. test/models/flag_tree.pml checks it. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"

enum step { WAVE, REQUEST, ANSWER };

struct message {
    uint64_t window;
    uint16_t step, state; /* the state to enter, or the one that is answered */
    uint32_t has_writer;  /* in an answer to MARKED: an exclusive lock is held */
};

/* The windows that cannot answer FORBIDDEN until our own flag has fallen. */
static struct {
    _Alignas(OPAL_CACHE_LINE) LIST_HEAD(, osc_module) modules;
} awaiting_own_flag[OPAL_VCIS];

static int children_of(const struct ompi_osc_window *window)
{
    return (int)OPAL_MAX(0, OPAL_MIN(2, window->size - (2 * (int64_t)window->rank + 1)));
}

static void tell(struct osc_module *module, int rank, enum step step, enum osc_flag_state state)
{
    struct osc_peer *peer = osc_peer_of(module->window, rank);
    struct message message = {module->window->id, step, state, module->flag_tree.has_writer};
    opal_am_send(osc_endpoint_of(peer), OMPI_AM_TREE, &message, sizeof message, NULL, 0);
    osc_wake_helper_of(peer);
}

static void enter(struct osc_module *module, enum osc_flag_state state);

static void count_answer(struct osc_module *module)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    if (--tree->answers_due)
        return;
    if (module->window->rank)
        tell(module, (module->window->rank - 1) / 2, ANSWER, tree->state);
    else
        enter(module,
              tree->state == OSC_FLAGS_MARKED && !tree->has_writer ? OSC_FLAGS_ALLOWED : OSC_FLAGS_COUNTED);
}

static int answer_for_fallen_flags(int vci);
static struct opal_poller poller = {.poll = answer_for_fallen_flags};

static int answer_for_fallen_flags(int vci)
{
    int answered = 0;
    for (struct osc_module *module = LIST_FIRST(&awaiting_own_flag[vci].modules), *next; module;
         module = next) {
        next = LIST_NEXT(module, flag_tree.link);
        if (atomic_load(&module->control->holds_all))
            continue;
        LIST_REMOVE(module, flag_tree.link);
        count_answer(module);
        answered++;
    }
    if (LIST_EMPTY(&awaiting_own_flag[vci].modules))
        opal_poller_remove(&poller, vci);
    return answered;
}

static void enter(struct osc_module *module, enum osc_flag_state state)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    struct osc_control *control = module->control;
    int children = children_of(module->window);
    tree->state = state;
    tree->answers_due = children + 1;
    atomic_store(&control->flags_allowed, state == OSC_FLAGS_ALLOWED);
    for (int child = 1; child <= children; child++)
        tell(module, 2 * module->window->rank + child, WAVE, state);
    if (state == OSC_FLAGS_MARKED) {
        tree->has_writer = atomic_fetch_or(&control->lock, OSC_LOCK_FLAGGED) & OSC_LOCK_WRITER;
        count_answer(module);
    } else if (state == OSC_FLAGS_ALLOWED && tree->requested == OSC_FLAGS_FORBIDDEN &&
               !module->window->rank) {
        enter(module, OSC_FLAGS_FORBIDDEN);
    } else if (state == OSC_FLAGS_FORBIDDEN && !atomic_load(&control->holds_all)) {
        count_answer(module);
    } else if (state == OSC_FLAGS_FORBIDDEN) {
        if (LIST_EMPTY(&awaiting_own_flag[module->vci].modules))
            opal_poller_add(&poller, module->vci);
        LIST_INSERT_HEAD(&awaiting_own_flag[module->vci].modules, module, flag_tree.link);
    } else if (state == OSC_FLAGS_COUNTED) {
        atomic_fetch_and(&control->lock, ~OSC_LOCK_FLAGGED);
        osc_wake_lock_waiters(osc_self(module));
    }
}

void osc_flag_tree_request(struct osc_module *module, enum osc_flag_state state)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    if (tree->requested >= state || tree->state >= state)
        return;
    tree->requested = state;
    if (module->window->rank)
        tell(module, (module->window->rank - 1) / 2, REQUEST, state);
    else if (tree->state + 1 == state)
        enter(module, state);
}

/* A last wave may find the window freed. */
bool osc_flag_tree_take_message(struct opal_endpoint *from, const void *data, size_t bytes)
{
    const struct message *message = data;
    if (bytes != sizeof *message || message->state > OSC_FLAGS_COUNTED)
        return false;
    const struct osc_peer *sender = osc_peer_from(from, message->window);
    if (!sender)
        return true;
    struct osc_module *module = sender->module;
    struct osc_flag_tree *tree = &module->flag_tree;
    if (!module->window->lock_all.spans_nodes)
        return false;
    if (message->step == REQUEST) {
        osc_flag_tree_request(module, message->state);
    } else if (message->step == WAVE && message->state > tree->state) {
        enter(module, message->state);
    } else if (message->step == ANSWER && message->state == tree->state && tree->answers_due) {
        tree->has_writer |= message->has_writer;
        count_answer(module);
    } else {
        return false;
    }
    return true;
}

static bool is_idle(const void *subject)
{
    const struct osc_flag_tree *tree = subject;
    return tree->state != OSC_FLAGS_MARKED && tree->state != OSC_FLAGS_FORBIDDEN;
}

void osc_flag_tree_await_idle(struct osc_module *module)
{
    opal_wait_until(is_idle, NULL, &module->flag_tree);
}
