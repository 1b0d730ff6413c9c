/* Starting and stopping the one-sided framework, and the layers that it puts around each window. */
#include "ompi/base/message_tags.h"
#include "ompi/checker/checker.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/profiler/profiler.h"

bool ompi_osc_copies_short_puts;
static bool checking, profiling;

int ompi_osc_create(struct ompi_osc_window *window, int error)
{
    int rc = ompi_osc_create_bare(window, error);
    if (window->internal)
        return rc;
    if (rc == MPI_SUCCESS && checking)
        ompi_checker_wrap(window);
    if (rc == MPI_SUCCESS && profiling)
        ompi_profiler_wrap(window);
    return rc;
}

void ompi_osc_init(void)
{
    checking = ompi_checker_init();
    profiling = ompi_profiler_init();
    opal_am_register(OMPI_AM_TREE, osc_flag_tree_take_message, OPAL_AM_IS_REQUEST | OPAL_AM_USES_NETWORK);
    osc_components_init();
}

void ompi_osc_start(bool threaded)
{
    if (checking)
        ompi_checker_start(threaded);
    if (profiling)
        ompi_profiler_start();
}

/* Peers may still need a lock that the program never released, and none may be left answering us. */
static void end_open_epochs(void)
{
    ompi_osc_deferred_lock = NULL;
    for (struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link)) {
        osc_fence_settle_if_opening(module);
        module->window->lock_all.counted = true;
        osc_unlock_all(module);
    }
}

void ompi_osc_stop(void)
{
    end_open_epochs();
    if (profiling)
        ompi_profiler_finalize();
    if (checking)
        ompi_checker_finalize();
}

void ompi_osc_drain(void)
{
    for (struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link))
        osc_flag_tree_settle(module);
}

void ompi_osc_abort(void)
{
    ompi_checker_abort();
}

void ompi_osc_mention(const char *deed, const char *advice)
{
    if (checking)
        ompi_checker_mention(deed, advice);
}
