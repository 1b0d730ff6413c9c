/* Every way of copying a long run gives what memmove gives, at any alignment, and touches nothing else. */
#include "opal/base/bulk_copy.h"

#include "check.h"

#define LARGEST (13 << 20)
#define MARGIN 8192

static unsigned char actual[2 * LARGEST + 4 * MARGIN], expected[sizeof actual];

/* Copies `bytes` in calls of at most `step`. */
static void compare(size_t to, size_t from, size_t bytes, size_t step)
{
    size_t span = (to > from ? to : from) + bytes + MARGIN;
    for (size_t i = 0; i < span; i++)
        actual[i] = expected[i] = (unsigned char)(i * 2654435761U >> 13);
    for (size_t done = 0; done < bytes; done += step) {
        size_t part = OPAL_MIN(step, bytes - done);
        opal_copy(actual + to + done, actual + from + done, part);
        memmove(expected + to + done, expected + from + done, part);
    }
    CHECK(memcmp(actual, expected, span) == 0);
}

int main(void)
{
    /* The longest copies by vectors and the shortest by the string instruction. */
    for (size_t bytes = 2110; bytes < 2116; bytes++)
        for (size_t skew = 0; skew < 64; skew++)
            compare(256 + skew, MARGIN + 256 + skew * 7 % 64, bytes, bytes);

    for (size_t bytes = OPAL_SMALLEST_BULK_COPY - 2; bytes < OPAL_SMALLEST_BULK_COPY + 130; bytes++)
        for (size_t skew = 0; skew < 64; skew++)
            compare(256 + skew, 4096 + skew * 7 % 64, bytes, bytes);

    const size_t sizes[] = {OPAL_SMALLEST_BULK_COPY, 70001, (256 << 10) + 77, LARGEST - 5};
    for (size_t i = 0; i < OPAL_COUNT_OF(sizes); i++) {
        size_t bytes = sizes[i];
        const size_t distances[] = {1, bytes - 1, bytes, bytes + 4099};
        for (size_t j = 0; j < OPAL_COUNT_OF(distances); j++) {
            compare(MARGIN + j, MARGIN + j + distances[j], bytes, bytes);
            compare(MARGIN + j + distances[j], MARGIN + j, bytes, bytes);
        }
    }

    /* A sweep is taken to be as long as the one before, from its first step. */
    for (int sweep = 0; sweep < 4; sweep++)
        compare(MARGIN + 3, 2 * MARGIN + LARGEST, sweep < 2 ? 1 << 20 : LARGEST, 16411);
    return 0;
}
