/* Failing together: every rank of a collective file call gets the error of the lowest rank that had one. */
#pragma once

#include "ompi/errhandler/errhandler.h"

struct ompi_agreement {
    MPI_Comm comm;
    MPI_Request pending;
    int culprit; /* the group's size if there is none */
    bool telling;
    struct {
        int error;
        char detail[OMPI_DETAIL_BYTES];
    } failure;
};

/* Keeps this rank's first failure, which this thread has just described. The agreement starts zeroed. */
void ompi_agreement_note(struct ompi_agreement *agreement, int error);
void ompi_agreement_start(struct ompi_agreement *agreement, MPI_Comm comm);
/* Never waits. True once every rank has started it, and the outcome is known. */
bool ompi_agreement_advance(struct ompi_agreement *agreement);
int ompi_agreement_outcome(const struct ompi_agreement *agreement);

/* All of that, and so a barrier too. */
int ompi_agree(MPI_Comm comm, int error);
/* The same, and MPI_ERR_NOT_SAME unless all ranks give one value. */
int ompi_agree_on(MPI_Comm comm, int error, MPI_Offset value, const char *name);

/* Whether a request of the library's own is complete, or null. It is then destroyed, and set to NULL. */
bool ompi_request_reap(MPI_Request *request);
