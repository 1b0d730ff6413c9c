/* One rank's access, with no help from the others. */
#include "ompi/file/access.h"

#include <stdlib.h>

/* Reading across a gap this long costs about as much as one more system call. */
#define WIDEST_GAP 8192

/* Stops at the end of the file, which leaves the walk with nothing more. */
static int move_rows(struct ompi_access *access, struct ompi_file_rows rows, char *data)
{
    struct ompi_descriptor *descriptor = &access->file->descriptor;
    for (size_t i = 0; i < rows.count; i++, data += rows.length) {
        MPI_Offset offset = rows.offset + (MPI_Offset)i * rows.stride;
        size_t moved = rows.length;
        int rc = access->writing ? ompi_posix_write(descriptor, data, rows.length, offset)
                                 : ompi_posix_read(descriptor, data, rows.length, offset, &moved);
        if (rc != MPI_SUCCESS)
            return rc;
        access->moved += moved;
        if (moved < rows.length) {
            access->walk.left = 0;
            break;
        }
    }
    return MPI_SUCCESS;
}

/* The runs from here on that are close enough to read at once: their bytes, or 0 if there are not several. */
static size_t close_runs(struct ompi_view_walk walk, size_t most, size_t room, MPI_Offset *end)
{
    MPI_Offset start = *end = ompi_walk_peek(&walk),
               limit = start + OPAL_MIN((MPI_Offset)room, INT64_MAX - start);
    size_t bytes = 0;
    for (MPI_Offset next;
         bytes < most && (next = ompi_walk_peek(&walk)) < limit && next - *end <= WIDEST_GAP;) {
        struct ompi_file_rows rows = ompi_walk_take(&walk, limit, most - bytes);
        if (rows.count > 1 && rows.stride - rows.length > WIDEST_GAP)
            break;
        bytes += rows.count * rows.length;
        *end = ompi_rows_end(rows);
    }
    return (MPI_Offset)bytes < *end - start ? bytes : 0;
}

static int read_across_gaps(struct ompi_access *access, char *data, size_t bytes, char *sieve, MPI_Offset end)
{
    MPI_Offset start = ompi_walk_peek(&access->walk);
    size_t got;
    int rc = ompi_posix_read(&access->file->descriptor, sieve, end - start, start, &got);
    for (size_t done = 0; rc == MPI_SUCCESS && done < bytes && access->walk.left;) {
        struct ompi_file_rows rows = ompi_walk_take(&access->walk, end, bytes - done);
        size_t packed = ompi_rows_pack(data + done, rows, sieve, start, start + (MPI_Offset)got);
        access->moved += packed;
        done += packed;
        if (packed < rows.count * rows.length)
            access->walk.left = 0;
    }
    return rc;
}

/* `sieve`, which may be NULL, is a buffer for reads that span gaps. */
static int move_packed(struct ompi_access *access, char *data, size_t bytes, char *sieve)
{
    int rc = MPI_SUCCESS;
    for (size_t start = access->moved, done = 0; !rc && done < bytes && access->walk.left;
         done = access->moved - start) {
        MPI_Offset end;
        size_t close =
            sieve ? close_runs(access->walk, bytes - done, ompi_file_sieve_bytes(access->file), &end) : 0;
        rc = close ? read_across_gaps(access, data + done, close, sieve, end)
                   : move_rows(access, ompi_walk_take(&access->walk, INT64_MAX, bytes - done), data + done);
    }
    return rc;
}

static int move_staged(struct ompi_access *access, char *sieve)
{
    size_t room = OPAL_MIN(access->walk.left, ompi_file_sieve_bytes(access->file));
    char *stage = malloc(room);
    int rc =
        stage ? MPI_SUCCESS : ompi_fail(MPI_ERR_NO_MEM, "no memory for a file buffer of %zu bytes", room);
    while (rc == MPI_SUCCESS && access->walk.left) {
        size_t bytes = OPAL_MIN(access->walk.left, room), before = access->moved;
        if (access->writing)
            rc = ompi_stream_take(&access->stream, stage, bytes) ?: move_packed(access, stage, bytes, NULL);
        else
            rc = move_packed(access, stage, bytes, sieve)
                     ?: ompi_stream_give(&access->stream, stage, access->moved - before);
    }
    free(stage);
    return rc;
}

int ompi_access_alone(struct ompi_access *access)
{
    const struct ompi_view *view = &access->file->view;
    size_t bytes = access->walk.left;
    if (bytes == 0)
        return MPI_SUCCESS;
    bool sieves =
        !access->writing && !ompi_view_is_contiguous(view) && ompi_view_rises(view, access->position, bytes);
    char *sieve = sieves ? malloc(ompi_file_sieve_bytes(access->file)) : NULL;
    int rc = access->stream.direct ? move_packed(access, access->stream.direct, bytes, sieve)
                                   : move_staged(access, sieve);
    free(sieve);
    access->walk.left = 0;
    return rc;
}
