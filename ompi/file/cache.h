/* Keeping a network client's cache from showing stale bytes, sizes and names, and from writing back bytes
 * that are another client's. Each rank chooses for itself, since the methods can share a file.
 *
 * These run under no lock, and return an errno or 0. */
#pragma once

#include "ompi/file/posix.h"

/* For a regular file that has just been opened. */
int ompi_cache_choose_method(struct ompi_descriptor *file);

struct ompi_file_transfer {
    bool writing;
    char *data;
    size_t bytes, done; /* a read does less only at the end of the file */
    MPI_Offset offset;
};

int ompi_cache_transfer(struct ompi_descriptor *file, struct ompi_file_transfer *transfer);
/* The client learns the size too. */
int ompi_cache_true_size(const struct ompi_descriptor *file, MPI_Offset *size);
/* Has the client check what it remembers of the names in each folder on the path. */
void ompi_cache_refresh_names(const char *path);
