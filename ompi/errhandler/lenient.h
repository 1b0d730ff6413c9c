/* The mistakes that Open MPI lets pass on one node, as does Oriel under the parameter osc_lenient. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_loose_habit {
    OMPI_OPERATING_WITHOUT_EPOCH,
    OMPI_FLUSHING_WITHOUT_LOCK,
    OMPI_FENCING_WHILE_LOCKED,
    OMPI_FREEING_WHILE_LOCKED,
    OMPI_REACHING_UNATTACHED_MEMORY,
};

/* `error` has just come from ompi_fail. Returns MPI_SUCCESS, with a warning the first time, if the habit is
 * to pass; and else `error`, whose message now names the parameter. */
OPAL_COLD int ompi_lenient_excuse(enum ompi_loose_habit habit, int error);
/* The warning for an operation that is let pass on memory that its target never attached. Any thread may give
 * it, also while it handles a message. */
OPAL_COLD void ompi_lenient_warn_of_unattached(int origin, int target);
/* Ends the message of the error that such an operation gets. */
const char *ompi_lenient_advice_on_unattached(void);
