#include "opal/base/handles.h"

#include "opal/base/fatal.h"

#include <stdlib.h>

static struct opal_handle_array *grow(struct opal_handles *table, int capacity)
{
    struct opal_handle_array *array = opal_calloc(1, sizeof *array + capacity * sizeof(void *));
    array->capacity = capacity;
    array->earlier = OPAL_OBSERVE(table->array);
    for (int i = 0; array->earlier && i < array->earlier->capacity; i++)
        atomic_init(&array->objects[i], OPAL_OBSERVE(array->earlier->objects[i]));
    OPAL_PUBLISH(table->array, array);
    return array;
}

static void set(struct opal_handles *table, int index, void *object)
{
    struct opal_handle_array *array = OPAL_OBSERVE(table->array);
    if (!array || index >= array->capacity)
        array = grow(table, 2 * index + 16);
    OPAL_PUBLISH(array->objects[index], object);
    if (!object && index < table->lowest_free)
        table->lowest_free = index;
}

static int add(struct opal_handles *table, void *object)
{
    while (opal_handles_get(table, table->lowest_free))
        table->lowest_free++;
    set(table, table->lowest_free, object);
    return table->lowest_free++;
}

void opal_handles_set(struct opal_handles *table, int index, void *object)
{
    OPAL_LOCK_UNTIL_RETURN(&table->mutex);
    set(table, index, object);
}

int opal_handles_add(struct opal_handles *table, void *object)
{
    OPAL_LOCK_UNTIL_RETURN(&table->mutex);
    return add(table, object);
}

int opal_handles_name_first(struct opal_handles *table, void *object, _Atomic int *index)
{
    OPAL_LOCK_UNTIL_RETURN(&table->mutex);
    if (OPAL_OBSERVE(*index) < 0)
        OPAL_PUBLISH(*index, add(table, object));
    return OPAL_OBSERVE(*index);
}

void opal_handles_clear(struct opal_handles *table)
{
    for (struct opal_handle_array *array = atomic_exchange(&table->array, NULL), *earlier; array;
         array = earlier) {
        earlier = array->earlier;
        free(array);
    }
    table->lowest_free = 0;
}
