/* Random datatypes, each with its type map written out as the standard defines it. */
#pragma once

#include "elements.h"

#define MOST_ENTRIES 400

struct type_map {
    MPI_Datatype type;
    bool derived;
    int length;
    struct entry {
        long offset;
        const struct element *element;
    } entries[MOST_ENTRIES];
    long lb, ub;
    int alignment;
    bool bounded, marked, overflowed;
};

/* What random types are made of. */
struct ingredients {
    const struct element *element; /* NULL for any mixture */
    int unit;                      /* of displacements in bytes */
};

static inline long map_extent(const struct type_map *map)
{
    return map->ub - map->lb;
}

static inline void free_map(struct type_map *map)
{
    if (map->derived)
        MPI_Type_free(&map->type);
}

static inline void map_element(struct type_map *map, const struct element *element)
{
    *map = (struct type_map){element->type,
                             .length = 1,
                             .entries = {{0, element}},
                             .ub = extent_of(element),
                             .alignment = second_offset(element),
                             .bounded = true};
}

/* Appends `count` consecutive copies of `part` at `offset`. */
static inline void place(struct type_map *map, const struct type_map *part, long offset, long count)
{
    map->overflowed |= part->overflowed;
    for (long copy = 0; copy < count && (part->length || part->marked); copy++, offset += map_extent(part)) {
        for (int i = 0; i < part->length && !(map->overflowed |= map->length == MOST_ENTRIES); i++)
            map->entries[map->length++] =
                (struct entry){offset + part->entries[i].offset, part->entries[i].element};
        if (part->length && part->alignment > map->alignment)
            map->alignment = part->alignment;
        if (map->marked && !part->marked)
            continue;
        bool first = !map->bounded || (part->marked && !map->marked);
        map->lb = first || offset + part->lb < map->lb ? offset + part->lb : map->lb;
        map->ub = first || offset + part->ub > map->ub ? offset + part->ub : map->ub;
        map->bounded = true;
        map->marked = part->marked;
    }
}

static inline void mark(struct type_map *map, long lb, long extent)
{
    map->lb = lb;
    map->ub = lb + extent;
    map->bounded = map->marked = true;
}

static inline int small_count(void)
{
    return one_in(25) ? 0 : random_in(1, 4);
}

static void random_map(struct type_map *map, struct ingredients ingredients, int depth);

static inline void make_vector(struct type_map *map, const struct type_map *part, int unit)
{
    int count = small_count(), length = small_count(), stride = random_in(-6, 6);
    long bytes = stride * map_extent(part);
    if (one_in(2)) {
        MPI_Type_vector(count, length, stride, part->type, &map->type);
    } else {
        bytes += random_in(-3, 3) * unit;
        MPI_Type_create_hvector_c(count, length, bytes, part->type, &map->type);
    }
    for (int i = 0; i < count; i++)
        place(map, part, i * bytes, length);
}

static inline void make_indexed(struct type_map *map, const struct type_map *part, int unit)
{
    int count = one_in(8) ? 12 : small_count(), lengths[12] = {small_count()}, indices[12];
    bool one_length = one_in(2), in_bytes = one_in(2), regular = one_in(3);
    MPI_Aint offsets[12];
    for (int i = 0; i < count; i++) {
        lengths[i] = one_length ? lengths[0] : small_count();
        indices[i] = regular ? 4 * i : random_in(-20, 20);
        offsets[i] = indices[i] * map_extent(part) + (in_bytes && !regular ? random_in(0, 3) * unit : 0);
        place(map, part, offsets[i], lengths[i]);
    }
    if (one_length && in_bytes)
        MPI_Type_create_hindexed_block(count, lengths[0], offsets, part->type, &map->type);
    else if (one_length)
        MPI_Type_create_indexed_block(count, lengths[0], indices, part->type, &map->type);
    else if (in_bytes)
        MPI_Type_create_hindexed(count, lengths, offsets, part->type, &map->type);
    else
        MPI_Type_indexed(count, lengths, indices, part->type, &map->type);
}

static inline void make_struct(struct type_map *map, const struct type_map *part,
                               struct ingredients ingredients, int depth)
{
    struct type_map other;
    random_map(&other, ingredients, depth - 1);
    int count = small_count(), lengths[4];
    MPI_Aint offsets[4], next = 0;
    MPI_Datatype types[4];
    for (int i = 0; i < count; i++) {
        const struct type_map *member = one_in(2) ? part : &other;
        lengths[i] = one_in(2) ? 1 : small_count();
        offsets[i] = one_in(2) ? next : random_in(-60, 60) * ingredients.unit;
        types[i] = member->type;
        place(map, member, offsets[i], lengths[i]);
        next = offsets[i] + lengths[i] * map_extent(member);
    }
    MPI_Type_create_struct(count, lengths, offsets, types, &map->type);
    free_map(&other);
}

/* A subarray or a distributed array. */
static inline void make_array(struct type_map *map, const struct type_map *part)
{
    int ndims = random_in(1, 3), order = one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, cells = 1,
        processes = 1, me = 0;
    int sizes[3], subsizes[3], starts[3], distribs[3], dargs[3], grid[3];
    bool distributed = one_in(2), taken[3][8];
    for (int d = 0; d < ndims; d++) {
        cells *= sizes[d] = random_in(1, 8 - ndims);
        subsizes[d] = random_in(1, sizes[d]);
        starts[d] = random_in(0, sizes[d] - subsizes[d]);
        distribs[d] =
            RANDOM_ITEM(((int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE}));
        processes *= grid[d] = distribs[d] == MPI_DISTRIBUTE_NONE ? 1 : random_in(1, 3);
        int block = distribs[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
        dargs[d] = one_in(2) ? MPI_DISTRIBUTE_DFLT_DARG : (block += random_in(0, 2));
        int coordinate = random_in(0, grid[d] - 1);
        me = me * grid[d] + coordinate;
        for (int i = 0; i < sizes[d]; i++)
            taken[d][i] = distributed ? i / block % grid[d] == coordinate
                                      : i >= starts[d] && i < starts[d] + subsizes[d];
    }
    for (int cell = 0; cell < cells; cell++) {
        bool ours = true;
        for (int n = 0, rest = cell; n < ndims; n++) {
            int d = order == MPI_ORDER_C ? ndims - 1 - n : n;
            ours &= taken[d][rest % sizes[d]];
            rest /= sizes[d];
        }
        place(map, part, cell * map_extent(part), ours);
    }
    mark(map, 0, cells * map_extent(part));
    if (distributed)
        MPI_Type_create_darray(processes, me, ndims, sizes, distribs, dargs, grid, order, part->type,
                               &map->type);
    else
        MPI_Type_create_subarray(ndims, sizes, subsizes, starts, order, part->type, &map->type);
}

static void random_map(struct type_map *map, struct ingredients ingredients, int depth)
{
    if (depth == 0) {
        map_element(map, ingredients.element ? ingredients.element : &RANDOM_ITEM(elements));
        return;
    }
    struct type_map part;
    random_map(&part, ingredients, depth - 1);
    *map = (struct type_map){.derived = true, .alignment = 1};
    int constructor = random_in(0, 9), count = small_count();
    if (constructor == 0) {
        place(map, &part, 0, count);
        MPI_Type_contiguous(count, part.type, &map->type);
    } else if (constructor == 1) {
        place(map, &part, 0, 1);
        MPI_Type_dup(part.type, &map->type);
    } else if (constructor == 2) {
        place(map, &part, 0, 1);
        long lb = random_in(-4, 4) * ingredients.unit;
        mark(map, lb, random_in(-10, 30) * ingredients.unit);
        MPI_Type_create_resized(part.type, map->lb, map_extent(map), &map->type);
    } else if (constructor <= 4) {
        make_vector(map, &part, ingredients.unit);
    } else if (constructor <= 6) {
        make_indexed(map, &part, ingredients.unit);
    } else if (constructor <= 8) {
        make_struct(map, &part, ingredients, depth);
    } else {
        make_array(map, &part);
    }
    while (!map->marked && map_extent(map) % map->alignment)
        map->ub++;
    free_map(&part);
}

/* A committed type, up to `depth` constructors deep. */
static inline void random_type(struct type_map *map, struct ingredients ingredients, int depth)
{
    for (random_map(map, ingredients, random_in(0, depth)); map->overflowed;
         random_map(map, ingredients, random_in(0, depth)))
        free_map(map);
    MPI_Type_commit(&map->type);
}

/* Writes the offset of each packed byte of `count` elements, and returns how many there are. */
static inline long list_bytes(const struct type_map *map, int count, long offsets[])
{
    long bytes = 0;
    for (int copy = 0; copy < count; copy++) {
        for (const struct entry *entry = map->entries; entry < map->entries + map->length; entry++) {
            long start = copy * map_extent(map) + entry->offset;
            for (int i = 0; i < format_bytes[entry->element->first]; i++)
                offsets[bytes++] = start + i;
            for (int i = 0; i < format_bytes[entry->element->second]; i++)
                offsets[bytes++] = start + second_offset(entry->element) + i;
        }
    }
    return bytes;
}
