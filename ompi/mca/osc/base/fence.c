/* Fences. One that closes an epoch is a barrier. One that only opens one (MPI_MODE_NOPRECEDE) joins that
 * barrier without waiting for it, and the first operation on each target waits for that target alone. So
 * each rank may decide for itself whether to wait. */
#include "ompi/coll/coll.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/providers.h"
#include "ompi/request/request.h"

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

int osc_fence_finish(struct osc_module *module)
{
    for (int slot = 0; module->is_opening && !module->opening_barrier && slot < module->near_count; slot++)
        osc_fence_await_near(module, slot);
    MPI_Request barrier = module->opening_barrier;
    if (barrier)
        opal_wait_until(barrier_is_over, explain_barrier, &(struct barrier_wait){module, barrier});
    if (module->opening_barrier != barrier)
        return MPI_SUCCESS;
    module->is_opening = false;
    module->opening_barrier = NULL;
    return barrier ? ompi_request_finish(&barrier, MPI_STATUS_IGNORE) : MPI_SUCCESS;
}

int osc_fence_enter(struct osc_module *module, int assertions)
{
    const struct ompi_osc_window *window = module->window;
    int rc = OPAL_OBSERVE(window->busy_peers) ? osc_flush_all(module, OSC_FLUSH_TOGETHER) : MPI_SUCCESS;
    int finished =
        OPAL_UNLIKELY(module->is_opening) && module->opening_barrier ? osc_fence_finish(module) : MPI_SUCCESS;
    /* Loads and stores through a peer's pointer cannot be made to wait. */
    module->is_opening = !module->is_opening && !window->gave_pointers &&
                         (assertions & (MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)) == MPI_MODE_NOPRECEDE;
    OPAL_PUBLISH(module->control->fences, OPAL_OBSERVE(module->control->fences) + 1);
    return rc ?: finished;
}

int osc_base_fence(struct ompi_osc_window *window, int assertions)
{
    struct osc_module *module = window->module;
    int late_error = osc_fence_enter(module, assertions);
    opal_full_fence();
    osc_wake_sleepers(module, module->control);
    osc_messages->fence_entered(module);
    MPI_Request barrier = NULL;
    int rc = ompi_coll_ibarrier(window->comm, module->is_opening ? &barrier : NULL);
    if (barrier)
        ompi_coll_make_nonblocking(barrier);
    module->opening_barrier = barrier;
    module->is_opening = barrier != NULL;
    return late_error ?: rc;
}
