/* Rank 0 prints its communicator's size for each of Open MPI's kinds of split, or 0 if it has none. */
#include <mpi.h>
#include <stdio.h>

#define KIND(name)                                                                                           \
    {                                                                                                        \
#name, OMPI_COMM_TYPE_##name                                                                         \
    }

int main(void)
{
    static const struct {
        const char *name;
        int type;
    } kinds[] = {KIND(HWTHREAD), KIND(CORE),  KIND(L1CACHE), KIND(L2CACHE), KIND(L3CACHE), KIND(SOCKET),
                 KIND(NUMA),     KIND(BOARD), KIND(HOST),    KIND(CU),      KIND(CLUSTER)};
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        MPI_Comm part;
        int size = 0;
        MPI_Comm_split_type(MPI_COMM_WORLD, kinds[i].type, 0, MPI_INFO_NULL, &part);
        if (part != MPI_COMM_NULL)
            MPI_Comm_size(part, &size);
        if (rank == 0)
            printf("%s %d\n", kinds[i].name, size);
    }
    return MPI_Finalize();
}
