/* Choosing the component for a window. */
#include "ompi/coll/coll.h"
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
        if (!opal_proc_of(osc_process(window, rank)))
            return false;
    return true;
}

bool osc_base_near_by_default(int world_rank)
{
    return opal_shares_memory_with(world_rank) && opal_param_allows(opal_param.osc, "sm");
}

void osc_components_init(void)
{
    for (size_t i = 0; i < OPAL_COUNT_OF(components); i++)
        components[i]->init();
}

static int create_with(const struct ompi_osc_component *component, struct ompi_osc_window *window, int error)
{
    window->component = component->name;
    return component->create(window, error);
}

/* Nodes may differ in their hardware, so between them each component gets the least that any gives it. */
static int find_priorities(const struct ompi_osc_window *window, int priorities[])
{
    for (size_t i = 0; i < OPAL_COUNT_OF(components); i++)
        priorities[i] =
            opal_param_allows(opal_param.osc, components[i]->name) ? components[i]->priority(window) : -1;
    if (!opal_transport_tries_ucx() || osc_base_on_one_node(window))
        return MPI_SUCCESS;
    struct ompi_reduction least = {MPI_IN_PLACE,
                                   ompi_buffer_of(priorities, OPAL_COUNT_OF(components), MPI_INT), MPI_MIN};
    return ompi_coll_allreduce(window->comm, &least, NULL);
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
    int priorities[OPAL_COUNT_OF(components)];
    int rc = find_priorities(window, priorities);
    if (rc != MPI_SUCCESS)
        return error ?: rc;
    size_t best = 0;
    for (size_t i = 1; i < OPAL_COUNT_OF(components); i++)
        if (priorities[i] > priorities[best])
            best = i;
    if (priorities[best] >= 0)
        return create_with(components[best], window, error);
    if (window->internal)
        return create_with(&osc_pt2pt_component, window, error);
    return error ? error
                 : ompi_fail(MPI_ERR_WIN,
                             "--mca osc %s leaves no component that can serve this window; allow pt2pt",
                             opal_param.osc);
}
