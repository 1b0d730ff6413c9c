#include "ompi/file/stream.h"
#include "ompi/mpi/c/call.h"

/* Finds the place of some bytes in a packed buffer, and moves the position past it. */
static int claim(size_t bytes, struct ompi_buffer *packed, MPI_Count *position)
{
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
    int rc = ompi_buffer_check(data) ?: claim(ompi_buffer_bytes(data), &packed, position);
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
    int rc = ompi_buffer_check(data) ?: claim(ompi_buffer_bytes(data), &packed, position);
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

static int find_external32(const char *name, const struct ompi_datarep **datarep)
{
    if (ompi_datarep_find(name, datarep) == MPI_SUCCESS && (*datarep)->kind == OMPI_DATAREP_EXTERNAL32)
        return MPI_SUCCESS;
    ompi_fail(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is \"%s\", but must be external32", name);
    return MPI_ERR_UNSUPPORTED_DATAREP;
}

static int convert(const char *name, struct ompi_buffer data, const void *base, MPI_Count size,
                   MPI_Count *position, bool packing)
{
    const struct ompi_datarep *datarep;
    struct ompi_buffer packed = ompi_buffer_of_bytes(base, size);
    struct ompi_stream stream;
    int rc = find_external32(name, &datarep) ?: ompi_check_count(size, MPI_ERR_COUNT, "the packed size");
    if ((rc = rc ?: ompi_buffer_check(data) ?: ompi_stream_open(&stream, datarep, data, packing)))
        return rc;
    if (!(rc = claim(stream.bytes, &packed, position)))
        rc = packing ? ompi_stream_take(&stream, packed.base, packed.count)
                     : ompi_stream_give(&stream, packed.base, packed.count);
    rc = rc ?: ompi_stream_finish(&stream, packed.count, &(size_t){0});
    ompi_stream_close(&stream);
    return rc;
}

static int api_pack_external(const char *datarep, const void *inbuf, MPI_Count incount, MPI_Datatype datatype,
                             void *outbuf, MPI_Count outsize, MPI_Count *position)
{
    return convert(datarep, ompi_buffer_of(inbuf, incount, datatype), outbuf, outsize, position, true);
}

static int api_unpack_external(const char *datarep, const void *inbuf, MPI_Count insize, MPI_Count *position,
                               void *outbuf, MPI_Count outcount, MPI_Datatype datatype)
{
    return convert(datarep, ompi_buffer_of(outbuf, outcount, datatype), inbuf, insize, position, false);
}

static int api_pack_external_size(const char *name, MPI_Count incount, MPI_Datatype datatype, MPI_Count *size)
{
    const struct ompi_datarep *datarep;
    size_t bytes = 0;
    int rc = find_external32(name, &datarep)
                 ?: ompi_datarep_bytes(datarep, ompi_buffer_of(NULL, incount, datatype), &bytes);
    *size = (MPI_Count)bytes;
    return rc;
}

#include "ompi/mpi/c/pack.gen.h"
