/* The locks that a call takes for its arguments (opal/wait/vci.h). They are found before the arguments are
 * checked, so a null handle stands for VCI 0. */
#pragma once

#include "ompi/p2p/transfer.h"
#include "ompi/win/win.h"

OPAL_INLINE int ompi_vci_of_comm(MPI_Comm comm)
{
    return comm ? comm->vci : 0;
}

OPAL_INLINE int ompi_vci_of_win(MPI_Win win)
{
    return ompi_vci_of_comm(win ? win->core.comm : NULL);
}

OPAL_INLINE int ompi_vci_of_message(const MPI_Message *message)
{
    bool is_real = message && *message && *message != MPI_MESSAGE_NULL && *message != MPI_MESSAGE_NO_PROC;
    return ompi_vci_of_comm(is_real ? (*message)->comm : MPI_COMM_SELF);
}

OPAL_INLINE opal_locks ompi_locks_of_requests(int count, const MPI_Request requests[])
{
    opal_locks locks = 0;
    for (int i = 0; requests && i < count; i++)
        locks |= requests[i] ? requests[i]->locks : 0;
    return locks ?: opal_vci_lock(0);
}
