/* A shape's memory traffic with no MPI and no second rank: a plain loop over its elements, one locked
 * instruction for a single atomic element, and a barrier where a store must become visible.
 * Every op counts as a sum of integers. Arguments and output are those of shapes.c. */
#define _GNU_SOURCE
#include "shape.h"

#include <stdatomic.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

static struct shape shape;
static char *source, *sink, *target;
/* The two ends, cut into pieces of one length. */
static int *origin_starts, *target_starts, pieces;
static size_t piece_bytes;
static int reads, writes, combines;

INLINE void add(char *restrict to, const char *restrict from, size_t bytes)
{
    if (bytes % 8 == 0)
        for (size_t i = 0; i < bytes / 8; i++)
            ((uint64_t *)to)[i] += ((const uint64_t *)from)[i];
    else if (bytes % 4 == 0)
        for (size_t i = 0; i < bytes / 4; i++)
            ((uint32_t *)to)[i] += ((const uint32_t *)from)[i];
    else
        for (size_t i = 0; i < bytes; i++)
            to[i] = (char)(to[i] + from[i]);
}

INLINE void move_pieces(size_t bytes)
{
    const int *mine = origin_starts, *theirs = target_starts, count = pieces;
    char *in = source, *out = sink, *window = target;
    for (int i = 0, end = reads ? count : 0; i < end; i++)
        memcpy(out + mine[i], window + theirs[i], bytes);
    for (int i = 0, end = writes && !combines ? count : 0; i < end; i++)
        memcpy(window + theirs[i], in + mine[i], bytes);
    for (int i = 0, end = combines ? count : 0; i < end; i++)
        add(window + theirs[i], in + mine[i], bytes);
}

INLINE void repeat(size_t bytes, long iterations)
{
    int visible = writes && shape.sync != FLUSH_LOCAL && shape.sync != WAIT;
    for (long i = 0; i < iterations; i++) {
        for (int j = 0; j < shape.batch; j++) {
            move_pieces(bytes);
            __asm__ volatile("" : : : "memory");
        }
        if (visible)
            atomic_thread_fence(memory_order_seq_cst);
    }
}

static double time_batch(long iterations)
{
    double began = now_ns();
    if (shape.count == 1 && piece_bytes <= 8 && writes && shape.call != PUT && shape.call != RPUT) {
        for (long i = 0; i < iterations * shape.batch; i++)
            atomic_fetch_add((_Atomic long *)target, 1);
    } else if (piece_bytes > 64 || (piece_bytes & (piece_bytes - 1))) {
        repeat(piece_bytes, iterations);
    } else {
#pragma GCC unroll 7
        for (int shift = 0; shift <= 6; shift++)
            if (piece_bytes == 1u << shift)
                repeat(1u << shift, iterations);
    }
    return now_ns() - began;
}

static int piece_of(struct end end)
{
    return end.layout <= CONTIGUOUS ? shape.count : end.layout >= RAGGED ? 1 : end.block;
}

static int *cut(struct end end, int piece)
{
    int *starts = malloc(2 * sizeof(int) * shape.count), *lengths = starts + shape.count;
    int *offsets = malloc(sizeof(int) * shape.count), blocks = list_blocks(end, shape.count, starts, lengths);
    pieces = 0;
    for (int block = 0; block < blocks; block++)
        for (int at = 0; at < lengths[block]; at += piece)
            offsets[pieces++] = (starts[block] + at) * extents[shape.type];
    free(starts);
    return offsets;
}

int main(int argc, char **argv)
{
    source = touched(WINDOW_BYTES);
    sink = touched(WINDOW_BYTES);
    target = touched(WINDOW_BYTES);
    for (int i = 1; i < argc; i++) {
        shape = parse_shape(argv[i]);
        enum call call = shape.call >= FOP ? GETACC : shape.call % RPUT;
        reads = call == GET || call == GETACC;
        writes = call != GET && strcmp(ops[shape.op], "no_op") != 0;
        combines = writes && call != PUT && strcmp(ops[shape.op], "replace") != 0;
        int piece = piece_of(shape.origin);
        for (int other = piece_of(shape.target), rest; other; piece = other, other = rest)
            rest = piece % other;
        piece_bytes = (size_t)piece * extents[shape.type];
        origin_starts = cut(shape.origin, piece);
        target_starts = cut(shape.target, piece);
        printf("%s %.2f\n", argv[i], best_per_iteration(time_batch, 1));
        free(origin_starts);
        free(target_starts);
    }
    return 0;
}
