/* The calls that read and write: each direction and place has a blocking, a nonblocking and a split form. */
#include "ompi/file/access.h"
#include "ompi/mpi/c/call.h"

#define DATA const void *buffer, MPI_Count count, MPI_Datatype type
#define AT_OFFSET MPI_File file, MPI_Offset offset
#define AT_POINTER MPI_File file

#define BLOCKING(name, WHERE, ...)                                                                           \
    static int api_file_##name(WHERE, DATA, MPI_Status *status)                                              \
    {                                                                                                        \
        return ompi_file_access(&(struct ompi_access_call){file, __VA_ARGS__, buffer, count, type}, status); \
    }
#define NONBLOCKING(name, WHERE, ...)                                                                        \
    static int api_file_i##name(WHERE, DATA, MPI_Request *request)                                           \
    {                                                                                                        \
        return ompi_file_start_access(&(struct ompi_access_call){file, __VA_ARGS__, buffer, count, type},    \
                                      request);                                                              \
    }
#define SPLIT(name, WHERE, ...)                                                                              \
    static int api_file_##name##_begin(WHERE, DATA)                                                          \
    {                                                                                                        \
        return ompi_file_begin_split(&(struct ompi_access_call){file, __VA_ARGS__, buffer, count, type});    \
    }

/* Name, first parameters, and then: writing, collective, place and offset. */
#define INDEPENDENT(FORM, verb, writing)                                                                     \
    FORM(verb##_at, AT_OFFSET, writing, false, OMPI_AT_OFFSET, offset)                                       \
    FORM(verb, AT_POINTER, writing, false, OMPI_AT_POINTER, 0)                                               \
    FORM(verb##_shared, AT_POINTER, writing, false, OMPI_AT_SHARED_POINTER, 0)
#define COLLECTIVE(FORM, verb, writing)                                                                      \
    FORM(verb##_at_all, AT_OFFSET, writing, true, OMPI_AT_OFFSET, offset)                                    \
    FORM(verb##_all, AT_POINTER, writing, true, OMPI_AT_POINTER, 0)
#define ORDERED(FORM, verb, writing)                                                                         \
    FORM(verb##_ordered, AT_POINTER, writing, true, OMPI_AT_SHARED_POINTER, 0)
#define BOTH_WAYS(FAMILY, FORM) FAMILY(FORM, read, false) FAMILY(FORM, write, true)

BOTH_WAYS(INDEPENDENT, BLOCKING)
BOTH_WAYS(INDEPENDENT, NONBLOCKING)
BOTH_WAYS(COLLECTIVE, BLOCKING)
BOTH_WAYS(COLLECTIVE, NONBLOCKING)
BOTH_WAYS(COLLECTIVE, SPLIT)
BOTH_WAYS(ORDERED, BLOCKING)
BOTH_WAYS(ORDERED, SPLIT)

static int api_file_end_split(MPI_File file, const void *buffer, MPI_Status *status)
{
    (void)buffer;
    return ompi_file_end_split(file, status);
}

#include "ompi/mpi/c/file_access.gen.h"
