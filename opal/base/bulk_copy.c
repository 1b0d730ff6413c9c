#include "opal/base/bulk_copy.h"

#include "opal/base/sanitizer.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

/* With its source, this fills one rank's share of any last-level cache. */
#define UNCACHED_BYTES (12 << 20)
/* Shorter copies would not repay the fence that ends a stream. */
#define SMALLEST_SWEEP_STEP (16 << 10)
#define PREFETCH_DISTANCE 1024
#define PAGE_OFFSETS 4096
#define LONGEST_VECTOR_COPY 2112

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

/* No line is fetched to be overwritten, and none stays in the cache. */
static OPAL_NOINLINE void copy_past_the_cache(char *to, const char *from, size_t bytes)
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

/* NULL except on AMD's cores from Zen 3 on. For other processors the C library chooses well. */
static void (*copy_by_vectors)(char *to, const char *from, size_t bytes);
static size_t aliasing_distance; /* see suits_string_copy */

__attribute__((target("avx2"))) OPAL_INLINE void copy_line_by_avx2(char *to, const char *from)
{
    __m256i low = _mm256_loadu_si256((const __m256i *)from),
            high = _mm256_loadu_si256((const __m256i *)from + 1);
    _mm256_storeu_si256((__m256i *)to, low);
    _mm256_storeu_si256((__m256i *)to + 1, high);
}

__attribute__((target("avx512f"))) OPAL_INLINE void copy_line_by_avx512(char *to, const char *from)
{
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
}

/* The first and last steps overlap their neighbours, so that those between store whole lines. */
OPAL_INLINE void copy_lines(char *to, const char *from, size_t bytes, void (*copy_line)(char *, const char *))
{
    const size_t line = OPAL_CACHE_LINE;
    copy_line(to, from);
    for (size_t done = line - (uintptr_t)to % line; done < bytes - 2 * line; done += 2 * line) {
        copy_line(to + done, from + done);
        copy_line(to + done + line, from + done + line);
    }
    copy_line(to + bytes - 2 * line, from + bytes - 2 * line);
    copy_line(to + bytes - line, from + bytes - line);
}

__attribute__((target("avx2"))) static void copy_by_avx2(char *to, const char *from, size_t bytes)
{
    copy_lines(to, from, bytes, copy_line_by_avx2);
}

__attribute__((target("avx512f"))) static void copy_by_avx512(char *to, const char *from, size_t bytes)
{
    copy_lines(to, from, bytes, copy_line_by_avx512);
}

/* The string instruction starts slowly. But it takes a whole line from another core's cache without fetching
 * what the line held, which halves the time of a put into memory that the target has read. The C library
 * gives it up beyond the size of a core's own cache. */
static void copy_by_string(char *to, const char *from, size_t bytes)
{
    size_t head = -(uintptr_t)to % OPAL_CACHE_LINE;
    if (head)
        memcpy(to, from, OPAL_CACHE_LINE);
    to += head, from += head, bytes -= head;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

/* Zen 3 takes 16 times as long if the destination lies under 32 bytes further into its page than the source.
 * That is the very case of a get from a window into a large block from malloc. */
static bool suits_string_copy(const char *to, const char *from)
{
    return ((uintptr_t)to - (uintptr_t)from - 1) % PAGE_OFFSETS >= aliasing_distance;
}

__attribute__((constructor)) static void identify_processor(void)
{
    enum { EXTENDED_FEATURES = 7, FAST_STRINGS = 1 << 9, ZEN_5_FAMILY = 0x1a };
    unsigned signature, features, unused;
    __builtin_cpu_init();
    if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx2") ||
        !__get_cpuid_count(EXTENDED_FEATURES, 0, &unused, &features, &unused, &unused) ||
        !(features & FAST_STRINGS))
        return;
    __cpuid(1, signature, unused, unused, unused);
    bool is_before_zen_5 = (signature >> 8 & 0xf) + (signature >> 20 & 0xff) < ZEN_5_FAMILY;
    aliasing_distance = is_before_zen_5 ? 31 : 0;
    copy_by_vectors = __builtin_cpu_supports("avx512f") ? copy_by_avx512 : copy_by_avx2;
}

void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    size_t swept = bytes >= SMALLEST_SWEEP_STEP ? extend_sweep((uintptr_t)to, bytes) : 0;
    bool apart = (uintptr_t)to - (uintptr_t)from >= bytes && (uintptr_t)from - (uintptr_t)to >= bytes;
    apart &= !opal_asan_is_watching; /* which sees only the C library's copies */
    if (apart && swept >= UNCACHED_BYTES)
        copy_past_the_cache(to, from, bytes);
    else if (!apart || !copy_by_vectors)
        memmove(to, from, bytes);
    else if (bytes > LONGEST_VECTOR_COPY && suits_string_copy(to, from))
        copy_by_string(to, from, bytes);
    else
        copy_by_vectors(to, from, bytes);
}

#else

/* ARM's cores notice a long run of stores themselves. */
void opal_bulk_copy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
}

#endif
