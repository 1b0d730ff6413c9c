/* A shape's datatypes, and the program's own use of the data that it moves. */
#pragma once

#include "shape.h"

#include <mpi.h>

#define LINE_BYTES 64
/* These bytes make ordinary numbers of every floating type. */
#define ORDINARY_BYTE 0x3f

/* One end of a transfer. */
struct typed {
    int count;
    MPI_Datatype type;
    int line_count, *lines; /* the offset of one byte of the data in each line's worth */
};

static inline MPI_Datatype make_struct(int fields, const int *lengths, const MPI_Aint *offsets,
                                       const MPI_Datatype *members, MPI_Aint extent)
{
    MPI_Datatype unpadded, type;
    MPI_Type_create_struct(fields, lengths, offsets, members, &unpadded);
    MPI_Type_create_resized(unpadded, 0, extent, &type);
    MPI_Type_free(&unpadded);
    MPI_Type_commit(&type);
    return type;
}

static inline MPI_Datatype make_subarray(int count, int block, MPI_Datatype element)
{
    MPI_Datatype type;
    int rows = count / block;
    MPI_Type_create_subarray(2, (int[]){rows, 3 * block}, (int[]){rows, block}, (int[]){0, 0}, MPI_ORDER_C,
                             element, &type);
    MPI_Type_commit(&type);
    return type;
}

static inline void list_lines(struct typed *end, int blocks, const int *starts, const int *lengths, int unit)
{
    for (int block = 0, next = 0; block < blocks; block++) {
        int at = starts[block] * unit, stop = at + lengths[block] * unit;
        for (at = at > next ? at : next; at < stop; at = next) {
            end->lines[end->line_count++] = at;
            next = at / LINE_BYTES * LINE_BYTES + LINE_BYTES;
        }
    }
}

static inline struct typed make_typed(const struct shape *shape, struct end end, MPI_Datatype element)
{
    MPI_Aint unit = extents[shape->type];
    int *starts = malloc(2 * sizeof(int) * shape->count), *lengths = starts + shape->count;
    int blocks = list_blocks(end, shape->count, starts, lengths);
    struct typed made = {1, element, .lines = malloc(sizeof(int) * (span_of(shape) / LINE_BYTES + 1))};
    list_lines(&made, blocks, starts, lengths, (int)unit);
    if (end.layout == DENSE) {
        made.count = shape->count;
    } else if (end.layout == SUBARRAY || end.layout == MADE) {
        made.type = make_subarray(shape->count, end.block, element);
    } else if (end.layout == STRUCT) {
        made.count = shape->count / 4;
        made.type = make_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){0, 2 * unit, 5 * unit},
                                (MPI_Datatype[]){element, element, element}, 7 * unit);
    } else {
        if (end.layout == CONTIGUOUS)
            MPI_Type_contiguous(shape->count, element, &made.type);
        else if (end.layout == VECTOR)
            MPI_Type_vector(blocks, end.block, 3 * end.block, element, &made.type);
        else if (end.layout == INDEXED)
            MPI_Type_create_indexed_block(blocks, end.block, starts, element, &made.type);
        else
            MPI_Type_indexed(blocks, lengths, starts, element, &made.type);
        MPI_Type_commit(&made.type);
    }
    free(starts);
    return made;
}

static inline void free_typed(struct typed *end, MPI_Datatype element)
{
    if (end->type != element)
        MPI_Type_free(&end->type);
    free(end->lines);
}

/* One byte a line moves the lines as a program's loop would, and adds the least time of its own. */
static inline void write_data(char *base, const struct typed *end)
{
    const int *lines = end->lines, count = end->line_count;
    for (int i = 0; i < count; i++)
        ((volatile char *)base)[lines[i]] = ORDINARY_BYTE;
}

static inline void read_data(const char *base, const struct typed *end)
{
    const int *lines = end->lines, count = end->line_count;
    for (int i = 0; i < count; i++)
        (void)((const volatile char *)base)[lines[i]];
}
