#include "ompi/win/lenient.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/once.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"

#include <stdio.h>

int ompi_lenient_excuse(enum ompi_loose_habit habit, int error)
{
    struct ompi_failure failure = ompi_failure_take();
    if (!opal_param.osc_lenient)
        return ompi_fail(error, "%s, or run with --mca osc_lenient 1", failure.detail);
    if (ompi_first_in_job(OMPI_ONCE_FIRST_HABIT + habit))
        fprintf(stderr, "rank %d: %s: warning: %s (osc_lenient lets this pass, and says so only once)\n",
                opal_job.rank, ompi_call.name, failure.detail);
    return MPI_SUCCESS;
}
