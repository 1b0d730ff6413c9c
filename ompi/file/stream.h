/* Streams: a typed buffer as the sequence of bytes that it is in a data representation.
 *
 * A stream goes one way, in order, and may be cut anywhere, even within an element. After a failed
 * conversion it moves nothing more. */
#pragma once

#include "ompi/file/datarep.h"

struct ompi_stream {
    struct ompi_buffer data; /* its type is retained */
    size_t bytes;            /* stored */
    char *direct;            /* if set, the stored bytes are the ones at this address */
    struct ompi_cursor cursor;
    struct ompi_conversion *conversion; /* NULL if the bytes move as they are */
};

/* Closing is needed only after a success. */
int ompi_stream_open(struct ompi_stream *stream, const struct ompi_datarep *datarep, struct ompi_buffer data,
                     bool writing);
void ompi_stream_close(struct ompi_stream *stream);

/* Whether taking or giving runs the program's own conversion functions. */
bool ompi_stream_calls_back(const struct ompi_stream *stream);

int ompi_stream_take(struct ompi_stream *stream, char *to, size_t bytes);
int ompi_stream_give(struct ompi_stream *stream, const char *from, size_t bytes);
/* After `moved` stored bytes: finishes what was given, and counts the bytes that they are in memory. */
int ompi_stream_finish(struct ompi_stream *stream, size_t moved, size_t *in_memory);
