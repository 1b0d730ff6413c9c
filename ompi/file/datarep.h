/* Data representations: how large each basic type is in a file, and how its values get there. */
#pragma once

#include "ompi/datatype/datatype.h"

/* A program's routines, in one form whatever their language and count width. */
struct ompi_datarep_routines {
    int (*extent)(const struct ompi_datarep_routines *self, MPI_Datatype basic, MPI_Aint *bytes);
    int (*convert)(const struct ompi_datarep_routines *self, bool writing, struct ompi_buffer memory,
                   MPI_Count elements, void *stored, MPI_Offset position);
    bool converts[2]; /* reading and writing; if not, the bytes move as they are */
};

struct ompi_datarep {
    const struct ompi_datarep *next;
    enum { OMPI_DATAREP_NATIVE, OMPI_DATAREP_EXTERNAL32, OMPI_DATAREP_REGISTERED } kind;
    const struct ompi_datarep_routines *routines;
    char name[MPI_MAX_DATAREP_STRING];
};

int ompi_datarep_find(const char *name, const struct ompi_datarep **datarep);
/* Keeps `routines` for good, if it succeeds. */
int ompi_datarep_register(const char *name, const struct ompi_datarep_routines *routines);

/* The stored size of a basic type that is not a pair. */
int ompi_datarep_size(const struct ompi_datarep *datarep, MPI_Datatype basic, size_t *bytes);
/* `type` as it lies in a file: a type to release, which in all but the native form is made of bytes. */
int ompi_datarep_translate(const struct ompi_datarep *datarep, MPI_Datatype type, MPI_Datatype *stored);
int ompi_datarep_bytes(const struct ompi_datarep *datarep, struct ompi_buffer data, size_t *bytes);

size_t ompi_external32_size(MPI_Datatype basic);
/* Both sides are packed, and may be unaligned. */
void ompi_external32_encode(MPI_Datatype basic, char *stored, const char *native, size_t count);
void ompi_external32_decode(MPI_Datatype basic, char *native, const char *stored, size_t count);
