#include "opal/base/bulk_copy.h"

#include "opal/base/sanitizer.h"

#if defined(__x86_64__)
#include <immintrin.h>

/* With their source, these fill a core's own cache, and one rank's share of any last-level cache. */
#define PREFETCHED_BYTES (256 << 10)
#define UNCACHED_BYTES (12 << 20)
/* Shorter copies would not repay the fence that ends a stream. */
#define SMALLEST_SWEEP_STEP (16 << 10)
#define PREFETCH_DISTANCE 1024
#define TWO_LINES ((size_t)2 * OPAL_CACHE_LINE)

#define AVX2 __attribute__((target("avx2")))

/* A sweep is a series of copies, each to where the last ended. The C library sees only one at a time. */
static OPAL_THREAD_LOCAL struct {
    uintptr_t start, end;
    size_t previous; /* the length of the sweep before, if it had the same start */
} sweep;

/* Returns the length that the sweep is likely to reach. */
static size_t extend_sweep(uintptr_t to, size_t bytes)
{
    if (to != sweep.end) {
        sweep.previous = to == sweep.start ? sweep.end - sweep.start : 0;
        sweep.start = to;
    }
    sweep.end = to + bytes;
    return OPAL_MAX(sweep.previous, sweep.end - sweep.start);
}

OPAL_NOINLINE void opal_stream_copy(char *to, const char *from, size_t bytes)
{
    size_t done = -(uintptr_t)to % OPAL_CACHE_LINE;
    memcpy(to, from, done);
    for (; bytes - done >= OPAL_CACHE_LINE; done += OPAL_CACHE_LINE) {
        const __m128i *in = (const __m128i *)(from + done);
        __m128i *out = (__m128i *)(to + done), a = _mm_loadu_si128(in), b = _mm_loadu_si128(in + 1),
                c = _mm_loadu_si128(in + 2), d = _mm_loadu_si128(in + 3);
        __builtin_prefetch((const void *)((uintptr_t)in + PREFETCH_DISTANCE));
        _mm_stream_si128(out, a);
        _mm_stream_si128(out + 1, b);
        _mm_stream_si128(out + 2, c);
        _mm_stream_si128(out + 3, d);
    }
    memcpy(to + done, from + done, bytes - done);
    /* Streaming stores are weakly ordered, even here. */
    _mm_sfence();
}

/* From 2 KiB the C library copies with a string instruction, which suits Intel's cores. On AMD's it starts
 * slowly, and is 16 times slower still if the destination lies under 32 bytes further into its page than the
 * source: the very case of a get from a window into a large block from malloc. */
static bool prefers_vectors(void)
{
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2");
}

/* Zen 4, the first of them with AVX-512, fetches far enough ahead by itself, and hints cost it a fifth. */
static bool needs_hints(void)
{
    return !__builtin_cpu_supports("avx512f");
}

AVX2 OPAL_INLINE void copy_two_lines(char *to, const char *from)
{
    const __m256i *in = (const __m256i *)from;
    __m256i *out = (__m256i *)to, a = _mm256_loadu_si256(in), b = _mm256_loadu_si256(in + 1),
            c = _mm256_loadu_si256(in + 2), d = _mm256_loadu_si256(in + 3);
    _mm256_storeu_si256(out, a);
    _mm256_storeu_si256(out + 1, b);
    _mm256_storeu_si256(out + 2, c);
    _mm256_storeu_si256(out + 3, d);
}

/* The first and last steps overlap their neighbours, so that those between store whole lines. */
AVX2 static void copy_by_vectors(char *to, const char *from, size_t bytes, bool prefetching)
{
    copy_two_lines(to, from);
    size_t done = TWO_LINES - (uintptr_t)to % OPAL_CACHE_LINE;
    for (; prefetching && done < bytes - PREFETCH_DISTANCE - TWO_LINES; done += TWO_LINES) {
        for (size_t line = 0; line < TWO_LINES; line += OPAL_CACHE_LINE) {
            __builtin_prefetch(from + done + PREFETCH_DISTANCE + line);
            __builtin_prefetch(to + done + PREFETCH_DISTANCE + line);
        }
        copy_two_lines(to + done, from + done);
    }
    for (; done < bytes - TWO_LINES; done += TWO_LINES)
        copy_two_lines(to + done, from + done);
    copy_two_lines(to + bytes - TWO_LINES, from + bytes - TWO_LINES);
}

void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    size_t swept = bytes >= SMALLEST_SWEEP_STEP ? extend_sweep((uintptr_t)to, bytes) : 0;
    bool apart = (uintptr_t)to - (uintptr_t)from >= bytes && (uintptr_t)from - (uintptr_t)to >= bytes;
    apart &= !opal_asan_is_watching; /* which sees only the C library's copies */
    if (apart && swept >= UNCACHED_BYTES)
        opal_stream_copy(to, from, bytes);
    else if (apart && prefers_vectors())
        copy_by_vectors(to, from, bytes, swept >= PREFETCHED_BYTES && needs_hints());
    else
        memmove(to, from, bytes);
}

#else

/* ARM's cores notice a long run of stores themselves. */
void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
}

void opal_stream_copy(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
