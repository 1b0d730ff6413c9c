/* Windows of each of MPI's four flavours, on any communicator. */
#pragma once

#include "windows.h"

/* `memory` serves the flavours that allocate none. */
static inline MPI_Win make(int flavor, MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, void *memory,
                           char **base)
{
    MPI_Win win;
    *base = memory;
    if (flavor == MPI_WIN_FLAVOR_CREATE)
        MPI_Win_create(memory, bytes, unit, info, comm, &win);
    else if (flavor == MPI_WIN_FLAVOR_ALLOCATE)
        MPI_Win_allocate_c(bytes, unit, info, comm, base, &win);
    else if (flavor == MPI_WIN_FLAVOR_SHARED)
        MPI_Win_allocate_shared(bytes, unit, info, comm, base, &win);
    else
        MPI_Win_create_dynamic(info, comm, &win);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC)
        MPI_Win_attach(win, memory, bytes);
    return win;
}

static inline bool can_make(int flavor, MPI_Comm comm)
{
    return flavor != MPI_WIN_FLAVOR_SHARED || shares_a_node(comm);
}

#define FOR_EACH_FLAVOR(flavor)                                                                              \
    for (int flavor = MPI_WIN_FLAVOR_CREATE; flavor <= MPI_WIN_FLAVOR_SHARED; flavor++)
