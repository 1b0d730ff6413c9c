#include "ompi/datatype/datatype.h"
#include "ompi/mpi/c/call.h"

/* Finds the place of `data` in a packed buffer, and moves the position past it. */
static int claim(struct ompi_buffer data, struct ompi_buffer *packed, MPI_Count *position)
{
    int rc = ompi_buffer_check(data);
    size_t bytes = ompi_buffer_bytes(data);
    if (rc != MPI_SUCCESS)
        return rc;
    if (*position < 0)
        return ompi_fail(MPI_ERR_ARG, "position is %lld, but must be 0 or more", *position);
    if (*position + bytes > packed->count)
        return ompi_fail(MPI_ERR_TRUNCATE,
                         "%zu bytes from position %lld do not fit in a packed buffer of %zu", bytes,
                         *position, packed->count);
    if (!packed->base && bytes)
        return ompi_buffer_reject(*packed);
    *packed = ompi_buffer_slice(*packed, *position, bytes);
    *position += bytes;
    return MPI_SUCCESS;
}

static int api_pack(const void *inbuf, MPI_Count incount, MPI_Datatype datatype, void *outbuf,
                    MPI_Count outsize, MPI_Count *position, MPI_Comm comm)
{
    (void)comm;
    struct ompi_buffer data = ompi_buffer_of(inbuf, incount, datatype),
                       packed = ompi_buffer_of_bytes(outbuf, outsize);
    int rc = claim(data, &packed, position);
    if (rc == MPI_SUCCESS)
        ompi_buffer_copy(packed, data);
    return rc;
}

static int api_unpack(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
                      MPI_Count outcount, MPI_Datatype datatype, MPI_Comm comm)
{
    (void)comm;
    struct ompi_buffer data = ompi_buffer_of(outbuf, outcount, datatype),
                       packed = ompi_buffer_of_bytes(inbuf, insize);
    int rc = claim(data, &packed, position);
    if (rc == MPI_SUCCESS)
        ompi_buffer_copy(data, packed);
    return rc;
}

static int api_pack_size(MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count *size)
{
    (void)comm;
    if (__builtin_mul_overflow(incount, datatype->size, size))
        *size = MPI_UNDEFINED;
    return MPI_SUCCESS;
}

#include "ompi/mpi/c/pack.gen.h"
