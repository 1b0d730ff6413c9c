#include "ompi/datatype/layout.h"

#include <stdlib.h>

/* Of a list of siblings, from its first loop up to and including some loop. */
struct summary {
    int64_t low, high; /* the bytes touched, from the list's origin */
    int64_t size;
    size_t first;
};

static bool span_offsets(const struct ompi_layout *layout, const struct ompi_loop *loop, struct summary *own)
{
    const int32_t *offsets = ompi_layout_offsets(layout);
    size_t stored = (const int32_t *)((const char *)layout + layout->bytes) - offsets;
    if (loop->stride || loop->count > stored || loop->first > stored - loop->count)
        return false;
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (size_t i = loop->first; i < loop->first + loop->count; i++) {
        low = OPAL_MIN(low, offsets[i]);
        high = OPAL_MAX(high, offsets[i]);
    }
    own->low = low;
    return !__builtin_add_overflow(high, loop->size, &own->high);
}

/* Fills in `summaries[index]` from those before it. */
static bool summarize(const struct ompi_layout *layout, size_t index, struct summary *summaries)
{
    const struct ompi_loop *loop = &layout->loops[index];
    if (loop->count == 0 || loop->size == 0 || loop->size > INT64_MAX)
        return false;
    struct summary own = {.high = loop->size, .first = index};
    if (loop->length == OMPI_INDEXED && !span_offsets(layout, loop, &own))
        return false;
    if (ompi_loop_has_body(loop)) {
        if ((uint64_t)loop->first + loop->length > index)
            return false;
        const struct summary *body = &summaries[(size_t)loop->first + loop->length - 1];
        if (body->first != loop->first || (uint64_t)body->size != loop->size)
            return false;
        own.low = body->low;
        own.high = body->high;
    }
    int64_t reach, *moved = loop->stride < 0 ? &own.low : &own.high;
    if (__builtin_mul_overflow(loop->count, loop->size, &own.size) ||
        __builtin_mul_overflow(loop->count - 1, loop->stride, &reach) ||
        __builtin_add_overflow(own.low, loop->offset, &own.low) ||
        __builtin_add_overflow(own.high, loop->offset, &own.high) ||
        __builtin_add_overflow(*moved, reach, moved))
        return false;
    if (loop->start) {
        if (index == 0)
            return false;
        const struct summary *before = &summaries[index - 1];
        if (loop->start != (uint64_t)before->size ||
            __builtin_add_overflow(own.size, before->size, &own.size))
            return false;
        own.low = OPAL_MIN(own.low, before->low);
        own.high = OPAL_MAX(own.high, before->high);
        own.first = before->first;
    }
    summaries[index] = own;
    return true;
}

bool ompi_layout_valid(const void *block, size_t bytes)
{
    const struct ompi_layout *layout = block;
    int64_t true_extent;
    if (bytes < sizeof *layout || layout->bytes != bytes || bytes % 8 != 0 ||
        layout->loop_count > (bytes - sizeof *layout) / sizeof(struct ompi_loop) ||
        __builtin_sub_overflow(layout->true_ub, layout->true_lb, &true_extent) || true_extent < 0)
        return false;
    size_t loops = layout->loop_count;
    if (loops == 0)
        return layout->size == 0;
    struct summary *summaries = loops < OMPI_INDEXED ? malloc(loops * sizeof *summaries) : NULL;
    if (!summaries)
        return false;
    bool valid = true;
    for (size_t index = 0; valid && index < loops; index++)
        valid = summarize(layout, index, summaries);
    const struct summary *root = &summaries[loops - 1];
    valid = valid && root->first == loops - 1 && (uint64_t)root->size == layout->size &&
            root->low >= layout->true_lb && root->high <= layout->true_ub;
    free(summaries);
    return valid;
}
