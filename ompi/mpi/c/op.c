#include "ompi/op/op.h"
#include "ompi/mpi/c/call.h"

static int api_op_create(MPI_User_function *function, int commute, MPI_Op *op)
{
    *op = ompi_op_new((void (*)(void))function, OMPI_OP_C, commute);
    (*op)->to_handle = abi_type_handle;
    return MPI_SUCCESS;
}

static int api_op_create_c(MPI_User_function_c *function, int commute, MPI_Op *op)
{
    *op = ompi_op_new((void (*)(void))function, OMPI_OP_C_LARGE, commute);
    (*op)->to_handle = abi_type_handle;
    return MPI_SUCCESS;
}

static int api_op_free(MPI_Op *op)
{
    if ((*op)->language == OMPI_OP_PREDEFINED)
        return ompi_fail(MPI_ERR_OP, "%s is predefined and cannot be freed", (*op)->name);
    ompi_op_release(*op);
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}

static int api_op_commutative(MPI_Op op, int *commute)
{
    *commute = op->commutative;
    return MPI_SUCCESS;
}

static int api_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype,
                            MPI_Op op)
{
    struct ompi_buffer inout = ompi_buffer_of(inoutbuf, count, datatype);
    int rc = ompi_op_check_reduction(op, datatype);
    if (rc == MPI_SUCCESS)
        rc = ompi_buffer_check(ompi_buffer_of(inbuf, count, datatype));
    if (rc == MPI_SUCCESS)
        rc = ompi_buffer_check(inout);
    if (rc != MPI_SUCCESS)
        return rc;
    ompi_op_retain(op);
    ompi_datatype_retain(datatype);
    ompi_op_reduce(op, inbuf, inout);
    ompi_datatype_release(datatype);
    ompi_op_release(op);
    return MPI_SUCCESS;
}

static MPI_Fint api_op_c2f(MPI_Op op)
{
    return op ? op->f_handle : -1;
}

static MPI_Op api_op_f2c(MPI_Fint op)
{
    return ompi_op_f2c(op);
}

#include "ompi/mpi/c/op.gen.h"
