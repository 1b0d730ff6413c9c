/* Making communicators. A new one inherits its parent's error handler and nothing else, unless it is
 * a duplicate. The constructors are collective, and give MPI_COMM_NULL to ranks that are left out. */
#pragma once

#include "ompi/communicator/communicator.h"

/* A context that nothing has used. */
uint64_t ompi_comm_new_context(void);

/* What the members of a new communicator take from one of them. */
struct ompi_comm_identity {
    uint64_t context;
    int64_t vci;
};
struct ompi_comm_identity ompi_comm_propose(void);
/* Collective over one that nothing has used yet, which it returns. It gets another VCI if a member cannot
 * have that. */
MPI_Comm ompi_comm_identify(MPI_Comm comm, struct ompi_comm_identity identity);

/* Local, and on its parent's VCI. Takes over the references to the groups; `remote_group` may be NULL. */
MPI_Comm ompi_comm_new(MPI_Comm parent, uint64_t context, MPI_Group group, MPI_Group remote_group);
/* Undoes that, though requests may keep the communicator alive. Its attributes have been deleted. */
void ompi_comm_free(MPI_Comm comm);

/* Keeps the hints that apply to a communicator. */
void ompi_comm_set_hints(MPI_Comm comm, MPI_Info info);
/* Those, and the transports by which this rank has so far reached its other ranks. */
MPI_Info ompi_comm_hints_in_use(MPI_Comm comm);

/* Blocks if `request` is NULL. */
int ompi_comm_dup(MPI_Comm comm, MPI_Comm *copy, MPI_Request *request);
int ompi_comm_split(MPI_Comm comm, int color, int key, MPI_Comm *part);
int ompi_comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part);
int ompi_comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *part);
/* Collective only over `group`. */
int ompi_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *part);

/* `bridge` and `remote_leader` matter only at the local leader. */
int ompi_comm_connect(MPI_Comm local, int local_leader, MPI_Comm bridge, int remote_leader, int tag,
                      MPI_Comm *intercomm);
int ompi_comm_merge(MPI_Comm intercomm, bool high, MPI_Comm *merged);

/* For each resource that a split may name, sets whether this process is bound within just one. */
void ompi_comm_describe_hardware(MPI_Info info);
