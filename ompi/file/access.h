/* Reading and writing. Every form becomes one `ompi_access`, which this rank does alone or with the others.
 *
 * No write touches a byte outside the caller's view: there is no read-modify-write. */
#pragma once

#include "ompi/file/agreement.h"
#include "ompi/file/file.h"
#include "ompi/file/stream.h"

/* The caller's arguments as given. */
struct ompi_access_call {
    MPI_File file;
    bool writing, collective;
    enum { OMPI_AT_OFFSET, OMPI_AT_POINTER, OMPI_AT_SHARED_POINTER } place;
    MPI_Offset offset;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
};

int ompi_file_access(const struct ompi_access_call *call, MPI_Status *status);
/* An independent access is complete on return. */
int ompi_file_start_access(const struct ompi_access_call *call, MPI_Request *request);
int ompi_file_begin_split(const struct ompi_access_call *call);
int ompi_file_end_split(MPI_File file, MPI_Status *status);

struct ompi_access {
    MPI_File file;
    bool writing;
    MPI_Offset position;
    struct ompi_stream stream;
    struct ompi_view_walk walk; /* what is left to do */
    size_t moved;               /* stored bytes */
};

int ompi_access_alone(struct ompi_access *access);

/* Takes over the stream. `error` is this rank's failure so far, which leaves it no bytes to move.
 * If `blocking`, the caller goes on to wait for the request. */
MPI_Request ompi_access_start_collective(const struct ompi_access *access, int error, bool blocking);

/* Two-phase access: each block of the file is read or written by one rank, which serves the others.
 * Every rank's offsets rise, from `lowest` on, and its runs start and end at multiples of `grain`. */
struct ompi_aggregate *ompi_aggregate_start(struct ompi_access *access, struct ompi_agreement *failures,
                                            MPI_Offset lowest, uint64_t grain);
/* Never waits. Returns true, and frees it, once this rank's part is done. Adds what it did to `work`. */
bool ompi_aggregate_advance(struct ompi_aggregate *aggregate, int *work);
/* What it waits for, or NULL. */
MPI_Request ompi_aggregate_pending(const struct ompi_aggregate *aggregate);
