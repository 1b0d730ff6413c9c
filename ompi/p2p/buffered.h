/* Buffered sends. An attached buffer is a budget: the copies themselves live on the heap.
 *
 * A `comm` of NULL names the process's buffer, which serves communicators that have none. */
#pragma once

#include "ompi/p2p/transfer.h"

int ompi_buffered_attach(MPI_Comm comm, void *base, size_t bytes);
/* Waits for the messages in the buffer. With none attached, gives NULL and 0. */
void ompi_buffered_detach(MPI_Comm comm, void **base, MPI_Count *bytes);
/* A request that completes once the buffer is empty. */
MPI_Request ompi_buffered_flush(MPI_Comm comm);

/* Sends a copy of what `send` describes. */
int ompi_buffered_send(MPI_Comm comm, struct ompi_transfer *send);
