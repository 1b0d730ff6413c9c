/* The life of the library: starting and stopping every layer in order. */
#pragma once

#include "ompi/base/objects.h"
#include "opal/base/compiler.h"

enum ompi_state { OMPI_UNINITIALIZED, OMPI_RUNNING, OMPI_FINALIZED };
extern OPAL_HIDDEN _Atomic enum ompi_state ompi_state;

/* The level that MPI_Init_thread provided. */
extern OPAL_HIDDEN int ompi_thread_level;

void ompi_runtime_init(int thread_level);
int ompi_runtime_finalize(void);
bool ompi_runtime_on_main_thread(void);

/* Prints one line, with the rank if there is one yet, and the stack, and ends the job with `code`. */
_Noreturn void ompi_runtime_abort(int code, const char *format, ...) OPAL_PRINTF(2, 3);

/* Sets the keys of MPI_INFO_ENV, as far as they are known. */
void ompi_runtime_describe(MPI_Info info);

/* Warns, once for the job, if mpirun bound this rank to fewer processors than it has OpenMP threads. */
void ompi_runtime_check_binding(void);

/* The last step of MPI_Init: from here on the rank answers status queries. */
void ompi_runtime_watch_for_hangs(void);
void ompi_runtime_stop_watching(void);

/* The checker and the profiler. The first precedes the start of the transports; the others are collective. */
void ompi_runtime_init_tools(void);
void ompi_runtime_start_tools(void);
void ompi_runtime_finalize_tools(void);
