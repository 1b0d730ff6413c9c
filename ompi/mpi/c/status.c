#include "ompi/datatype/datatype.h"
#include "ompi/mpi/c/call.h"
#include "ompi/request/request.h"

#include <string.h>

static int api_get_count(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    size_t bytes = OMPI_STATUS_BYTES(status), size = datatype->size;
    *count = bytes == 0 ? 0 : size == 0 || bytes % size ? MPI_UNDEFINED : (MPI_Count)(bytes / size);
    return MPI_SUCCESS;
}

static int api_get_elements(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    *count = ompi_datatype_elements_in(datatype, OMPI_STATUS_BYTES(status));
    return MPI_SUCCESS;
}

static int api_test_cancelled(const MPI_Status *status, int *flag)
{
    *flag = OMPI_STATUS_CANCELLED(status) != 0;
    return MPI_SUCCESS;
}

static int api_status_set_elements(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    int rc = ompi_check_count(count, MPI_ERR_COUNT, "count");
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_Count bytes = ompi_datatype_bytes_in(datatype, count);
    if (bytes < 0)
        return ompi_fail(MPI_ERR_COUNT, "%lld elements of the datatype exceed 2^63 bytes", count);
    OMPI_STATUS_BYTES(status) = bytes;
    return MPI_SUCCESS;
}

static int api_status_set_cancelled(MPI_Status *status, int flag)
{
    OMPI_STATUS_CANCELLED(status) = flag != 0;
    return MPI_SUCCESS;
}

static int api_status_get_source(const MPI_Status *status, int *source)
{
    *source = status->MPI_SOURCE;
    return MPI_SUCCESS;
}

static int api_status_set_source(MPI_Status *status, int source)
{
    status->MPI_SOURCE = source;
    return MPI_SUCCESS;
}

static int api_status_get_tag(const MPI_Status *status, int *tag)
{
    *tag = status->MPI_TAG;
    return MPI_SUCCESS;
}

static int api_status_set_tag(MPI_Status *status, int tag)
{
    status->MPI_TAG = tag;
    return MPI_SUCCESS;
}

static int api_status_get_error(const MPI_Status *status, int *error)
{
    *error = status->MPI_ERROR;
    return MPI_SUCCESS;
}

static int api_status_set_error(MPI_Status *status, int error)
{
    status->MPI_ERROR = error;
    return MPI_SUCCESS;
}

#ifndef OMPI_STANDARD_ABI
static int api_status_convert(const void *from, void *to)
{
    if (!from || !to)
        return ompi_fail(MPI_ERR_ARG, "a status is a null pointer or MPI_STATUS_IGNORE");
    memcpy(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}
#endif

#include "ompi/mpi/c/status.gen.h"
