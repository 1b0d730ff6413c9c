/* The one-sided framework as a whole: starting and stopping it, and choosing a component for a window.
 * Callers hold every lock unless a function says otherwise. */
#pragma once

#include "ompi/mca/osc/osc.h"

#include <stdio.h>

/* Before the transports start. */
void ompi_osc_init(void);
/* These two are collective, and need messages to work. One precedes the job's last barrier, and one follows.
 */
void ompi_osc_stop(void);
void ompi_osc_drain(void);

/* Collective. Picks a component by priority and by the `osc` parameter, and has it create the window. */
int ompi_osc_create(struct ompi_osc_window *window, int error);

/* Tells a status query of a lock or a reply that this rank awaits, on the VCIs that the caller holds. */
void ompi_osc_explain(FILE *text);
/* Tells it who holds this rank's locks, and where this rank holds every lock. */
void ompi_osc_note_locks(void);
/* Frees the address space that shows what peers have detached from dynamic windows. It takes every lock
 * itself, and so lets go of the caller's as a wait does. */
void ompi_osc_unmap_detached(void);

/* The offset in the node's segment of `bytes` from `address`, if they all lie in one block of our heap or in
 * one allocated window; else 0. Any one VCI's lock will do. */
uint64_t ompi_osc_segment_offset(const void *address, size_t bytes);

/* Set once a Fortran program has put a scalar, which may be a temporary that is gone after the call. */
extern OPAL_HIDDEN _Atomic bool ompi_osc_copies_short_puts;
