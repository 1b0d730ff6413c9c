/* Cuts a byte stream into frames: a header, a message, and padding to 8 bytes. Trusts nothing. */
#pragma once

#include "opal/base/compiler.h"

#define TCP_MAX_MESSAGE ((256 << 10) + 128)

struct tcp_frame {
    uint32_t bytes;
    uint32_t tag;
};

static inline size_t tcp_frame_bytes(size_t message_bytes)
{
    return sizeof(struct tcp_frame) + opal_align_up(message_bytes, 8);
}

struct tcp_body {
    char *bytes; /* from malloc */
    size_t capacity;
};

/* Small frames are handled where they were read; the rest of a large one is read into its own body. */
struct tcp_staging {
    _Alignas(OPAL_CACHE_LINE) char bytes[16 << 10];
    /* The longest body that is free. Where malloc maps such blocks afresh, each would fault its pages in. */
    struct tcp_body spare;
};

/* Zeroed to start, but for `staging`, which decoders that take turns may share. Holds memory only while a
 * frame is incomplete. */
struct tcp_decoder {
    struct tcp_staging *staging;
    struct tcp_frame header;
    size_t have; /* bytes of the incomplete frame, header included */
    struct tcp_body body;
};

typedef void tcp_frame_handler(void *context, const struct tcp_frame *frame, const void *message);

/* Where the next bytes should be read to, and how many fit. */
void *tcp_decoder_space(struct tcp_decoder *decoder, size_t *capacity);
/* Takes `bytes` that were read there. False if the stream is malformed. */
bool tcp_decoder_filled(struct tcp_decoder *decoder, size_t bytes, tcp_frame_handler *handle, void *context);
void tcp_decoder_clear(struct tcp_decoder *decoder);
