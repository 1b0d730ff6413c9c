/* The mistakes that Open MPI lets pass on one node, as does Oriel under the parameter osc_lenient. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_loose_habit {
    OMPI_OPERATING_WITHOUT_EPOCH,
    OMPI_FLUSHING_WITHOUT_LOCK,
    OMPI_FENCING_WHILE_LOCKED,
    OMPI_FREEING_WHILE_LOCKED,
};

/* `error` has just come from ompi_fail. Returns MPI_SUCCESS, with a warning the first time, if the habit is
 * to pass; and else `error`, whose message now names the parameter. */
OPAL_COLD int ompi_lenient_excuse(enum ompi_loose_habit habit, int error);
