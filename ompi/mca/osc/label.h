/* How error messages name a window. */
#pragma once

#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/osc.h"
#include "opal/base/stack.h"

/* By its name, or else by the line that made it. */
OPAL_INLINE const char *ompi_osc_label(const struct ompi_osc_window *window)
{
    return ompi_window_label(window->name, *window->name ? "" : opal_stack_location(window->made_at));
}
