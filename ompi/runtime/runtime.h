/* The life of the library: starting and stopping every layer in order. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_state { OMPI_UNINITIALIZED, OMPI_RUNNING, OMPI_FINALIZED };
extern OPAL_HIDDEN _Atomic enum ompi_state ompi_state;

/* The level that MPI_Init_thread provided. */
extern OPAL_HIDDEN int ompi_thread_level;

void ompi_runtime_init(int thread_level);
int ompi_runtime_finalize(void);
bool ompi_runtime_on_main_thread(void);
