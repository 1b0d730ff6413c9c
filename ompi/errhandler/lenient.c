#include "ompi/errhandler/lenient.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/errhandler/once.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"

#include <stdio.h>

#define ADVICE "run with --mca osc_lenient 1"
#define LETS_PASS " (osc_lenient lets this pass, and says so only once)\n"

int ompi_lenient_excuse(enum ompi_loose_habit habit, int error)
{
    struct ompi_failure failure = ompi_failure_take();
    if (!opal_param.osc_lenient)
        return ompi_fail(error, "%s, or " ADVICE, failure.detail);
    if (ompi_first_in_job(OMPI_ONCE_FIRST_HABIT + habit))
        fprintf(stderr, "rank %d: %s: warning: %s" LETS_PASS, opal_job.rank, ompi_call.name, failure.detail);
    return MPI_SUCCESS;
}

void ompi_lenient_warn_of_unattached(int origin, int target)
{
    static _Atomic bool warned;
    if (warned || atomic_exchange(&warned, true))
        return;
    char line[200];
    snprintf(
        line, sizeof line,
        "rank %d: warning: an operation reaches memory that rank %d has not attached to the window" LETS_PASS,
        origin, target);
    ompi_print_once_in_job(OMPI_ONCE_FIRST_HABIT + OMPI_REACHING_UNATTACHED_MEMORY, line);
}

const char *ompi_lenient_advice_on_unattached(void)
{
    return opal_param.osc_lenient ? ", and outside what it has mapped for such an access"
                                  : "; call MPI_Win_attach there, or " ADVICE;
}
