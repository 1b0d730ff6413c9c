/* How Lustre spreads a file over its storage targets. Oriel uses the ioctls, and needs no Lustre library.
 *
 * These run under no lock. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>

/* A file's layout is fixed when it gets its first objects. With these flags, creating it gives it none yet.
 * They mean nothing to a regular file elsewhere. */
#define OMPI_LUSTRE_DELAY_LAYOUT (O_NOCTTY | O_ASYNC)

#define OMPI_EVERY_STORAGE_TARGET (-1)

/* In a request, 0 stands for the default. In an answer, it means that there is no such layout. */
struct ompi_file_layout {
    size_t stripe_bytes;
    int stripe_count;
};

/* For a new file that has been opened with those flags. A stripe size that Lustre cannot have is left at the
 * default. Returns false if the file is on Lustre and still has no layout, and so cannot be written. */
bool ompi_lustre_set_layout(int fd, struct ompi_file_layout wanted);
/* Of a progressive layout, Lustre reports the last part that is in use, or for an empty file the last part.
 */
struct ompi_file_layout ompi_lustre_layout(int fd);
