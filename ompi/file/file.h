/* The file object, and the calls that move no data. All but the queries are collective, and fail together. */
#pragma once

#include "ompi/communicator/communicator.h"
#include "ompi/file/posix.h"
#include "ompi/file/view.h"

enum ompi_aggregation { OMPI_AGGREGATE_IF_USEFUL, OMPI_AGGREGATE_ALWAYS, OMPI_AGGREGATE_NEVER };

/* The same on every rank: rank 0's. */
struct ompi_file_hints {
    size_t buffer_bytes;            /* 0 for the default */
    size_t stripe_bytes;            /* what blocks are aligned to */
    struct ompi_file_layout layout; /* that the file has, on Lustre */
    int aggregators;
    enum ompi_aggregation aggregation[2]; /* reading and writing */
};

struct ompi_file_t {
    MPI_Errhandler errhandler; /* MPI_FILE_NULL has only these two */
    int f_handle;
    int references;
    MPI_Comm comm; /* private */
    char *name;
    int amode;
    bool atomic;
    struct ompi_descriptor descriptor;
    struct ompi_file_hints hints;
    int *aggregators, aggregator_count; /* for ompi_file_aggregators */
    struct ompi_view view;
    MPI_Offset pointer; /* the individual one, as a position */

    /* Rank 0's part of the window holds the shared pointer, and its lock is the file's. */
    MPI_Win window; /* NULL for a rank alone */
    MPI_Offset lone_pointer;
    bool locking; /* one thread at a time uses the window */

    int collectives; /* accesses under way */
    bool split;      /* one has begun, with this many bytes */
    size_t split_bytes;
};

int ompi_file_open(MPI_Comm comm, const char *name, int amode, MPI_Info info, MPI_File *file);
int ompi_file_close(MPI_File *file);
void ompi_file_release(MPI_File file);
/* NULL for an unknown handle. */
MPI_File ompi_file_f2c(MPI_Fint handle);

int ompi_file_set_size(MPI_File file, MPI_Offset size, bool only_allocate);
int ompi_file_sync(MPI_File file);
int ompi_file_set_atomicity(MPI_File file, bool atomic);
int ompi_file_set_view(MPI_File file, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                       const char *datarep, MPI_Info info);

/* These two fail in the modes that forbid what they are named for. */
int ompi_file_check_access(MPI_File file, bool writing);
int ompi_file_check_random_access(MPI_File file);
/* The position `offset` etypes from the start, from `current`, or from the end of the file. */
int ompi_file_locate(MPI_File file, MPI_Offset offset, int whence, MPI_Offset current, MPI_Offset *position);

/* Waits for this rank's nonblocking collective accesses, which come before any other collective call. */
void ompi_file_drain(MPI_File file);

/* For a file that has just been opened, and whose layout rank 0 has filled in. */
void ompi_file_set_default_hints(MPI_File file);
void ompi_file_take_hints(MPI_File file, MPI_Info info);
MPI_Info ompi_file_hints_in_use(MPI_File file);
struct ompi_creation ompi_file_creation(MPI_Info info);
/* How much of the file an aggregator holds at a time, and how much any rank does that reads alone. */
size_t ompi_file_block_bytes(MPI_File file);
size_t ompi_file_sieve_bytes(MPI_File file);
/* The ranks to which blocks are dealt in turn: as many as the hints say. */
const int *ompi_file_aggregators(MPI_File file);

/* The lock orders accesses in atomic mode. Making and freeing it are collective. */
int ompi_file_make_lock(MPI_File file);
void ompi_file_free_lock(MPI_File file);
void ompi_file_lock(MPI_File file, bool exclusive);
void ompi_file_unlock(MPI_File file);
/* Adds to the shared pointer or replaces it, and returns its old position. */
MPI_Offset ompi_file_update_shared(MPI_File file, MPI_Op op, MPI_Offset operand);
int ompi_file_seek_shared(MPI_File file, MPI_Offset offset, int whence);
/* Collective: moves the shared pointer past every rank's bytes, and returns the position of ours. */
MPI_Offset ompi_file_claim_ordered(MPI_File file, size_t bytes);
