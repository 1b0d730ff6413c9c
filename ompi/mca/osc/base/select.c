/* Choosing the component for a window. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/module.h"
#include "opal/param/param.h"

extern const struct ompi_osc_component osc_sm_component, osc_pt2pt_component, osc_ucx_component;
static const struct ompi_osc_component *const components[] = {
    &osc_sm_component,
    &osc_pt2pt_component,
#ifdef UCX_LIBRARY
    &osc_ucx_component,
#endif
};

bool osc_base_on_one_node(const struct ompi_osc_window *window)
{
    if (opal_job.local_size == opal_job.size)
        return true;
    for (int rank = 0; rank < window->size; rank++)
        if (!opal_proc_of(osc_world_rank(window, rank)))
            return false;
    return true;
}

bool osc_base_near_by_default(int world_rank)
{
    return opal_shares_memory_with(world_rank) && opal_param_allows(opal_param.osc, "sm");
}

static int create_with(const struct ompi_osc_component *component, struct ompi_osc_window *window, int error)
{
    window->component = component->name;
    return component->create(window, error);
}

int ompi_osc_create_bare(struct ompi_osc_window *window, int error)
{
    if (window->flavor == MPI_WIN_FLAVOR_SHARED) {
        if (osc_base_on_one_node(window))
            return create_with(&osc_sm_component, window, error);
        return error ? error
                     : ompi_fail(MPI_ERR_RMA_SHARED,
                                 "the communicator spans nodes, but a shared window needs one; "
                                 "split it with MPI_COMM_TYPE_SHARED");
    }
    const struct ompi_osc_component *best = NULL;
    int best_priority = -1;
    for (size_t i = 0; i < OPAL_COUNT_OF(components); i++) {
        int priority =
            opal_param_allows(opal_param.osc, components[i]->name) ? components[i]->priority(window) : -1;
        if (priority > best_priority) {
            best = components[i];
            best_priority = priority;
        }
    }
    if (best)
        return create_with(best, window, error);
    return error ? error
                 : ompi_fail(MPI_ERR_WIN,
                             "--mca osc %s leaves no component that can serve this window; allow pt2pt",
                             opal_param.osc);
}
