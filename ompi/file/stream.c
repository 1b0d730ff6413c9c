#include "ompi/file/stream.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_BYTES 65536
#define NATIVE_BYTES 4096

/* A place in the type signature: `copies` more of `type`, the first of them from `block` on. */
struct frame {
    MPI_Datatype type;
    size_t copies, block;
};

/* Whole elements are converted a batch at a time. */
struct ompi_conversion {
    const struct ompi_datarep *datarep;
    bool writing, failed;
    char *batch;
    size_t capacity, used, filled;
    size_t elements, memory_bytes; /* converted so far */
    MPI_Datatype sized;            /* the last basic type, and its stored size */
    size_t size;
    int top;
    struct frame frames[];
};

/* The run of one basic type that comes next; NULL at the end. */
static struct frame *next_run(struct ompi_conversion *conversion)
{
    while (conversion->top >= 0) {
        struct frame *frame = &conversion->frames[conversion->top];
        MPI_Datatype type = frame->type;
        if (frame->copies == 0 || type->size == 0) {
            conversion->top--;
        } else if (type->basic && type->basic->block_count == 0) {
            frame->copies *= type->size / type->basic->size;
            frame->type = type->basic;
            return frame;
        } else if (frame->block == type->block_count) {
            frame->block = 0;
            frame->copies--;
        } else {
            const struct ompi_type_block *block = &type->blocks[frame->block++];
            conversion->frames[++conversion->top] =
                (struct frame){block->type, block->count * block->length, 0};
        }
    }
    return NULL;
}

static void convert_external32(struct ompi_stream *stream, MPI_Datatype basic, char *stored, size_t count)
{
    char native[NATIVE_BYTES];
    for (size_t step; count; count -= step, stored += step * stream->conversion->size) {
        step = OPAL_MIN(count, sizeof native / basic->size);
        if (stream->conversion->writing) {
            ompi_cursor_pack(&stream->cursor, native, step * basic->size);
            ompi_external32_encode(basic, stored, native, step);
        } else {
            ompi_external32_decode(basic, native, stored, step);
            ompi_cursor_unpack(&stream->cursor, native, step * basic->size);
        }
    }
}

static int learn_size(struct ompi_conversion *conversion, MPI_Datatype basic)
{
    if (basic == conversion->sized)
        return MPI_SUCCESS;
    int rc = ompi_datarep_size(conversion->datarep, basic, &conversion->size);
    conversion->sized = basic;
    if (rc == MPI_SUCCESS && conversion->size > conversion->capacity)
        conversion->batch = opal_realloc(conversion->batch, conversion->capacity = conversion->size);
    return rc;
}

/* Converts as many whole elements as the first `room` bytes of the batch hold. */
static int convert_batch(struct ompi_stream *stream, size_t room, size_t *bytes)
{
    struct ompi_conversion *conversion = stream->conversion;
    const struct ompi_datarep_routines *routines = conversion->datarep->routines;
    size_t elements = 0;
    *bytes = 0;
    for (struct frame *run; (run = next_run(conversion));) {
        if ((conversion->failed = learn_size(conversion, run->type) != MPI_SUCCESS))
            return MPI_ERR_CONVERSION;
        size_t count = OPAL_MIN(run->copies, (room - *bytes) / conversion->size);
        if (count == 0)
            break;
        if (!routines)
            convert_external32(stream, run->type, conversion->batch + *bytes, count);
        run->copies -= count;
        elements += count;
        *bytes += count * conversion->size;
        conversion->memory_bytes += count * run->type->size;
    }
    int rc = routines && elements
                 ? routines->convert(routines, conversion->writing, stream->data, (MPI_Count)elements,
                                     conversion->batch, (MPI_Offset)conversion->elements)
                 : MPI_SUCCESS;
    conversion->elements += elements;
    if ((conversion->failed = rc != MPI_SUCCESS))
        return ompi_fail(MPI_ERR_CONVERSION, "the conversion function of \"%s\" returned %d",
                         conversion->datarep->name, rc);
    return MPI_SUCCESS;
}

int ompi_stream_open(struct ompi_stream *stream, const struct ompi_datarep *datarep, struct ompi_buffer data,
                     bool writing)
{
    *stream = (struct ompi_stream){data, .bytes = ompi_buffer_bytes(data)};
    ompi_buffer_cursor(data, &stream->cursor);
    if (datarep->routines ? datarep->routines->converts[writing] : datarep->kind != OMPI_DATAREP_NATIVE) {
        int rc = ompi_datarep_bytes(datarep, data, &stream->bytes);
        if (rc != MPI_SUCCESS)
            return rc;
        /* A pair is one level deeper than its depth says. */
        struct ompi_conversion *conversion = stream->conversion =
            opal_malloc(sizeof *conversion + (data.type->depth + 2) * sizeof(struct frame));
        *conversion = (struct ompi_conversion){datarep, writing, .batch = opal_malloc(BATCH_BYTES),
                                               .capacity = BATCH_BYTES};
        conversion->frames[0] = (struct frame){data.type, data.count, 0};
    } else if (!stream->cursor.layout) {
        stream->direct = (char *)stream->cursor.at;
    }
    ompi_datatype_retain(data.type);
    return MPI_SUCCESS;
}

void ompi_stream_close(struct ompi_stream *stream)
{
    if (stream->conversion)
        free(stream->conversion->batch);
    free(stream->conversion);
    ompi_datatype_release(stream->data.type);
}

bool ompi_stream_calls_back(const struct ompi_stream *stream)
{
    return stream->conversion && stream->conversion->datarep->routines;
}

int ompi_stream_take(struct ompi_stream *stream, char *to, size_t bytes)
{
    struct ompi_conversion *conversion = stream->conversion;
    if (!conversion) {
        ompi_cursor_pack(&stream->cursor, to, bytes);
        return MPI_SUCCESS;
    }
    for (size_t step; bytes && !conversion->failed; bytes -= step, to += step) {
        if (conversion->used == conversion->filled) {
            conversion->used = 0;
            convert_batch(stream, conversion->capacity, &conversion->filled);
        }
        step = OPAL_MIN(bytes, conversion->filled - conversion->used);
        memcpy(to, conversion->batch + conversion->used, step);
        conversion->used += step;
    }
    return conversion->failed ? MPI_ERR_CONVERSION : MPI_SUCCESS;
}

/* Keeps the start of an element whose end has yet to come. */
static void convert_given(struct ompi_stream *stream)
{
    struct ompi_conversion *conversion = stream->conversion;
    size_t converted;
    convert_batch(stream, conversion->filled, &converted);
    memmove(conversion->batch, conversion->batch + converted, conversion->filled -= converted);
}

int ompi_stream_give(struct ompi_stream *stream, const char *from, size_t bytes)
{
    struct ompi_conversion *conversion = stream->conversion;
    if (!conversion) {
        ompi_cursor_unpack(&stream->cursor, from, bytes);
        return MPI_SUCCESS;
    }
    for (size_t step; bytes && !conversion->failed; bytes -= step, from += step) {
        step = OPAL_MIN(bytes, conversion->capacity - conversion->filled);
        memcpy(conversion->batch + conversion->filled, from, step);
        if ((conversion->filled += step) == conversion->capacity)
            convert_given(stream);
    }
    return conversion->failed ? MPI_ERR_CONVERSION : MPI_SUCCESS;
}

int ompi_stream_finish(struct ompi_stream *stream, size_t moved, size_t *in_memory)
{
    struct ompi_conversion *conversion = stream->conversion;
    if (conversion && !conversion->writing && !conversion->failed)
        convert_given(stream);
    *in_memory = conversion ? conversion->memory_bytes : moved;
    return conversion && conversion->failed ? MPI_ERR_CONVERSION : MPI_SUCCESS;
}
