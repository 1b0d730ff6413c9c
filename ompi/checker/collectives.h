/* What the entry point of a collective call tells the checker. */
#pragma once

#include "ompi/datatype/counts.h"
#include "opal/base/compiler.h"

/* The arguments under the standard's names, not yet checked. Those that a call lacks are zero. */
struct ompi_checker_collective {
    const char *body; /* the blocking form's name, in lower case */
    MPI_Comm comm;
    int root;
    MPI_Op op;
    const void *sendbuf, *recvbuf;
    MPI_Count count, sendcount, recvcount;
    MPI_Datatype datatype, sendtype, recvtype;
    struct ompi_counts sendcounts, recvcounts;
    const MPI_Datatype *sendtypes, *recvtypes;
};

extern OPAL_HIDDEN bool ompi_checker_is_running;
void ompi_checker_collective(const struct ompi_checker_collective *call);
