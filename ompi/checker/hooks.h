/* What a program built with mpicc --check calls, through ompi/tools/instrument. Any thread may call
 * these at any time; outside MPI_Init and MPI_Finalize they do nothing. */
#pragma once

#include "opal/base/compiler.h"

/* Before MPI_Init: turns the checker on. */
OPAL_EXPORT void oriel_check_instrumented(void);
OPAL_EXPORT void oriel_check_access(const void *address, size_t bytes, bool writes,
                                    const void *return_address);
/* The memory will serve another purpose. */
OPAL_EXPORT void oriel_check_forget(uintptr_t low, uintptr_t high);

/* Order between a rank's threads. A fork is the point from which strands begin; it is dropped once. */
OPAL_EXPORT void *oriel_check_fork(void);
OPAL_EXPORT void oriel_check_drop_fork(void *fork);
/* Returns what to pass to oriel_check_end_strand. */
OPAL_EXPORT void *oriel_check_begin_strand(void *fork);
OPAL_EXPORT void oriel_check_end_strand(void *previous);
OPAL_EXPORT void oriel_check_release(void);
OPAL_EXPORT void oriel_check_acquire(void);
OPAL_EXPORT void oriel_check_merge_strands(void);
