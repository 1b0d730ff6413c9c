/* What the FRAMEWORK_base_verbose parameters print: which choice was made, and why. */
#pragma once

#include "opal/param/param.h"

/* The arguments are evaluated only if the parameter is set. */
#define OPAL_VERBOSE(framework, ...)                                                                         \
    (OPAL_UNLIKELY(opal_param.framework##_base_verbose) ? opal_verbose(#framework, __VA_ARGS__) : (void)0)

/* Writes "rank N: FRAMEWORK: text" as one line of stderr. */
OPAL_COLD void opal_verbose(const char *framework, const char *format, ...) OPAL_PRINTF(2, 3);
