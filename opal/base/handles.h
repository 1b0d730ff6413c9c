/* Small integer names for objects. The lowest free index is always the next one given, so processes
 * that make and free the same objects in the same order agree on the names.
 *
 * Any thread may use a table, under any lock or none. Looking a name up takes no lock. */
#pragma once

#include "opal/wait/mutex.h"

/* A table that grows keeps its earlier arrays, which readers may still be looking at. */
struct opal_handle_array {
    int capacity;
    struct opal_handle_array *earlier;
    void *_Atomic objects[];
};

struct opal_handles {
    struct opal_handle_array *_Atomic array;
    int lowest_free; /* no free index lies below it */
    struct opal_mutex mutex;
};

int opal_handles_add(struct opal_handles *table, void *object);
/* Places an object at a fixed index; NULL frees the index. */
void opal_handles_set(struct opal_handles *table, int index, void *object);
void opal_handles_clear(struct opal_handles *table);

int opal_handles_name_first(struct opal_handles *table, void *object, _Atomic int *index);

/* For objects that get a name only when first asked for one; `*index` is negative until then. */
static inline int opal_handles_name(struct opal_handles *table, void *object, _Atomic int *index)
{
    int name = OPAL_OBSERVE(*index);
    return name >= 0 ? name : opal_handles_name_first(table, object, index);
}

/* No index from this one on is in use. */
static inline int opal_handles_end(const struct opal_handles *table)
{
    const struct opal_handle_array *array = OPAL_OBSERVE(table->array);
    return array ? array->capacity : 0;
}

/* NULL for a free or out-of-range index. */
static inline void *opal_handles_get(const struct opal_handles *table, int index)
{
    const struct opal_handle_array *array = OPAL_OBSERVE(table->array);
    return array && (unsigned)index < (unsigned)array->capacity ? OPAL_OBSERVE(array->objects[index]) : NULL;
}
