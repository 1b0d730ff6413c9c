/* Runs a collective in any of its forms. */
#pragma once

#include "check.h"

#include <stdbool.h>

static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;

#define COLLECTIVE(blocking_call, nonblocking_call, ...)                                                     \
    do {                                                                                                     \
        MPI_Request request_ = MPI_REQUEST_NULL;                                                             \
        CHECK_CLASS(form == BLOCKING      ? blocking_call(__VA_ARGS__)                                       \
                    : form == NONBLOCKING ? nonblocking_call(__VA_ARGS__, &request_)                         \
                                          : blocking_call##_init(__VA_ARGS__, MPI_INFO_NULL, &request_),     \
                    MPI_SUCCESS);                                                                            \
        if (form == PERSISTENT)                                                                              \
            MPI_Start(&request_);                                                                            \
        CHECK_CLASS(MPI_Wait(&request_, MPI_STATUS_IGNORE), MPI_SUCCESS);                                    \
        if (form == PERSISTENT)                                                                              \
            MPI_Request_free(&request_);                                                                     \
    } while (0)

/* An intercommunicator between every third rank and the rest. Needs two ranks. */
static inline MPI_Comm uneven_intercomm(void)
{
    MPI_Comm side, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3 != 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank % 3 == 0, 7, &inter);
    MPI_Comm_free(&side);
    return inter;
}

/* Our place in a communicator of either kind. */
struct place {
    MPI_Comm comm;
    int inter, me, local, peers;
};

static inline struct place place_in(MPI_Comm comm)
{
    struct place place = {comm};
    MPI_Comm_test_inter(comm, &place.inter);
    MPI_Comm_rank(comm, &place.me);
    MPI_Comm_size(comm, &place.local);
    (place.inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &place.peers);
    return place;
}

/* The root is the last rank; on uneven_intercomm, of the larger side. Returns what we pass for it. */
static inline int root_argument(struct place place)
{
    if (!place.inter || rank % 3 == 0)
        return place.peers - 1;
    return place.me == place.local - 1 ? MPI_ROOT : MPI_PROC_NULL;
}

static inline bool is_root(struct place place)
{
    return root_argument(place) == (place.inter ? MPI_ROOT : place.me);
}
