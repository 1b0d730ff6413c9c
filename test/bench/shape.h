/* A shape, as shapes.py writes it: MEMORY:CALL:OP:TYPE:COUNT:ORIGIN:TARGET:SYNC:WHO:BATCH, and then any
 * traits. ORIGIN and TARGET are layouts, such as `dense` or `vector4`, whose number is the elements in a
 * block. */
#pragma once

#define BATCH_NS 200e3
#define BATCHES 8
#include "timing.h"

#include <stdio.h>

#define WINDOW_BYTES (32 << 20)
#define BINS 4096
#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof *(array)))

// clang-format off
enum call { PUT, GET, ACC, GETACC, RPUT, RGET, RACC, RGETACC, FOP, CAS,
            SEND, ISEND, SENDRECV, BARRIER, BCAST, REDUCE, ALLREDUCE, REDUCE_SCATTER, ALLGATHER, ALLTOALL };
// clang-format on
enum layout { DENSE, CONTIGUOUS, VECTOR, SUBARRAY, MADE, INDEXED, RAGGED, STRUCT };
enum sync { FLUSH, FLUSH_LOCAL, WAIT, SHARED, EXCLUSIVE, LOCK_ALL, FENCE, PSCW };
/* Rank 0 works on rank 1; each on the other; both on rank 1, apart or in one place; both on random bins. */
enum who { ONE, BOTH, APART, SAME, HISTOGRAM };
enum trait {
    FRESH = 1,    /* the data is written before it moves, and read after */
    MULTIPLE = 2, /* MPI_THREAD_MULTIPLE */
    THREADS = 4,  /* the same, and two threads of rank 0 work while rank 1 sleeps */
    BRIEF = 8,    /* the window is made again for every few operations */
    FIRST = 16,   /* only the job's first calls are timed */
};

static const char *const memories[] = {"allocated", "shared", "alloc_mem", "heap",
                                       "dynamic",   "small",  "static",    "messages"};
static const char *const calls[] = {"put",       "get",     "acc",   "getacc", "rput",      "rget",
                                    "racc",      "rgetacc", "fop",   "cas",    "send",      "isend",
                                    "sendrecv",  "barrier", "bcast", "reduce", "allreduce", "reduce_scatter",
                                    "allgather", "alltoall"};
static const char *const ops[] = {"-",    "no_op", "replace", "sum",  "prod", "min",  "max",
                                  "band", "bor",   "bxor",    "land", "lor",  "lxor", "maxloc"};
static const char *const types[] = {"int8",   "short",   "int",        "long",  "float",
                                    "double", "complex", "double_int", "record"};
static const int extents[] = {1, 2, 4, 8, 4, 8, 16, 16, 24};
static const char *const layouts[] = {"dense", "contiguous", "vector", "subarray",
                                      "made",  "indexed",    "ragged", "struct"};
static const char *const syncs[] = {"flush",     "flush_local", "wait",  "shared",
                                    "exclusive", "lock_all",    "fence", "pscw"};
static const char *const workers[] = {"one", "both", "apart", "same", "histogram"};
static const char *const traits[] = {"fresh", "multiple", "threads", "brief", "first"};

struct end {
    enum layout layout;
    int block;
};

struct shape {
    int memory, op, type, count, batch, traits;
    enum call call;
    struct end origin, target;
    enum sync sync;
    enum who who;
};

static inline void refuse(const char *text)
{
    fprintf(stderr, "%s is not a shape\n", text);
    exit(2);
}

#define INDEX_IN(names, word, text) index_in(names, LENGTH_OF(names), word, text)

static inline int index_in(const char *const *names, int count, const char *word, const char *text)
{
    int index = 0;
    while (index < count && strcmp(names[index], word) != 0)
        index++;
    if (index == count)
        refuse(text);
    return index;
}

static inline struct end parse_end(char *word, int count, const char *text)
{
    char *digits = word + strcspn(word, "0123456789");
    int block = *digits ? (int)strtol(digits, NULL, 10) : 1;
    *digits = '\0';
    enum layout layout = INDEX_IN(layouts, word, text);
    if (block < 1 || count % (layout == STRUCT ? 4 : block))
        refuse(text);
    return (struct end){layout, block};
}

/* No layout spreads its elements over more than this. */
static inline long span_of(const struct shape *shape)
{
    return (4L * shape->count * extents[shape->type] + 63) / 64 * 64;
}

static inline struct shape parse_shape(const char *text)
{
    char copy[200], *rest = copy, *words[10];
    snprintf(copy, sizeof copy, "%s", text);
    for (int i = 0; i < LENGTH_OF(words); i++)
        if (!(words[i] = strsep(&rest, ":")))
            refuse(text);
    struct shape shape = {.memory = INDEX_IN(memories, words[0], text),
                          .call = INDEX_IN(calls, words[1], text),
                          .op = INDEX_IN(ops, words[2], text),
                          .type = INDEX_IN(types, words[3], text),
                          .count = (int)strtol(words[4], NULL, 10),
                          .sync = INDEX_IN(syncs, words[7], text),
                          .who = INDEX_IN(workers, words[8], text),
                          .batch = (int)strtol(words[9], NULL, 10)};
    for (const char *word; (word = strsep(&rest, ":"));)
        shape.traits |= 1 << INDEX_IN(traits, word, text);
    shape.origin = parse_end(words[5], shape.count, text);
    shape.target = parse_end(words[6], shape.count, text);
    if (shape.count < 1 || shape.batch < 1 || shape.batch > 64 ||
        2 * span_of(&shape) * shape.batch > WINDOW_BYTES)
        refuse(text);
    return shape;
}

static inline unsigned next_random(unsigned *state)
{
    return (*state = *state * 1664525 + 1013904223) >> 16;
}

/* Writes the layout's blocks, in elements, and returns how many there are. */
static inline int list_blocks(struct end end, int count, int *starts, int *lengths)
{
    static const int field_starts[] = {0, 2, 5}, field_lengths[] = {1, 2, 1};
    unsigned state = 1;
    int blocks = 0;
    for (int done = 0; done < count; done += lengths[blocks++]) {
        int length = end.layout <= CONTIGUOUS ? count : end.block, start = 3 * done;
        if (end.layout == RAGGED)
            length = 1 + (int)(next_random(&state) % (2 * end.block));
        if (end.layout == INDEXED || end.layout == RAGGED)
            start += (int)(next_random(&state) % 3);
        if (end.layout == STRUCT) {
            start = blocks / 3 * 7 + field_starts[blocks % 3];
            length = field_lengths[blocks % 3];
        }
        starts[blocks] = start;
        lengths[blocks] = length < count - done ? length : count - done;
    }
    return blocks;
}
