/* Component selections as users write them, with Open MPI's component names among Oriel's. */
#pragma once

#include "opal/param/param.h"

#include <stdio.h>

/* Returns the row's text in Oriel's names, or NULL with the reason in `error`. Components that Oriel
 * has nothing like are added to `ignored`. */
char *opal_selection_translate(const struct opal_param_row *row, FILE *ignored, char *error,
                               size_t error_bytes);
