/* The checker: a layer that finds conflicting accesses, false assertions, mismatches and what is left open.
 *
 * Vector clocks (clock.h) say what is ordered. They travel with messages (exchange.c), and through a
 * shadow window beside each window (shadow.c) for locks, posts and atomics. When an operation completes,
 * its origin describes it to the target, which compares it with a bounded history (history.h). Every
 * approximation errs towards more order or less history, so it can hide a race but not invent one. */
#pragma once

#include "ompi/mca/osc/osc.h"

/* Before the transports start. Returns whether the checker is on. */
bool ompi_checker_init(void);
/* Collective, once they have. */
void ompi_checker_start(bool threaded);
/* Collective: prints the findings, and makes the process fail if there are any. */
void ompi_checker_finalize(void);
/* Prints this rank's findings so far, because the job is about to end. */
void ompi_checker_abort(void);

/* Notes that the present call is not portable, which is no finding. The job prints each `deed` once; it goes
 * on from "rank 0's MPI_Rget at a.c:3". Does nothing unless the checker is on. */
void ompi_checker_mention(const char *deed, const char *advice);

/* Collective. */
void ompi_checker_wrap(struct ompi_osc_window *window);
