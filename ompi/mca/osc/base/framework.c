/* Starting and stopping the one-sided framework, and the layers that it puts around each window. */
#include "ompi/mca/osc/base/channel.h"
#include "ompi/mca/osc/check/check.h"
#include "ompi/mca/osc/monitoring/monitoring.h"

static bool checking, profiling;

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
