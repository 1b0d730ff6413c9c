#include "opal/base/handles.h"

#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

void opal_handles_set(struct opal_handles *table, int index, void *object)
{
    if (index >= table->capacity) {
        int capacity = 2 * index + 16;
        table->objects = opal_realloc(table->objects, capacity * sizeof(void *));
        memset(table->objects + table->capacity, 0, (capacity - table->capacity) * sizeof(void *));
        table->capacity = capacity;
    }
    table->objects[index] = object;
    if (!object && index < table->lowest_free)
        table->lowest_free = index;
}

int opal_handles_add(struct opal_handles *table, void *object)
{
    while (opal_handles_get(table, table->lowest_free))
        table->lowest_free++;
    opal_handles_set(table, table->lowest_free, object);
    return table->lowest_free++;
}

void opal_handles_clear(struct opal_handles *table)
{
    free(table->objects);
    *table = (struct opal_handles){0};
}
