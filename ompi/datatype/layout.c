#include "ompi/datatype/layout.h"

#include <stdlib.h>

/* Of a list of siblings, from its first loop up to and including some loop. */
struct summary {
    int64_t low, high; /* the bytes touched, from the list's origin */
    int64_t size;
    size_t first;
};

/* Fills in `summaries[index]` from those before it. */
static bool summarize(const struct ompi_loop *loop, size_t index, struct summary *summaries)
{
    if (loop->count == 0 || loop->size == 0 || loop->size > INT64_MAX)
        return false;
    struct summary own = {.high = loop->size, .first = index};
    if (loop->length) {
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
    if (bytes < sizeof *layout || layout->bytes != bytes ||
        (bytes - sizeof *layout) % sizeof(struct ompi_loop) != 0 ||
        __builtin_sub_overflow(layout->true_ub, layout->true_lb, &true_extent) || true_extent < 0)
        return false;
    size_t loops = (bytes - sizeof *layout) / sizeof(struct ompi_loop);
    if (loops == 0)
        return layout->size == 0;
    struct summary *summaries = loops <= UINT32_MAX ? malloc(loops * sizeof *summaries) : NULL;
    if (!summaries)
        return false;
    bool valid = true;
    for (size_t index = 0; valid && index < loops; index++)
        valid = summarize(&layout->loops[index], index, summaries);
    const struct summary *root = &summaries[loops - 1];
    valid = valid && root->first == loops - 1 && (uint64_t)root->size == layout->size &&
            root->low >= layout->true_lb && root->high <= layout->true_ub;
    free(summaries);
    return valid;
}
