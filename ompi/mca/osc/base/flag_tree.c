/* Allowing and forbidding lock_all's flags (lock_all.c) where the ranks are not all near. It happens in waves
 * down a binary tree of the window's ranks, which their helper threads serve. A round has these phases:
 *
 *   COUNTED --a lock_all--> MARKED --no word is held exclusively--> ALLOWED --an exclusive lock--> FORBIDDEN
 *                             |                                                                       |
 *                             +---- one is ----> COUNTED, of the next round <-- every flag has fallen +
 *
 * A stage numbers the phases of all rounds, so it only rises, and a late request for an earlier round does
 * nothing. Requests go up to rank 0, which starts each wave. The waves MARKED and FORBIDDEN are answered from
 * the leaves up. The first lock_all begins the first round; later rounds wait for ever more counted epochs.
 *
 * Invariant: from a rank's MARKED until its COUNTED, its word is FLAGGED, and whoever wins it exclusively
 * waits for that to end. test/models/flag_tree.pml checks it. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"

enum phase { COUNTED, MARKED, ALLOWED, FORBIDDEN, PHASES };
enum step { WAVE, REQUEST, ANSWER };

struct message {
    uint64_t window;
    uint32_t stage; /* the one to enter, or the one that is answered */
    uint16_t step;
    uint16_t has_writer; /* in an answer to MARKED: an exclusive lock is held */
};

/* The windows that cannot answer FORBIDDEN until our own flag has fallen. */
static struct {
    _Alignas(OPAL_CACHE_LINE) LIST_HEAD(, osc_module) modules;
} awaiting_own_flag[OPAL_VCIS];

static int children_of(const struct ompi_osc_window *window)
{
    return (int)OPAL_MAX(0, OPAL_MIN(2, window->size - (2 * (int64_t)window->rank + 1)));
}

static void tell(struct osc_module *module, int rank, enum step step, uint32_t stage)
{
    struct osc_peer *peer = osc_peer_of(module->window, rank);
    struct message message = {module->window->id, stage, step, module->flag_tree.has_writer};
    opal_am_send(osc_endpoint_of(peer), OMPI_AM_TREE, &message, sizeof message, NULL, 0);
    osc_wake_helper_of(peer);
}

static void enter(struct osc_module *module, uint32_t stage);

static void count_answer(struct osc_module *module)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    if (--tree->answers_due)
        return;
    if (module->window->rank)
        tell(module, (module->window->rank - 1) / 2, ANSWER, tree->stage);
    else if (tree->stage % PHASES == MARKED && tree->has_writer)
        enter(module, tree->stage - MARKED + PHASES);
    else
        enter(module, tree->stage + 1);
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

static void await_own_flag(struct osc_module *module)
{
    if (LIST_EMPTY(&awaiting_own_flag[module->vci].modules))
        opal_poller_add(&poller, module->vci);
    LIST_INSERT_HEAD(&awaiting_own_flag[module->vci].modules, module, flag_tree.link);
}

static void enter(struct osc_module *module, uint32_t stage)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    struct osc_control *control = module->control;
    enum phase phase = stage % PHASES;
    int children = children_of(module->window);
    OPAL_ASSERT(stage > tree->stage && !tree->answers_due);
    tree->stage = stage;
    tree->answers_due = phase == MARKED || phase == FORBIDDEN ? children + 1 : 0;
    /* Whoever sees the word FLAGGED must find the round that flagged it, or a later one. */
    atomic_store(&control->flag_stage, stage);
    atomic_store(&control->flags_allowed, phase == ALLOWED);
    for (int child = 1; child <= children; child++)
        tell(module, 2 * module->window->rank + child, WAVE, stage);
    if (phase == MARKED) {
        tree->has_writer = atomic_fetch_or(&control->lock, OSC_LOCK_FLAGGED) & OSC_LOCK_WRITER;
        count_answer(module);
    } else if (phase == ALLOWED && tree->requested == stage + 1 && !module->window->rank) {
        enter(module, stage + 1);
    } else if (phase == FORBIDDEN && !atomic_load(&control->holds_all)) {
        count_answer(module);
    } else if (phase == FORBIDDEN) {
        await_own_flag(module);
    } else if (phase == COUNTED) {
        module->counted_lock_alls = 0;
        atomic_fetch_and(&control->lock, ~OSC_LOCK_FLAGGED);
        osc_wake_lock_waiters(osc_self(module));
    }
}

static void request(struct osc_module *module, uint32_t stage)
{
    struct osc_flag_tree *tree = &module->flag_tree;
    if (tree->requested >= stage || tree->stage >= stage)
        return;
    tree->requested = stage;
    if (module->window->rank)
        tell(module, (module->window->rank - 1) / 2, REQUEST, stage);
    else if (tree->stage + 1 == stage)
        enter(module, stage);
}

struct stage_wait {
    const struct osc_flag_tree *tree;
    uint32_t stage;
};

static bool has_passed(const void *subject)
{
    const struct stage_wait *wait = subject;
    return wait->tree->stage > wait->stage;
}

void osc_flag_tree_try_flags(struct osc_module *module)
{
    uint32_t stage = module->flag_tree.stage, round = stage / PHASES;
    if (stage % PHASES == COUNTED && (round == 0 || osc_flags_are_due(module, round - 1)))
        request(module, ++stage);
    if (stage % PHASES == MARKED)
        opal_wait_until(has_passed, NULL, &(struct stage_wait){&module->flag_tree, stage});
}

/* The wave that flagged the owner's word may not have reached us yet, so the owner's stage names the round.
 */
void osc_flag_tree_forbid(const struct osc_peer *owner)
{
    uint32_t stage = atomic_load(&owner->control->flag_stage);
    if (stage % PHASES != COUNTED)
        request(owner->module, stage - stage % PHASES + FORBIDDEN);
}

/* A last wave may find the window freed. */
bool osc_flag_tree_take_message(struct opal_endpoint *from, const void *data, size_t bytes)
{
    const struct message *message = data;
    if (bytes != sizeof *message)
        return false;
    const struct osc_peer *sender = osc_peer_from(from, message->window);
    if (!sender)
        return true;
    struct osc_module *module = sender->module;
    struct osc_flag_tree *tree = &module->flag_tree;
    if (!module->window->lock_all.spans_nodes)
        return false;
    enum phase phase = message->stage % PHASES;
    if (message->step == REQUEST && (phase == MARKED || phase == FORBIDDEN)) {
        request(module, message->stage);
    } else if (message->step == WAVE && message->stage > tree->stage && !tree->answers_due) {
        enter(module, message->stage);
    } else if (message->step == ANSWER && message->stage == tree->stage && tree->answers_due) {
        tree->has_writer |= message->has_writer;
        count_answer(module);
    } else {
        return false;
    }
    return true;
}

static bool is_idle(const void *subject)
{
    enum phase phase = ((const struct osc_flag_tree *)subject)->stage % PHASES;
    return phase != MARKED && phase != FORBIDDEN;
}

void osc_flag_tree_await_idle(struct osc_module *module)
{
    opal_wait_until(is_idle, NULL, &module->flag_tree);
}
