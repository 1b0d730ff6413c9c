/* The system calls on a file. Each failure has its error class, the file's name and the system's reason.
 * Calls that may take long let go of the locks. */
#pragma once

#include "ompi/base/objects.h"
#include "ompi/file/lustre.h"
#include "opal/base/compiler.h"

#include <pthread.h>
#include <sys/types.h>

enum ompi_file_method {
    OMPI_FILE_CACHED, /* the file system keeps its caches coherent */
    OMPI_FILE_DIRECT, /* NFS, whose direct I/O takes any offset and length */
    OMPI_FILE_LOCKED, /* any other: range locks, with direct I/O for as long as it is accepted */
};

struct ompi_descriptor {
    int fd;     /* -1 unless open */
    char *path; /* absolute, so that it outlasts a change of folder */
    bool created;
    size_t block_bytes;    /* the file system's */
    MPI_Offset size_limit; /* writing past it would raise SIGXFSZ */
    enum ompi_file_method method;
    pthread_mutex_t mutex; /* threads share the range locks, so they take turns; it also covers `direct` */
    bool direct;
};

/* What a file is given if it is new. */
struct ompi_creation {
    mode_t permissions;
    struct ompi_file_layout layout;
};

/* The descriptor needs closing even after a failure. `layout` is what the file turns out to have. */
int ompi_posix_open(struct ompi_descriptor *file, const char *name, int amode, struct ompi_creation creation,
                    struct ompi_file_layout *layout);
/* The same for a file that another rank has just opened with `amode`, and has created if that asks for it. */
int ompi_posix_open_too(struct ompi_descriptor *file, const char *name, int amode);
int ompi_posix_close(struct ompi_descriptor *file);
int ompi_posix_delete(const char *name);

/* Reads less only at the end of the file. */
int ompi_posix_read(struct ompi_descriptor *file, char *to, size_t bytes, MPI_Offset offset, size_t *got);
int ompi_posix_write(struct ompi_descriptor *file, const char *from, size_t bytes, MPI_Offset offset);

int ompi_posix_size(const struct ompi_descriptor *file, MPI_Offset *size);
int ompi_posix_resize(const struct ompi_descriptor *file, MPI_Offset size);
int ompi_posix_allocate(struct ompi_descriptor *file, MPI_Offset size);
int ompi_posix_sync(struct ompi_descriptor *file);
