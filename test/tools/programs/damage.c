/* Preloaded, it spoils on the last rank what the call that $DAMAGED names delivers. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int is_damaged(const char *call)
{
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    return rank == size - 1 && strcmp(getenv("DAMAGED"), call) == 0;
}

/* The last element of a long transfer is left out. */
int MPI_Put(const void *from, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win)
{
    int lost = count > 10000 && is_damaged("put");
    return PMPI_Put(from, count - lost, type, rank, at, target_count - lost, target_type, win);
}

int MPI_Get(void *to, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win)
{
    int lost = count > 10000 && is_damaged("get");
    return PMPI_Get(to, count - lost, type, rank, at, target_count - lost, target_type, win);
}

int MPI_Fetch_and_op(const void *from, void *to, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op,
                     MPI_Win win)
{
    return PMPI_Fetch_and_op(from, to, type, rank, at, is_damaged("atomic") ? MPI_NO_OP : op, win);
}

int MPI_Recv(void *to, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    int rc = PMPI_Recv(to, count, type, source, tag, comm, status);
    *(char *)to = (char)(is_damaged("receive") ? 0 : *(char *)to);
    return rc;
}

int MPI_File_read_all(MPI_File file, void *to, int count, MPI_Datatype type, MPI_Status *status)
{
    return PMPI_File_read_all(file, to, count - is_damaged("file"), type, status);
}
