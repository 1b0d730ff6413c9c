/* Info objects: ordered lists of string keys and values. MPI_INFO_NULL reads as an empty one. */
#pragma once

#include "ompi/base/objects.h"
#include "opal/base/compiler.h"

struct ompi_info_entry {
    char *key, *value;
};

struct ompi_info_t {
    struct ompi_info_entry *entries;
    int count;
    int f_handle; /* negative once freed */
    MPI_Info next_freed;
};

MPI_Info ompi_info_new(void);
MPI_Info ompi_info_dup(MPI_Info info);
/* Ignores NULL and the predefined objects. */
void ompi_info_free(MPI_Info info);

void ompi_info_set(MPI_Info info, const char *key, const char *value);
/* Returns whether the key was there. */
bool ompi_info_delete(MPI_Info info, const char *key);
/* NULL if absent. The string lasts until the key is set again or deleted. */
const char *ompi_info_get(MPI_Info info, const char *key);
/* A misspelt value gives the fallback. */
bool ompi_info_get_bool(MPI_Info info, const char *key, bool fallback);

/* MPI_ERR_INFO for a null or freed handle; MPI_INFO_NULL is fine. */
int ompi_info_check(MPI_Info info);
/* NULL if there is none. */
MPI_Info ompi_info_f2c(MPI_Fint handle);
