/* For the model test: where an operation's elements lie, counted in slots of one element's extent. */
#pragma once

#include "type_model.h"

struct shape {
    MPI_Datatype type;
    bool derived;
    int count;
    int length; /* elements in all */
    long *slots;
    long low, high; /* the slots lie in low..high - 1, and so does slot 0 */
};

static void free_shape(struct shape *shape)
{
    if (shape->derived)
        MPI_Type_free(&shape->type);
    free(shape->slots);
}

static struct shape new_shape(MPI_Datatype type, bool derived, int count, int length)
{
    return (struct shape){type, derived, count, length, malloc((length + 1) * sizeof(long)), .high = 1};
}

static void set_slot(struct shape *shape, int index, long slot)
{
    shape->slots[index] = slot;
    shape->low = slot < shape->low ? slot : shape->low;
    shape->high = slot >= shape->high ? slot + 1 : shape->high;
}

/* Rows that go up or down; one row is the element type itself. */
static struct shape rows_shape(const struct element *element, int rows, int width)
{
    struct shape shape = new_shape(element->type, rows != 1, rows == 1 ? width : 1, rows * width);
    int stride = width + random_in(0, 3);
    stride *= one_in(4) ? -1 : 1;
    for (int i = 0; i < shape.length; i++)
        set_slot(&shape, i, i / width * stride + i % width);
    if (shape.derived) {
        MPI_Type_vector(rows, width, stride, element->type, &shape.type);
        MPI_Type_commit(&shape.type);
    }
    return shape;
}

static bool overlaps_itself(const struct shape *shape)
{
    char *seen = calloc(shape->high - shape->low, 1);
    bool twice = false;
    for (int i = 0; i < shape->length; i++)
        twice |= seen[shape->slots[i] - shape->low]++;
    free(seen);
    return twice;
}

/* Elements of a random type: `length` of them, or any number if that is negative. May fail. */
static bool try_random_shape(const struct element *element, int length, long most_slots, struct shape *shape)
{
    struct type_map map;
    random_type(&map, (struct ingredients){element, extent_of(element)}, 3);
    int count = length < 0   ? (one_in(8) ? random_in(1, 200) : random_in(1, 3))
                : map.length ? length / map.length
                             : 0;
    *shape = new_shape(map.type, map.derived, count, count * map.length);
    for (int i = 0; i < shape->length; i++)
        set_slot(shape, i,
                 (i / map.length * map_extent(&map) + map.entries[i % map.length].offset) /
                     extent_of(element));
    if (map.length && (length < 0 || shape->length == length) && shape->high - shape->low <= most_slots &&
        !overlaps_itself(shape))
        return true;
    free_shape(shape);
    return false;
}

/* A shape that spans at most `slots`, which is at least 1. */
static struct shape target_shape(const struct element *element, long slots)
{
    struct shape shape;
    for (int tries = one_in(2) ? 4 : 0; tries > 0; tries--)
        if (try_random_shape(element, -1, slots, &shape))
            return shape;
    long span = random_in(1, one_in(4) || slots < 8 ? slots : 8),
         width = random_in(1, one_in(2) || span < 4 ? span : 4);
    return rows_shape(element, one_in(2) || span < width + 3 ? 1 : span / (width + 3),
                      one_in(40) ? 0 : width);
}

static struct shape local_shape(const struct element *element, int length)
{
    struct shape shape;
    for (int tries = one_in(2) ? 4 : 0; tries > 0; tries--)
        if (try_random_shape(element, length, 4 * length + 1000, &shape))
            return shape;
    int width = random_in(1, 4);
    return one_in(2) || length % width ? rows_shape(element, 1, length)
                                       : rows_shape(element, length / width, width);
}
