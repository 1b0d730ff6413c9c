#include "ompi/file/file.h"

#include "ompi/file/agreement.h"
#include "opal/base/fatal.h"
#include "opal/base/handles.h"

#include <stdlib.h>
#include <string.h>

#define ACCESS_MODES (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR)
#define ALL_MODES                                                                                            \
    (ACCESS_MODES | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN |      \
     MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND)

/* A file's Fortran handle is one more than its index. */
static struct opal_handles files;

MPI_File ompi_file_f2c(MPI_Fint handle)
{
    return handle > 0 ? opal_handles_get(&files, handle - 1) : handle == 0 ? MPI_FILE_NULL : NULL;
}

static int check_amode(int amode)
{
    const char *fault = NULL;
    if (amode & ~ALL_MODES)
        fault = "has bits that are no MPI_MODE of a file";
    else if (__builtin_popcount(amode & ACCESS_MODES) != 1)
        fault = "must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR";
    else if (amode & MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        fault = "has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        fault = "has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL";
    return fault ? ompi_fail(MPI_ERR_AMODE, "the access mode %#x %s", amode, fault) : MPI_SUCCESS;
}

void ompi_file_release(MPI_File file)
{
    if (--file->references)
        return;
    ompi_view_release(&file->view);
    ompi_errhandler_release(file->errhandler);
    ompi_comm_release(file->comm);
    free(file->descriptor.path);
    free(file->aggregators);
    free(file->name);
    free(file);
}

/* Rank 0 goes first, since only one rank can create the file. */
static int open_everywhere(MPI_File file, MPI_Info info)
{
    bool first = file->comm->rank == 0;
    int rc = first ? ompi_posix_open(&file->descriptor, file->name, file->amode, ompi_file_creation(info),
                                     &file->hints.layout)
                   : MPI_SUCCESS;
    if ((rc = ompi_agree(file->comm, rc)))
        return rc;
    if (!first)
        rc = ompi_posix_open_too(&file->descriptor, file->name, file->amode);
    if (rc == MPI_SUCCESS && file->amode & MPI_MODE_APPEND)
        rc = ompi_posix_size(&file->descriptor, &file->pointer);
    file->lone_pointer = file->pointer;
    return ompi_agree(file->comm, rc) ?: ompi_file_make_lock(file);
}

static void abandon(MPI_File file)
{
    struct ompi_failure cause = ompi_failure_take();
    if (file->descriptor.created)
        ompi_posix_delete(file->descriptor.path);
    ompi_posix_close(&file->descriptor);
    ompi_file_release(file);
    ompi_fail(MPI_SUCCESS, "%s", cause.detail);
}

int ompi_file_open(MPI_Comm comm, const char *name, int amode, MPI_Info info, MPI_File *result)
{
    *result = MPI_FILE_NULL;
    MPI_Comm clone;
    int rc = ompi_comm_clone_for_file(comm, &clone);
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_File file = opal_malloc(sizeof *file);
    *file = (struct ompi_file_t){MPI_FILE_NULL->errhandler,
                                 .references = 1,
                                 .comm = clone,
                                 .name = strcpy(opal_malloc(strlen(name) + 1), name),
                                 .amode = amode,
                                 .descriptor.fd = -1};
    ompi_errhandler_retain(file->errhandler);
    ompi_view_make(&file->view, 0, MPI_BYTE, MPI_BYTE, "native", true);
    if ((rc = ompi_agree_on(clone, check_amode(amode), amode, "the access mode")
                  ?: open_everywhere(file, info))) {
        abandon(file);
        return rc;
    }
    ompi_file_set_default_hints(file);
    ompi_file_take_hints(file, info);
    file->f_handle = opal_handles_add(&files, file) + 1;
    *result = file;
    return MPI_SUCCESS;
}

int ompi_file_close(MPI_File *handle)
{
    MPI_File file = *handle;
    ompi_file_drain(file);
    ompi_file_free_lock(file);
    int rc = ompi_agree(file->comm, ompi_posix_close(&file->descriptor));
    if (file->amode & MPI_MODE_DELETE_ON_CLOSE) {
        int deleted = file->comm->rank == 0 ? ompi_posix_delete(file->descriptor.path) : MPI_SUCCESS;
        rc = ompi_agree(file->comm, deleted == MPI_SUCCESS || deleted == MPI_ERR_NO_SUCH_FILE ? rc : deleted);
    }
    if (rc != MPI_SUCCESS)
        ompi_fail_toward(file->errhandler, MPI_FILE_NULL);
    opal_handles_set(&files, file->f_handle - 1, NULL);
    file->f_handle = -1;
    ompi_file_release(file);
    *handle = MPI_FILE_NULL;
    return rc;
}

int ompi_file_check_access(MPI_File file, bool writing)
{
    if (!(file->amode & (writing ? MPI_MODE_RDONLY : MPI_MODE_WRONLY)))
        return MPI_SUCCESS;
    return ompi_fail(writing ? MPI_ERR_READ_ONLY : MPI_ERR_ACCESS, "\"%s\" was opened with %s", file->name,
                     writing ? "MPI_MODE_RDONLY" : "MPI_MODE_WRONLY");
}

int ompi_file_check_random_access(MPI_File file)
{
    if (!(file->amode & MPI_MODE_SEQUENTIAL))
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_UNSUPPORTED_OPERATION, "\"%s\" was opened with MPI_MODE_SEQUENTIAL", file->name);
}

int ompi_file_set_size(MPI_File file, MPI_Offset size, bool only_allocate)
{
    ompi_file_drain(file);
    int rc = size < 0 ? ompi_fail(MPI_ERR_ARG, "the size is %lld, but must be 0 or more", size)
                      : ompi_file_check_access(file, true) ?: ompi_file_check_random_access(file);
    if ((rc = ompi_agree_on(file->comm, rc, size, "the size")))
        return rc;
    if (file->comm->rank == 0)
        rc = only_allocate ? ompi_posix_allocate(&file->descriptor, size)
                           : ompi_posix_resize(&file->descriptor, size);
    return ompi_agree(file->comm, rc);
}

int ompi_file_sync(MPI_File file)
{
    ompi_file_drain(file);
    return ompi_agree(file->comm, ompi_posix_sync(&file->descriptor));
}

int ompi_file_set_atomicity(MPI_File file, bool atomic)
{
    ompi_file_drain(file);
    int rc = ompi_agree_on(file->comm, MPI_SUCCESS, atomic, "the flag");
    if (rc == MPI_SUCCESS)
        file->atomic = atomic;
    return rc;
}

int ompi_file_set_view(MPI_File file, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                       const char *datarep, MPI_Info info)
{
    ompi_file_drain(file);
    int rc = MPI_SUCCESS;
    if (file->amode & MPI_MODE_SEQUENTIAL) {
        MPI_Offset shared = ompi_file_claim_ordered(file, 0);
        if (displacement == MPI_DISPLACEMENT_CURRENT && !(rc = ompi_view_check_range(&file->view, shared, 0)))
            displacement = ompi_view_offset(&file->view, shared);
    } else if (displacement == MPI_DISPLACEMENT_CURRENT) {
        rc = ompi_fail(MPI_ERR_ARG, "MPI_DISPLACEMENT_CURRENT needs a file opened with MPI_MODE_SEQUENTIAL");
    }
    struct ompi_view view;
    int own =
        rc ?: ompi_view_make(&view, displacement, etype, filetype, datarep, !(file->amode & MPI_MODE_RDONLY));
    if ((rc = ompi_agree(file->comm, own))) {
        if (own == MPI_SUCCESS)
            ompi_view_release(&view);
        return rc;
    }
    ompi_view_release(&file->view);
    file->view = view;
    file->pointer = 0;
    if (file->comm->rank == 0)
        ompi_file_update_shared(file, MPI_REPLACE, 0);
    /* The others hear from rank 0 here, and so use the shared pointer only afterwards. */
    ompi_file_take_hints(file, info);
    return MPI_SUCCESS;
}

int ompi_file_locate(MPI_File file, MPI_Offset offset, int whence, MPI_Offset current, MPI_Offset *position)
{
    MPI_Offset origin = whence == MPI_SEEK_CUR ? current : 0, size;
    if (whence == MPI_SEEK_END) {
        int rc = ompi_posix_size(&file->descriptor, &size);
        if (rc != MPI_SUCCESS)
            return rc;
        origin = ompi_view_position(&file->view, size);
    } else if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR) {
        return ompi_fail(MPI_ERR_ARG, "whence is %d, not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
    }
    __int128 place = origin + (__int128)offset * (MPI_Offset)file->view.etype_bytes;
    if (place < 0 || place > INT64_MAX)
        return ompi_fail(MPI_ERR_ARG, "the offset %lld leads %s", offset,
                         place < 0 ? "before the start of the view" : "beyond the largest file offset");
    int rc = ompi_view_check_range(&file->view, (MPI_Offset)place, 0);
    if (rc == MPI_SUCCESS)
        *position = (MPI_Offset)place;
    return rc;
}
