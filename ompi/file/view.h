/* Views: which bytes of a file a rank sees. A *position* counts those bytes; an *offset* counts the file's.
 */
#pragma once

#include "ompi/file/datarep.h"

struct ompi_view {
    MPI_Offset displacement;
    MPI_Datatype etype, filetype; /* as the program gave them */
    const struct ompi_datarep *datarep;
    MPI_Datatype tile; /* the filetype as it is stored */
    size_t etype_bytes;
    size_t runs;        /* of bytes, in a tile */
    bool rises;         /* within a tile, each run lies after the one before */
    uint64_t edge_bits; /* every run starts and ends at a multiple of the lowest bit set here */
};

/* Retains the types. */
int ompi_view_make(struct ompi_view *view, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                   const char *datarep, bool writable);
void ompi_view_release(struct ompi_view *view);

/* MPI_ERR_ARG unless these bytes, which may be none, have offsets within 63 bits. */
int ompi_view_check_range(const struct ompi_view *view, MPI_Offset position, size_t bytes);
/* For a checked position. */
MPI_Offset ompi_view_offset(const struct ompi_view *view, MPI_Offset position);
/* The first etype's position that lies at or after an offset. */
MPI_Offset ompi_view_position(const struct ompi_view *view, MPI_Offset offset);
/* Whether the offsets of these bytes only rise. */
bool ompi_view_rises(const struct ompi_view *view, MPI_Offset position, size_t bytes);
bool ompi_view_is_contiguous(const struct ompi_view *view);

/* `count` runs of `length` bytes, `stride` apart. */
struct ompi_file_rows {
    MPI_Offset offset, stride;
    size_t length, count;
};

/* A walk over some bytes of a view. It is plain data, so a copy can look ahead. */
struct ompi_view_walk {
    size_t left;
    struct ompi_cursor cursor;
    struct ompi_file_rows ahead; /* taken from the cursor */
    size_t used;                 /* of the first of those rows */
};

void ompi_walk_begin(struct ompi_view_walk *walk, const struct ompi_view *view, MPI_Offset position,
                     size_t bytes);
/* The offset of the next byte; INT64_MAX at the end. */
MPI_Offset ompi_walk_peek(struct ompi_view_walk *walk);
/* The next rows, of up to `most` bytes (not 0) below `limit`, which lies above the byte last peeked at. */
struct ompi_file_rows ompi_walk_take(struct ompi_view_walk *walk, MPI_Offset limit, size_t most);

static inline MPI_Offset ompi_rows_end(struct ompi_file_rows rows)
{
    return rows.offset + (MPI_Offset)(rows.count - 1) * rows.stride + (MPI_Offset)rows.length;
}

/* Packs rising rows of a piece of the file, up to its end. Returns the bytes packed. */
size_t ompi_rows_pack(char *to, struct ompi_file_rows rows, const char *piece, MPI_Offset piece_offset,
                      MPI_Offset piece_end);
