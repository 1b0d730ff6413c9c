/* Invariants that a build with --enable-debug checks. Other builds compile the condition and drop it. */
#pragma once

#include "opal/base/fatal.h"

#ifndef OPAL_DEBUG
#define OPAL_DEBUG 0
#endif

#define OPAL_ASSERT(condition)                                                                               \
    (OPAL_DEBUG && !(condition) ? opal_assertion_failed(#condition, __FILE__, __LINE__) : (void)0)

OPAL_COLD _Noreturn void opal_assertion_failed(const char *condition, const char *file, int line);
