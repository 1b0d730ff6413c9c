/* Fences. One that closes an epoch is a barrier. One that only opens one (MPI_MODE_NOPRECEDE) joins that
 * barrier without waiting for it, and the first operation on each target waits for that target alone. So
 * each rank may decide for itself whether to wait.
 *
 * The ranks of a node meet in the tree of the window's communicator. The fence that builds it waits for every
 * rank, whatever it asserts. Until then a few ranks read each other's counts of fences, and many count
 * themselves in through their control blocks. */
#include "ompi/coll/coll.h"
#include "ompi/coll/node_tree.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/providers.h"
#include "ompi/request/request.h"

/* Counting in is as quick as the tree unless the bindings are scattered, and building one for many ranks
 * takes as long as 10 to 20 fences. */
#define FENCES_OF_MANY_BEFORE_TREE 56
/* No branch has its count in this slot. */
#define SLOT_OF_THE_ROOT (OMPI_TREE_WIDTH - 1)

struct entry_wait {
    const struct osc_module *module;
    const struct osc_near *near;
};

static bool has_entered(const void *subject)
{
    const struct entry_wait *wait = subject;
    osc_join_sleepers_if_armed(wait->module, wait->near->control);
    return atomic_load(&wait->near->control->fences) >= OPAL_OBSERVE(wait->module->control->fences);
}

static void explain_entry(FILE *text, const void *subject)
{
    const struct entry_wait *wait = subject;
    osc_explain_entry(text, wait->module, wait->near->rank);
}

void osc_fence_await_near(const struct osc_module *module, int slot)
{
    opal_wait_until(has_entered, explain_entry, &(struct entry_wait){module, &module->near[slot]});
}

struct barrier_wait {
    const struct osc_module *module;
    MPI_Request barrier;
};

/* Another thread may have finished the barrier, and freed its request. */
static bool barrier_is_over(const void *subject)
{
    const struct barrier_wait *wait = subject;
    return wait->module->opening_barrier != wait->barrier || wait->barrier->complete;
}

static void explain_barrier(FILE *text, const void *subject)
{
    if (!barrier_is_over(subject))
        ompi_request_explain(text, ((const struct barrier_wait *)subject)->barrier);
}

static bool all_are_near(const struct osc_module *module)
{
    return module->near_count == module->window->size;
}

static bool are_many(const struct osc_module *module)
{
    return module->near_count > OMPI_TREE_WIDTH;
}

/* Climbs through branches of consecutive slots. A branch of level L keeps its count L
 * slots after its first, so that no two share a line. */
static void count_in(const struct osc_module *module)
{
    uint64_t fence = OPAL_OBSERVE(module->control->fences);
    for (int level = 0, per_child = 1; per_child < module->near_count;
         level++, per_child *= OMPI_TREE_WIDTH) {
        int first = module->own_slot - module->own_slot % (per_child * OMPI_TREE_WIDTH);
        int children = OPAL_MIN((module->near_count - first + per_child - 1) / per_child, OMPI_TREE_WIDTH);
        if (children > 1 && !ompi_tree_arrives_last(
                                &module->near[first + level].control->branch_arrivals[fence % 2], children))
            return;
    }
    atomic_store(&module->near[SLOT_OF_THE_ROOT].control->fences_entered_by_all, fence);
    for (int slot = 0; slot < module->near_count; slot++)
        osc_ring_doorbell(module, module->near[slot].proc);
}

static bool all_have_entered(const void *subject)
{
    const struct osc_module *module = subject;
    if (are_many(module))
        return atomic_load(&module->near[SLOT_OF_THE_ROOT].control->fences_entered_by_all) >=
               OPAL_OBSERVE(module->control->fences);
    for (int slot = 0; slot < module->near_count; slot++)
        if (!has_entered(&(struct entry_wait){module, &module->near[slot]}))
            return false;
    return true;
}

OPAL_INLINE void await_all_near(const struct osc_module *module)
{
    const struct ompi_node_tree *tree = module->window->comm->node_tree;
    if (OPAL_LIKELY(tree))
        opal_wait_until(ompi_node_tree_is_gathered, ompi_node_tree_explain, tree);
    else
        opal_wait_until(all_have_entered, osc_explain_fence, module);
}

int osc_fence_finish(struct osc_module *module)
{
    if (module->is_opening && all_are_near(module))
        await_all_near(module);
    MPI_Request barrier = module->opening_barrier;
    if (barrier)
        opal_wait_until(barrier_is_over, explain_barrier, &(struct barrier_wait){module, barrier});
    if (module->opening_barrier != barrier)
        return MPI_SUCCESS;
    module->is_opening = false;
    module->opening_barrier = NULL;
    return barrier ? ompi_request_finish(&barrier, MPI_STATUS_IGNORE) : MPI_SUCCESS;
}

/* Completes our operations, decides `is_opening` and counts the fence. */
OPAL_INLINE int enter(struct osc_module *module, int assertions)
{
    const struct ompi_osc_window *window = module->window;
    int rc = OPAL_OBSERVE(window->busy_peers) ? osc_flush_all(module, OSC_FLUSH_TOGETHER) : MPI_SUCCESS;
    int finished =
        OPAL_UNLIKELY(module->is_opening) && module->opening_barrier ? osc_fence_finish(module) : MPI_SUCCESS;
    module->is_fenced = !(assertions & MPI_MODE_NOSUCCEED);
    /* Loads and stores through a peer's pointer cannot be made to wait. */
    module->is_opening = !module->is_opening && !window->gave_pointers &&
                         (assertions & (MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)) == MPI_MODE_NOPRECEDE;
    OPAL_PUBLISH(module->control->fences, OPAL_OBSERVE(module->control->fences) + 1);
    return rc ?: finished;
}

static void announce_entry(struct osc_module *module)
{
    opal_full_fence();
    osc_wake_sleepers(module, module->control);
    osc_messages->fence_entered(module);
}

static void meet_nobody(struct osc_module *module)
{
    opal_full_fence();
    module->is_opening = false;
}

/* Returns the tree instead, if this fence builds it. */
static OPAL_NOINLINE struct ompi_node_tree *arrive_without_tree(struct osc_module *module)
{
    announce_entry(module);
    bool is_early = are_many(module) && OPAL_OBSERVE(module->control->fences) <= FENCES_OF_MANY_BEFORE_TREE;
    struct ompi_node_tree *tree =
        is_early ? NULL : ompi_node_tree_of(module->window->comm, OMPI_TREE_FOR_FENCES);
    if (!tree && are_many(module))
        count_in(module);
    return tree;
}

static void meet_on_the_node(struct osc_module *module)
{
    struct ompi_node_tree *tree = module->window->comm->node_tree;
    if (OPAL_UNLIKELY(!tree))
        tree = arrive_without_tree(module);
    /* The last to arrive rings every doorbell, and with that wakes whoever waits for its count too. */
    if (tree && ompi_node_tree_arrive(tree, NULL)) {
        module->is_opening = false;
        opal_fence_after_atomic();
        return;
    }
    opal_fence_after_atomic();
    osc_wake_sleepers(module, module->control);
    if (!module->is_opening)
        await_all_near(module);
}

static int meet_with_far_ranks(struct osc_module *module)
{
    announce_entry(module);
    MPI_Request barrier = NULL;
    int rc = ompi_coll_fence_barrier(module->window->comm, module->is_opening ? &barrier : NULL);
    if (barrier)
        ompi_coll_make_nonblocking(barrier);
    module->opening_barrier = barrier;
    module->is_opening = barrier != NULL;
    return rc;
}

int osc_base_fence(struct ompi_osc_window *window, int assertions)
{
    struct osc_module *module = window->module;
    int late_error = enter(module, assertions), rc = MPI_SUCCESS;
    if (OPAL_UNLIKELY(window->size == 1))
        meet_nobody(module);
    else if (all_are_near(module))
        meet_on_the_node(module);
    else
        rc = meet_with_far_ranks(module);
    return late_error ?: rc;
}

/* By messages, since a rank that has left this fence no longer has a count to read. */
void osc_fence_before_freeing(struct osc_module *module)
{
    enter(module, 0);
    announce_entry(module);
    ompi_coll_barrier(module->window->comm);
}
