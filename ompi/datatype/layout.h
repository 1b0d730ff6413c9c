/* Layouts: a datatype compiled to loops, in one flat block that can travel as it is.
 *
 * Loops are stored in lists of siblings. A loop's body is a list that lies wholly before it, and
 * may be shared by several loops. The last loop is the root; an empty type has none.
 * The offsets of index lists follow the loops. */
#pragma once

#include "opal/base/compiler.h"

/* As a loop's `length`: a repetition is a run, and its offset is added from the layout's table. */
#define OMPI_INDEXED UINT32_MAX

struct ompi_loop {
    int64_t offset;  /* of the first repetition, from the origin of the enclosing body */
    int64_t stride;  /* between repetitions */
    uint64_t count;  /* repetitions, at least 1 */
    uint64_t size;   /* packed bytes in one repetition, at least 1 */
    uint64_t start;  /* packed bytes in the siblings before this one */
    uint32_t first;  /* index of the body's first loop, or of an index list's first offset */
    uint32_t length; /* loops in the body; with none, a repetition is a run of `size` bytes */
};

struct ompi_layout {
    uint64_t bytes; /* of this block */
    uint64_t size;  /* packed bytes in one element */
    int64_t extent, true_lb, true_ub;
    uint64_t serial; /* unique in the process that compiled it */
    uint64_t loop_count;
    struct ompi_loop loops[];
};

static inline bool ompi_loop_has_body(const struct ompi_loop *loop)
{
    return loop->length != 0 && loop->length != OMPI_INDEXED;
}

static inline const int32_t *ompi_layout_offsets(const struct ompi_layout *layout)
{
    return (const int32_t *)(layout->loops + layout->loop_count);
}

/* The layout must not be empty. */
static inline const struct ompi_loop *ompi_layout_root(const struct ompi_layout *layout)
{
    return layout->loops + layout->loop_count - 1;
}

/* Whether an 8-byte-aligned block of any content is a layout whose walk ends, stays within
 * true_lb..true_ub and yields `size` bytes. */
bool ompi_layout_valid(const void *block, size_t bytes);
