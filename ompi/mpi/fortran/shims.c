#include "ompi/mpi/fortran/shim.h"

#include <stdio.h>
#include <string.h>

void *ompi_f_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (memory)
        return memory;
    fprintf(stderr, "out of memory: cannot allocate %zu bytes for a Fortran argument\n", bytes);
    PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    abort();
}

char *ompi_f_string_in(const char *text, size_t length, bool strip_front)
{
    for (; strip_front && length > 0 && *text == ' '; length--)
        text++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char *c_string = memcpy(ompi_f_allocate(length + 1), text, length);
    c_string[length] = '\0';
    return c_string;
}

void ompi_f_string_out(char *text, size_t length, const char *c_string)
{
    size_t used = strnlen(c_string, length);
    memcpy(text, c_string, used);
    memset(text + used, ' ', length - used);
}

void ompi_f_count_from_one(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] != MPI_UNDEFINED;
}

int ompi_f_peers(MPI_Fint comm)
{
    MPI_Comm c_comm = PMPI_Comm_f2c(comm);
    int inter = false, peers = 0;
    if (!c_comm || c_comm == MPI_COMM_NULL)
        return 0; /* the call itself will say so */
    PMPI_Comm_test_inter(c_comm, &inter);
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(c_comm, &peers);
    return peers;
}

int ompi_f_neighbors(MPI_Fint comm, bool sources)
{
    MPI_Comm c_comm = PMPI_Comm_f2c(comm);
    int kind = MPI_UNDEFINED, in = 0, out = 0, rank, weighted;
    if (c_comm && c_comm != MPI_COMM_NULL)
        PMPI_Topo_test(c_comm, &kind);
    if (kind == MPI_CART) {
        PMPI_Cartdim_get(c_comm, &in);
        return 2 * in;
    }
    if (kind == MPI_GRAPH) {
        PMPI_Comm_rank(c_comm, &rank);
        PMPI_Graph_neighbors_count(c_comm, rank, &in);
        return in;
    }
    if (kind == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(c_comm, &in, &out, &weighted);
    return sources ? in : out;
}

#include "ompi/mpi/fortran/shims.gen.h"
