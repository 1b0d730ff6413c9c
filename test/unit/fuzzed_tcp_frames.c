/* However a stream is cut up or damaged, the decoder yields just the frames that a plain reading does. */
#include "check.h"
#include "random.h"

#include "opal/transport/tcp/frames.h"

#define STREAMS 400
#define FRAMES 24

struct stream {
    char *data;
    size_t bytes, fed, decoded;
    struct tcp_decoder decoder;
    bool refused;
};

static struct tcp_staging staging;

static size_t random_length(void)
{
    if (one_in(100))
        return TCP_MAX_MESSAGE - random_in(0, 9);
    return one_in(8) ? random_in((16 << 10) - 40, (16 << 10) + 40) : random_in(0, 300);
}

static struct stream random_stream(void)
{
    struct stream stream = {.decoder.staging = &staging};
    for (int i = 0; i < FRAMES; i++) {
        struct tcp_frame header = {.bytes = random_length(), .tag = random_bits()};
        size_t bytes = tcp_frame_bytes(header.bytes);
        stream.data = realloc(stream.data, stream.bytes + bytes);
        uint64_t *words = (uint64_t *)(stream.data + stream.bytes);
        for (size_t word = 1; word < bytes / 8; word++)
            words[word] = random_bits() >> random_in(0, 63);
        const uint32_t lies[] = {TCP_MAX_MESSAGE + 1, UINT32_MAX, header.bytes + 8, header.bytes / 2};
        if (one_in(2 * FRAMES))
            header.bytes = RANDOM_ITEM(lies);
        memcpy(words, &header, sizeof header);
        stream.bytes += bytes;
    }
    stream.bytes -= one_in(4) ? random_in(1, 20) : 0;
    return stream;
}

static void take(void *context, const struct tcp_frame *frame, const void *message)
{
    struct stream *stream = context;
    const char *expected = stream->data + stream->decoded;
    stream->decoded += tcp_frame_bytes(frame->bytes);
    CHECK(frame->bytes <= TCP_MAX_MESSAGE && stream->decoded <= stream->fed);
    CHECK((uintptr_t)message % 8 == 0);
    CHECK(memcmp(frame, expected, sizeof *frame) == 0);
    CHECK(memcmp(message, expected + sizeof *frame, frame->bytes) == 0);
}

/* False once there is no more to feed. */
static bool feed(struct stream *stream)
{
    if (stream->refused || stream->fed == stream->bytes)
        return false;
    size_t capacity, bytes = one_in(2) ? random_in(1, 12) : random_in(1, 40000);
    void *space = tcp_decoder_space(&stream->decoder, &capacity);
    CHECK(capacity > 0);
    bytes = OPAL_MIN(OPAL_MIN(bytes, capacity), stream->bytes - stream->fed);
    memcpy(space, stream->data + stream->fed, bytes);
    stream->fed += bytes;
    stream->refused = !tcp_decoder_filled(&stream->decoder, bytes, take, stream);
    return true;
}

static void expect_no_frame_left(const struct stream *stream)
{
    size_t left = stream->bytes - stream->decoded;
    struct tcp_frame next = {0};
    if (left >= sizeof next)
        memcpy(&next, stream->data + stream->decoded, sizeof next);
    CHECK_EQ(stream->refused, next.bytes > TCP_MAX_MESSAGE);
    CHECK(stream->refused || left < tcp_frame_bytes(next.bytes));
}

int main(void)
{
    int refused = 0;
    for (int i = 0; i < STREAMS; i += 2) {
        /* Two at a time, since decoders share a buffer. */
        struct stream pair[] = {random_stream(), random_stream()};
        for (bool more = true; more;) {
            more = feed(&pair[0]);
            more |= feed(&pair[1]);
        }
        for (struct stream *stream = pair; stream < pair + 2; stream++) {
            expect_no_frame_left(stream);
            refused += stream->refused;
            tcp_decoder_clear(&stream->decoder);
            free(stream->data);
        }
    }
    CHECK(staging.spare.capacity >= TCP_MAX_MESSAGE);
    CHECK(refused > STREAMS / 10 && refused < STREAMS * 9 / 10);
}
