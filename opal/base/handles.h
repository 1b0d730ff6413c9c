/* Small integer names for objects. The lowest free index is always the next one given, so processes
 * that make and free the same objects in the same order agree on the names. */
#pragma once

#include "opal/base/compiler.h"

struct opal_handles {
    void **objects;
    int capacity;
    int lowest_free; /* no free index lies below it */
};

int opal_handles_add(struct opal_handles *table, void *object);
/* Places an object at a fixed index; NULL frees the index. */
void opal_handles_set(struct opal_handles *table, int index, void *object);
void opal_handles_clear(struct opal_handles *table);

/* For objects that get a name only when first asked for one; `*index` is negative until then. */
static inline int opal_handles_name(struct opal_handles *table, void *object, int *index)
{
    if (*index < 0)
        *index = opal_handles_add(table, object);
    return *index;
}

/* NULL for a free or out-of-range index. */
static inline void *opal_handles_get(const struct opal_handles *table, int index)
{
    return (unsigned)index < (unsigned)table->capacity ? table->objects[index] : NULL;
}
