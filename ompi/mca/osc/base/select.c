#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/base/channel.h"
#include "ompi/mca/osc/check/check.h"
#include "ompi/mca/osc/monitoring/monitoring.h"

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
        if (!opal_seat_of(osc_world_rank(window, rank)))
            return false;
    return true;
}

static bool checking, profiling;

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

int ompi_osc_create(struct ompi_osc_window *window, int error)
{
    int rc = ompi_osc_create_bare(window, error);
    if (rc == MPI_SUCCESS && checking)
        osc_check_wrap(window);
    if (rc == MPI_SUCCESS && profiling)
        osc_monitoring_wrap(window);
    return rc;
}

void ompi_osc_init(void)
{
    checking = osc_check_init();
    profiling = osc_monitoring_init();
    opal_am_set_handler(OPAL_AM_RMA_REQUEST, osc_serve_request);
    opal_am_set_handler(OPAL_AM_RMA_REPLY, osc_take_reply);
}

void ompi_osc_start(bool threaded)
{
    if (checking)
        osc_check_start(threaded);
}

/* Peers may still need a lock that the program never released, and none may be left answering us. */
static void end_open_epochs(void)
{
    ompi_osc_deferred_lock = NULL;
    for (int id = 0; id < osc_modules.capacity; id++) {
        struct osc_module *module = osc_modules.objects[id];
        if (module)
            module->vtable->unlock(module->window, OMPI_OSC_ALL_RANKS);
    }
}

void ompi_osc_stop(void)
{
    end_open_epochs();
    if (checking)
        osc_check_finalize();
    if (profiling)
        osc_monitoring_finalize();
}

void ompi_osc_abort(void)
{
    osc_check_abort();
}

void ompi_osc_finalize(void)
{
    opal_handles_clear(&osc_modules);
}
