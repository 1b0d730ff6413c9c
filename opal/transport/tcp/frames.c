#include "opal/transport/tcp/frames.h"

#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

void *tcp_decoder_space(struct tcp_decoder *decoder, size_t *capacity)
{
    if (decoder->body.bytes) {
        *capacity = tcp_frame_bytes(decoder->header.bytes) - decoder->have;
        return decoder->body.bytes + (decoder->have - sizeof decoder->header);
    }
    memcpy(decoder->staging->bytes, &decoder->header, decoder->have);
    *capacity = sizeof decoder->staging->bytes - decoder->have;
    return decoder->staging->bytes + decoder->have;
}

static struct tcp_body take_body(struct tcp_staging *staging, size_t bytes)
{
    struct tcp_body spare = staging->spare;
    if (spare.capacity < bytes)
        return (struct tcp_body){opal_malloc(bytes), bytes};
    staging->spare = (struct tcp_body){0};
    return spare;
}

bool tcp_decoder_filled(struct tcp_decoder *decoder, size_t bytes, tcp_frame_handler *handle, void *context)
{
    struct tcp_frame *header = &decoder->header;
    decoder->have += bytes;
    if (decoder->body.bytes) {
        if (decoder->have == tcp_frame_bytes(header->bytes)) {
            handle(context, header, decoder->body.bytes);
            tcp_decoder_clear(decoder);
        }
        return true;
    }
    for (const char *next = decoder->staging->bytes;; next += tcp_frame_bytes(header->bytes)) {
        memcpy(header, next, OPAL_MIN(decoder->have, sizeof *header));
        if (decoder->have < sizeof *header)
            return true;
        if (header->bytes > TCP_MAX_MESSAGE)
            return false;
        if (decoder->have < tcp_frame_bytes(header->bytes)) {
            decoder->body = take_body(decoder->staging, tcp_frame_bytes(header->bytes));
            memcpy(decoder->body.bytes, next + sizeof *header, decoder->have - sizeof *header);
            return true;
        }
        handle(context, header, next + sizeof *header);
        decoder->have -= tcp_frame_bytes(header->bytes);
    }
}

void tcp_decoder_clear(struct tcp_decoder *decoder)
{
    struct tcp_body *spare = &decoder->staging->spare, unwanted = decoder->body;
    if (unwanted.capacity > spare->capacity) {
        unwanted = *spare;
        *spare = decoder->body;
    }
    free(unwanted.bytes);
    *decoder = (struct tcp_decoder){.staging = decoder->staging};
}
