/* The names that users give to objects. */
#pragma once

#include "ompi/mpi/abi/abi.h"

#include <string.h>

/* A long name is cut short, and trailing blanks do not count. */
static inline int ompi_name_set(char stored[MPI_MAX_OBJECT_NAME], const char *name)
{
    size_t length = strnlen(name, ABI_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ')
        length--;
    memcpy(stored, name, length);
    stored[length] = '\0';
    return MPI_SUCCESS;
}

static inline int ompi_name_get(const char *stored, char *name, int *length)
{
    *length = stpcpy(name, stored) - name;
    return MPI_SUCCESS;
}
