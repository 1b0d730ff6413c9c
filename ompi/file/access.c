#include "ompi/file/access.h"

#include "ompi/request/request.h"

#include <stdlib.h>

static int open_stream(const struct ompi_access_call *call, struct ompi_stream *stream)
{
    MPI_File file = call->file;
    struct ompi_buffer data = ompi_buffer_of(call->buffer, call->count, call->type);
    if (call->count < 0)
        return ompi_fail(MPI_ERR_COUNT, "count is %lld, but must be 0 or more", call->count);
    int rc = ompi_datatype_check(data.type) ?: ompi_buffer_check(data) ?: ompi_file_check_access(file, call->writing);
    if (rc == MPI_SUCCESS && call->place != OMPI_AT_SHARED_POINTER)
        rc = ompi_file_check_random_access(file);
    if (rc == MPI_SUCCESS && file->view.tile->size == 0 && ompi_buffer_bytes(data)) {
        if (call->writing)
            return ompi_fail(MPI_ERR_IO, "the view is empty, and has no room for %zu bytes",
                             ompi_buffer_bytes(data));
        data.count = 0;
    }
    return rc ?: ompi_stream_open(stream, file->view.datarep, data, call->writing);
}

/* Finds where the bytes go, and moves the pointer past them. */
static int claim(const struct ompi_access_call *call, size_t bytes, MPI_Offset *position)
{
    MPI_File file = call->file;
    int rc = MPI_SUCCESS;
    if (call->place == OMPI_AT_OFFSET)
        rc = ompi_file_locate(file, call->offset, MPI_SEEK_SET, 0, position);
    else if (call->place == OMPI_AT_POINTER)
        *position = file->pointer;
    else if (call->collective)
        *position = ompi_file_claim_ordered(file, bytes);
    else
        *position = ompi_file_update_shared(file, MPI_SUM, (MPI_Offset)bytes);
    rc = rc ?: ompi_view_check_range(&file->view, *position, bytes);
    if (rc == MPI_SUCCESS && call->place == OMPI_AT_POINTER)
        file->pointer += (MPI_Offset)bytes;
    return rc;
}

/* Even after a failure the access has a stream, with no bytes left to move. */
static int prepare(const struct ompi_access_call *call, struct ompi_access *access)
{
    MPI_File file = access->file = call->file;
    access->writing = call->writing;
    access->position = 0;
    access->moved = 0;
    int rc = open_stream(call, &access->stream);
    if (rc == MPI_SUCCESS) {
        rc = claim(call, access->stream.bytes, &access->position);
    } else {
        ompi_stream_open(&access->stream, &(struct ompi_datarep){0}, ompi_buffer_of_bytes(NULL, 0), false);
        if (call->collective && call->place == OMPI_AT_SHARED_POINTER)
            ompi_file_claim_ordered(file, 0);
    }
    ompi_walk_begin(&access->walk, &file->view, access->position, rc ? 0 : access->stream.bytes);
    return rc;
}

static int do_under_lock(struct ompi_access *access)
{
    ompi_file_lock(access->file, access->writing);
    int rc = ompi_access_alone(access);
    ompi_file_unlock(access->file);
    return rc;
}

/* The program's functions run under no lock of ours, so they convert everything before it or after it. */
static int convert_outside_lock(struct ompi_access *access)
{
    struct ompi_stream *stream = &access->stream;
    size_t bytes = access->walk.left;
    char *stored = malloc(bytes);
    int rc = !stored ? ompi_fail(MPI_ERR_NO_MEM, "no memory to convert %zu bytes in atomic mode", bytes)
             : access->writing ? ompi_stream_take(stream, stored, bytes)
                               : MPI_SUCCESS;
    stream->direct = stored;
    rc = rc ?: do_under_lock(access);
    stream->direct = NULL;
    if (rc == MPI_SUCCESS && !access->writing)
        rc = ompi_stream_give(stream, stored, access->moved);
    access->walk.left = 0;
    free(stored);
    return rc;
}

/* In atomic mode the lock needs a wait, so even a collective access is done now, and alone. */
static int do_now(struct ompi_access *access)
{
    if (!access->file->atomic || !access->walk.left)
        return ompi_access_alone(access);
    return ompi_stream_calls_back(&access->stream) ? convert_outside_lock(access) : do_under_lock(access);
}

static MPI_Request start_collective(const struct ompi_access_call *call, bool blocking)
{
    struct ompi_access access;
    int rc = prepare(call, &access);
    return ompi_access_start_collective(&access, rc || !call->file->atomic ? rc : do_now(&access), blocking);
}

static int access_independently(const struct ompi_access_call *call, MPI_Status *status)
{
    struct ompi_access access;
    *status = OMPI_STATUS_EMPTY;
    int rc = prepare(call, &access) ?: do_now(&access);
    rc = rc ?: ompi_stream_finish(&access.stream, access.moved, &OMPI_STATUS_BYTES(status));
    ompi_stream_close(&access.stream);
    return rc;
}

int ompi_file_start_access(const struct ompi_access_call *call, MPI_Request *request)
{
    if (call->collective) {
        *request = start_collective(call, false);
        return MPI_SUCCESS;
    }
    MPI_Status status;
    int rc = access_independently(call, &status);
    *request = rc == MPI_SUCCESS ? ompi_request_new_plain() : MPI_REQUEST_NULL;
    if (rc == MPI_SUCCESS) {
        (*request)->status = status;
        ompi_request_complete(*request, MPI_SUCCESS);
    }
    return rc;
}

int ompi_file_access(const struct ompi_access_call *call, MPI_Status *status)
{
    if (call->collective) {
        MPI_Request request = start_collective(call, true);
        return ompi_request_wait(&request, status);
    }
    MPI_Status own;
    int rc = access_independently(call, &own);
    ompi_status_report(status, &own);
    return rc;
}

int ompi_file_begin_split(const struct ompi_access_call *call)
{
    MPI_File file = call->file;
    if (file->split)
        return ompi_fail(MPI_ERR_IO, "a split collective access to \"%s\" has begun already", file->name);
    MPI_Status status = OMPI_STATUS_EMPTY;
    int rc = ompi_file_access(call, &status);
    file->split = rc == MPI_SUCCESS;
    file->split_bytes = OMPI_STATUS_BYTES(&status);
    return rc;
}

int ompi_file_end_split(MPI_File file, MPI_Status *status)
{
    if (!file->split)
        return ompi_fail(MPI_ERR_IO, "no split collective access to \"%s\" has begun", file->name);
    file->split = false;
    MPI_Status own = OMPI_STATUS_EMPTY;
    OMPI_STATUS_BYTES(&own) = file->split_bytes;
    ompi_status_report(status, &own);
    return MPI_SUCCESS;
}
