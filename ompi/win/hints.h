/* A window's info hints. Unknown keys and misspelt values are ignored. */
#pragma once

#include "ompi/mca/osc/osc.h"

/* At creation. */
void ompi_hints_read(struct ompi_osc_hints *hints, MPI_Info info);
/* Takes those hints that may change afterwards. */
void ompi_hints_update(struct ompi_osc_hints *hints, MPI_Info info);
/* A new info object with the values in force. */
MPI_Info ompi_hints_report(struct ompi_osc_window *window);

/* mpi_minimum_memory_alignment, or the least that suits every type. */
size_t ompi_hints_alignment(MPI_Info info);
