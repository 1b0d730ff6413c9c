/* The checker: a tool (ompi/win/tool.h) that finds conflicting accesses, false assertions, mismatches and
 * what is left open.
 *
 * Vector clocks (clock.h) say what is ordered. They travel with messages (exchange.c), and through a
 * shadow window beside each window (shadow.c) for locks, posts and atomics. When an operation completes,
 * its origin describes it to the target, which compares it with a bounded history (history.h). Every
 * approximation errs towards more order or less history, so it can hide a race but not invent one. */
#pragma once

#include "opal/base/compiler.h"

/* Before the transports start. Returns whether the checker is on. */
bool ompi_checker_init(void);
/* Collective, once they have. */
void ompi_checker_start(bool threaded);
/* Collective: prints the findings, and makes the process fail if there are any. */
void ompi_checker_finalize(void);
/* Prints this rank's findings so far, because the job is about to end. */
void ompi_checker_abort(void);
