#include "opal/base/bulk_copy.h"

#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>

/* With its source, this is more than one rank's share of any last-level cache. */
#define UNCACHED_BYTES (12 << 20)
#define PREFETCH_BYTES 1024

/* A sweep is a series of copies, each to where the last ended. The C library sees only one at a time. */
static OPAL_THREAD_LOCAL struct {
    uintptr_t start, end;
    size_t previous; /* the length of the sweep before, if it had the same start */
} sweep;

static bool overflows_cache(uintptr_t to, size_t bytes)
{
    if (to != sweep.end) {
        sweep.previous = to == sweep.start ? sweep.end - sweep.start : 0;
        sweep.start = to;
    }
    sweep.end = to + bytes;
    return OPAL_MAX(sweep.previous, sweep.end - sweep.start) >= UNCACHED_BYTES;
}

/* Whole lines are written without being read first. */
static void stream(char *to, const char *from, size_t bytes)
{
    size_t done = -(uintptr_t)to % OPAL_CACHE_LINE;
    memcpy(to, from, done);
    for (; bytes - done >= OPAL_CACHE_LINE; done += OPAL_CACHE_LINE) {
        const __m128i *in = (const __m128i *)(from + done);
        __m128i *out = (__m128i *)(to + done), a = _mm_loadu_si128(in), b = _mm_loadu_si128(in + 1),
                c = _mm_loadu_si128(in + 2), d = _mm_loadu_si128(in + 3);
        __builtin_prefetch((const void *)((uintptr_t)in + PREFETCH_BYTES));
        _mm_stream_si128(out, a);
        _mm_stream_si128(out + 1, b);
        _mm_stream_si128(out + 2, c);
        _mm_stream_si128(out + 3, d);
    }
    memcpy(to + done, from + done, bytes - done);
    /* Streaming stores are weakly ordered, even here. */
    _mm_sfence();
}

void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    bool apart = (uintptr_t)to - (uintptr_t)from >= bytes && (uintptr_t)from - (uintptr_t)to >= bytes;
    if (overflows_cache((uintptr_t)to, bytes) && apart)
        stream(to, from, bytes);
    else
        memmove(to, from, bytes);
}

#else

/* ARM's cores notice a long run of stores themselves. */
void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
}

#endif
