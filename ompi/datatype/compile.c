/* Commit: turning a type's blocks into the fewest, longest loops that walk the same bytes in order. */
#include "ompi/datatype/datatype.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* A body this short is copied into its only pass's place, where it may merge with its neighbours. */
#define INLINED_LOOPS 8
/* Siblings become an index list if there are this many, and if it has few enough rows for each of them:
 * entering a loop costs about as much as moving that many rows. */
#define FEWEST_INDEXED_LOOPS 4
#define ROWS_PER_LOOP 10

/* A type that has been compiled for this layout. Other threads may be compiling it too, so it cannot say so
 * itself. */
struct compiled {
    MPI_Datatype type;
    struct ompi_loop loop;
};
#define FEW_COMPILED 8

struct compiler {
    struct compiled *compiled; /* a hash table, at most half full */
    size_t compiled_count, compiled_places;
    struct ompi_layout *layout;
    size_t used, capacity; /* in loops */
    int32_t *offsets;
    size_t offset_count;
    bool exhausted;
};

static const struct ompi_loop one_byte = {.count = 1, .size = 1};

/* Stores a list of siblings and returns the loop that passes over it once. */
static struct ompi_loop store(struct compiler *compiler, const struct ompi_loop *loops, size_t length)
{
    size_t needed = compiler->used + length;
    if (needed > compiler->capacity) {
        size_t capacity = OPAL_MAX(needed + 1, 2 * compiler->capacity);
        void *grown = needed >= OMPI_INDEXED
                          ? NULL
                          : realloc(compiler->layout, sizeof(struct ompi_layout) + capacity * sizeof *loops);
        if (!grown) {
            compiler->exhausted = true;
            return one_byte;
        }
        compiler->layout = grown;
        compiler->capacity = capacity;
    }
    struct ompi_loop pass = {.count = 1, .first = compiler->used, .length = length};
    for (size_t i = 0; i < length; i++) {
        struct ompi_loop *stored = &compiler->layout->loops[compiler->used++];
        *stored = loops[i];
        stored->start = pass.size;
        pass.size += stored->count * stored->size;
    }
    return pass;
}

static struct ompi_loop close_gaps(struct ompi_loop loop)
{
    if (loop.length == 0 && (uint64_t)loop.stride == loop.size) {
        loop.size *= loop.count;
        loop.count = 1;
    }
    return loop;
}

/* Whether something `distance` bytes from the loop's start is where its next repetition would be. */
static bool continues(const struct ompi_loop *loop, int64_t distance)
{
    int64_t reach;
    return !__builtin_mul_overflow(loop->count, loop->stride, &reach) && reach == distance;
}

static struct ompi_loop repeat(struct compiler *compiler, struct ompi_loop loop, size_t count, int64_t stride)
{
    if (count == 1)
        return loop;
    if (loop.length == OMPI_INDEXED || (loop.count > 1 && !continues(&loop, stride)))
        loop = store(compiler, &loop, 1);
    if (loop.count == 1)
        loop.stride = stride;
    loop.count *= count;
    return close_gaps(loop);
}

/* Extends `loop` to cover `next` as well, if one loop can. */
static bool absorb(struct ompi_loop *loop, const struct ompi_loop *next)
{
    int64_t distance;
    if (loop->length == OMPI_INDEXED || loop->length != next->length || loop->first != next->first ||
        __builtin_sub_overflow(next->offset, loop->offset, &distance))
        return false;
    if (loop->length == 0 && loop->count == 1 && next->count == 1 && (uint64_t)distance == loop->size) {
        loop->size += next->size;
        return true;
    }
    int64_t stride = loop->count == 1 ? distance : loop->stride;
    if (loop->size != next->size || (loop->count > 1 && !continues(loop, distance)) ||
        (next->count > 1 && next->stride != stride))
        return false;
    loop->stride = stride;
    loop->count += next->count;
    return true;
}

struct siblings {
    struct ompi_loop *loops;
    size_t length, capacity;
};

static void append(struct compiler *compiler, struct siblings *list, struct ompi_loop loop)
{
    if (list->length && absorb(&list->loops[list->length - 1], &loop))
        return;
    if (list->length == list->capacity) {
        void *grown = realloc(list->loops, (2 * list->capacity + 8) * sizeof loop);
        if (!grown) {
            compiler->exhausted = true;
            return;
        }
        list->loops = grown;
        list->capacity = 2 * list->capacity + 8;
    }
    list->loops[list->length++] = loop;
}

static bool is_near(const struct ompi_loop *loop, int64_t origin)
{
    int32_t first, last, end;
    return !__builtin_sub_overflow(loop->offset, origin, &first) &&
           !__builtin_mul_overflow(loop->count - 1, loop->stride, &last) &&
           !__builtin_add_overflow(first, last, &last) &&
           !__builtin_add_overflow(OPAL_MAX(first, last), loop->size, &end);
}

/* The length of row at which the siblings make a good index list, or 0 if there is none. */
static size_t indexed_row_size(const struct siblings *list)
{
    if (list->length < FEWEST_INDEXED_LOOPS)
        return 0;
    size_t row = list->loops[0].size, bytes = 0;
    for (const struct ompi_loop *loop = list->loops; loop < list->loops + list->length; loop++) {
        if (loop->length || !is_near(loop, list->loops[0].offset))
            return 0;
        for (size_t other = loop->size, rest; other && other != row; row = other, other = rest)
            rest = row % other;
        bytes += loop->count * loop->size;
    }
    return bytes / row <= ROWS_PER_LOOP * list->length ? row : 0;
}

static struct ompi_loop store_indexed(struct compiler *compiler, const struct siblings *list, size_t row)
{
    struct ompi_loop indexed = {.offset = list->loops[0].offset,
                                .size = row,
                                .first = compiler->offset_count,
                                .length = OMPI_INDEXED};
    size_t most = compiler->offset_count + ROWS_PER_LOOP * list->length;
    int32_t *offsets = most > UINT32_MAX ? NULL : realloc(compiler->offsets, most * sizeof *offsets);
    if (!offsets) {
        compiler->exhausted = true;
        return one_byte;
    }
    compiler->offsets = offsets;
    for (const struct ompi_loop *loop = list->loops; loop < list->loops + list->length; loop++)
        for (size_t i = 0; i < loop->count; i++)
            for (size_t at = 0; at < loop->size; at += row)
                offsets[indexed.first + indexed.count++] =
                    loop->offset - indexed.offset + i * loop->stride + at;
    compiler->offset_count += indexed.count;
    return indexed;
}

static struct ompi_loop store_siblings(struct compiler *compiler, const struct siblings *list)
{
    if (list->length == 1)
        return list->loops[0];
    size_t row = indexed_row_size(list);
    return row ? store_indexed(compiler, list, row) : store(compiler, list->loops, list->length);
}

/* Puts the table of offsets behind the loops, padded to whole words. */
static void attach_offsets(struct compiler *compiler)
{
    size_t at = compiler->layout->bytes, bytes = compiler->offset_count * sizeof(int32_t);
    struct ompi_layout *grown = realloc(compiler->layout, opal_align_up(at + bytes, 8));
    if (grown) {
        compiler->layout = grown;
        grown->bytes = opal_align_up(at + bytes, 8);
        memset((char *)grown + grown->bytes - 8, 0, 8);
        memcpy((char *)grown + at, compiler->offsets, bytes);
    }
    compiler->exhausted |= !grown;
}

static bool is_empty(const struct ompi_type_block *block)
{
    return block->count == 0 || block->length == 0 || block->type->size == 0;
}

static struct compiled *place_of(const struct compiler *compiler, MPI_Datatype type)
{
    for (size_t index = (uintptr_t)type * UINT64_C(0x9e3779b97f4a7c15) >> 32;; index++) {
        struct compiled *place = &compiler->compiled[index & (compiler->compiled_places - 1)];
        if (!place->type || place->type == type)
            return place;
    }
}

static OPAL_NOINLINE void remember(struct compiler *compiler, MPI_Datatype type, struct ompi_loop loop)
{
    *place_of(compiler, type) = (struct compiled){type, loop};
    if (++compiler->compiled_count <= compiler->compiled_places / 2)
        return;
    struct compiled *old = compiler->compiled;
    size_t old_places = compiler->compiled_places;
    compiler->compiled_places *= 2;
    compiler->compiled = opal_calloc(compiler->compiled_places, sizeof *old);
    for (size_t i = 0; i < old_places; i++)
        if (old[i].type)
            *place_of(compiler, old[i].type) = old[i];
    if (old_places > FEW_COMPILED)
        free(old);
}

static struct ompi_loop loop_of(const struct compiler *compiler, MPI_Datatype type)
{
    return type->block_count ? place_of(compiler, type)->loop
                             : (struct ompi_loop){.count = 1, .size = type->size};
}

static struct ompi_loop compile_block(struct compiler *compiler, const struct ompi_type_block *block)
{
    struct ompi_loop loop =
        repeat(compiler, loop_of(compiler, block->type), block->length, block->type->extent);
    loop = repeat(compiler, loop, block->count, block->stride);
    loop.offset = (uint64_t)loop.offset + block->offset;
    return loop;
}

/* Out of line, to keep the recursion's frames small. */
static OPAL_NOINLINE struct ompi_loop compile_blocks(struct compiler *compiler, MPI_Datatype type)
{
    if (type->block_count == 1)
        return compile_block(compiler, type->blocks);
    struct siblings list = {0};
    for (size_t i = 0; i < type->block_count; i++) {
        if (is_empty(&type->blocks[i]))
            continue;
        struct ompi_loop loop = compile_block(compiler, &type->blocks[i]);
        if (loop.length == 0 || loop.length > INLINED_LOOPS || loop.count > 1) {
            append(compiler, &list, loop);
            continue;
        }
        for (size_t j = 0; j < loop.length; j++) {
            struct ompi_loop inner = compiler->layout->loops[loop.first + j];
            inner.offset = (uint64_t)inner.offset + loop.offset;
            append(compiler, &list, inner);
        }
    }
    struct ompi_loop whole = store_siblings(compiler, &list);
    free(list.loops);
    return whole;
}

/* Each type is compiled once for a layout, however often it occurs. */
static void compile_parts(struct compiler *compiler, MPI_Datatype type)
{
    for (size_t i = 0; i < type->block_count; i++) {
        MPI_Datatype part = type->blocks[i].type;
        if (part->block_count && !is_empty(&type->blocks[i]) && !place_of(compiler, part)->type) {
            compile_parts(compiler, part);
            remember(compiler, part, compile_blocks(compiler, part));
        }
    }
}

static struct ompi_loop compile(struct compiler *compiler, MPI_Datatype type)
{
    compile_parts(compiler, type);
    return type->block_count ? compile_blocks(compiler, type) : loop_of(compiler, type);
}

static bool is_one_run(MPI_Datatype type, const struct ompi_loop *root)
{
    return type->size > 0 && type->size <= INT32_MAX && root->length == 0 && root->count == 1 &&
           root->offset == 0;
}

static uint32_t count_fields(const struct ompi_layout *layout, const struct ompi_loop *root)
{
    if (!ompi_loop_has_body(root))
        return root->count <= OMPI_DATATYPE_MOST_FIELDS ? root->count : 0;
    uint64_t fields = 0;
    for (const struct ompi_loop *loop = layout->loops + root->first;
         loop < layout->loops + root->first + root->length; loop++)
        if (ompi_loop_has_body(loop) || (fields += loop->count) > OMPI_DATATYPE_MOST_FIELDS)
            return 0;
    return fields;
}

static size_t mean_row_bytes(const struct ompi_layout *layout, const struct ompi_loop *loop)
{
    while (ompi_loop_has_body(loop) && ompi_loop_has_body(&layout->loops[loop->first]))
        loop = &layout->loops[loop->first];
    if (!ompi_loop_has_body(loop))
        return loop->size;
    uint64_t rows = layout->loops[loop->first].count;
    for (size_t i = 1; i < loop->length; i++)
        rows += layout->loops[loop->first + i].count;
    return loop->size / rows;
}

/* Threads take them in batches, so as not to share a count. */
static uint64_t next_serial(void)
{
    enum { BATCH = 1024 };
    static _Atomic uint64_t taken;
    static OPAL_THREAD_LOCAL uint64_t latest;
    if (latest % BATCH == 0)
        latest = atomic_fetch_add(&taken, BATCH);
    return ++latest;
}

void ompi_datatype_free_layout(MPI_Datatype type)
{
    if (type->layout != (void *)type->small_layout)
        free(type->layout);
}

/* The root goes last. A layout that has no other loop and no index list lies in the type. */
static struct ompi_layout *finish(struct compiler *compiler, MPI_Datatype type, struct ompi_loop root)
{
    size_t loops = compiler->used + (type->size > 0);
    if (compiler->used || compiler->offsets) {
        store(compiler, &root, 1);
    } else {
        compiler->layout = (struct ompi_layout *)type->small_layout;
        root.start = 0;
        compiler->layout->loops[0] = root;
    }
    if (!compiler->exhausted)
        *compiler->layout = (struct ompi_layout){.bytes = sizeof(struct ompi_layout) + loops * sizeof root,
                                                 .size = type->size,
                                                 .extent = type->extent,
                                                 .true_lb = type->true_lb,
                                                 .true_ub = type->true_lb + type->true_extent,
                                                 .serial = next_serial(),
                                                 .loop_count = loops};
    if (compiler->offsets) {
        if (!compiler->exhausted)
            attach_offsets(compiler);
        free(compiler->offsets);
    }
    return compiler->layout;
}

int ompi_datatype_commit(MPI_Datatype type)
{
    OPAL_LOCK_UNTIL_RETURN(&type->commit_mutex);
    if (type->committed)
        return MPI_SUCCESS;
    struct compiled few[FEW_COMPILED];
    for (int i = 0; i < FEW_COMPILED; i++)
        few[i].type = NULL;
    struct compiler compiler = {.compiled = few, .compiled_places = FEW_COMPILED};
    struct ompi_loop root = type->size ? compile(&compiler, type) : (struct ompi_loop){0};
    type->layout = finish(&compiler, type, root);
    if (compiler.compiled != few)
        free(compiler.compiled);
    if (compiler.exhausted) {
        ompi_datatype_free_layout(type);
        type->layout = NULL;
        return ompi_fail(MPI_ERR_NO_MEM, "no memory for the datatype's %zu loops", compiler.used);
    }
    type->root = root;
    type->fields = count_fields(type->layout, &root);
    type->row_bytes = mean_row_bytes(type->layout, &root);
    type->small_size = type->size <= INT32_MAX ? type->size : 0;
    type->single_size = is_one_run(type, &root) ? type->size : 0;
    type->dense_size = (size_t)type->extent == type->size ? type->single_size : 0;
    type->single_kind = type->single_size == ompi_kind_size[type->kind] ? type->kind : OMPI_KIND_NONE;
    type->committed = true;
    return MPI_SUCCESS;
}
