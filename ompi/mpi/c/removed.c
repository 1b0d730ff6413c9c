/* Each of MPI-1's removed calls is its successor under an older name. */
#include "ompi/mpi/c/call.h"

#include "mpi-calls.h"

#define api_address PMPI_Get_address
#define api_type_hvector PMPI_Type_create_hvector
#define api_type_hindexed PMPI_Type_create_hindexed
#define api_type_struct PMPI_Type_create_struct
#define api_errhandler_create PMPI_Comm_create_errhandler
#define api_errhandler_set PMPI_Comm_set_errhandler
#define api_errhandler_get PMPI_Comm_get_errhandler

static int api_type_extent(MPI_Datatype datatype, MPI_Aint *extent)
{
    return PMPI_Type_get_extent(datatype, &(MPI_Aint){0}, extent);
}

static int api_type_lb(MPI_Datatype datatype, MPI_Aint *lb)
{
    return PMPI_Type_get_extent(datatype, lb, &(MPI_Aint){0});
}

static int api_type_ub(MPI_Datatype datatype, MPI_Aint *ub)
{
    MPI_Aint lb = 0;
    int rc = PMPI_Type_get_extent(datatype, &lb, ub);
    if (rc == MPI_SUCCESS)
        *ub += lb;
    return rc;
}

#include "ompi/mpi/c/removed.gen.h"
