/* Moving data between two typed buffers. A copy is the kernel ompi_copy_rows, so one walk serves both
 * copies and accumulates: each step takes as much as one tight loop can. */
#include "ompi/datatype/copy.h"
#include "ompi/datatype/datatype.h"
#include "ompi/datatype/rows.h"
#include "ompi/datatype/walk.h"
#include "opal/base/timing.h"

#include <stdlib.h>

/* An array of small structs goes field by field, over as many elements at a time as stay in the cache. */
#define MOST_FIELDS 32
#define MOST_ROWS_IN_A_FIELD 8
#define FEWEST_STRUCTS 4
#define CACHED_BYTES 8192

/* Where the two sides' short rows do not line up, or only a few at a time, the source is packed first. */
#define SHORT_ROW 128
#define STAGED_BYTES 4096
#define FEWEST_ZIPPED_ROWS 16

/* A long run is packed in parts of this size, if its rows are too short for a bulk copy each. */
#define PACKED_PART (OMPI_LONG_PACK / 2)
#define LONGEST_PACKED_ROW 2048
#define PACKS_PER_TRIAL 16

static struct ompi_rows rows_of(const struct ompi_cursor *cursor, size_t length, size_t bytes, size_t *count)
{
    struct ompi_rows rows = {.base = cursor->at};
    *count = runs_ahead(cursor, length, bytes, &rows.stride);
    if (cursor->index && offers_rows(cursor, length)) {
        rows.index = cursor->index;
        rows.base -= *cursor->index;
    }
    return rows;
}

/* Each step returns the bytes that it moved: none, if it does not apply. */
static size_t step_by_index(ompi_kernel *kernel, struct ompi_cursor *to, struct ompi_cursor *from,
                            size_t bytes)
{
    size_t length = OPAL_MIN(OPAL_MIN(to->left, from->left), bytes), to_count, from_count;
    struct ompi_rows written = rows_of(to, length, bytes, &to_count);
    struct ompi_rows read = rows_of(from, length, bytes, &from_count);
    if (!written.index && !read.index)
        return 0;
    size_t count = OPAL_MIN(to_count, from_count);
    ompi_apply_indexed(kernel, &written, &read, length, count);
    skip_runs(to, length, count);
    skip_runs(from, length, count);
    return count * length;
}

OPAL_INLINE bool starts_structs(const struct ompi_cursor *cursor)
{
    if (!cursor->layout || cursor->repeats < FEWEST_STRUCTS - 1 || cursor->loop != cursor->first ||
        cursor->left != cursor->length || cursor->rows + 1 != cursor->first->count ||
        cursor->last - cursor->first >= MOST_FIELDS)
        return false;
    for (const struct ompi_loop *field = cursor->first; field <= cursor->last; field++)
        if (field->length || field->count > MOST_ROWS_IN_A_FIELD)
            return false;
    return true;
}

/* One side of an array of structs: the structs themselves, or their packed bytes. */
struct array {
    uintptr_t base;
    ptrdiff_t stride;
    bool packed;
    size_t count;
};

static struct array array_of(const struct ompi_cursor *cursor, bool packed, size_t size)
{
    if (packed)
        return (struct array){cursor->at, size, true, cursor->left / size};
    return (struct array){cursor->origin, cursor->repeat_stride, false, cursor->repeats + 1};
}

static void *field_in(const struct array *array, size_t element, const struct ompi_loop *field, size_t row)
{
    size_t offset = array->packed ? field->start + row * field->size : field->offset + row * field->stride;
    return (void *)(array->base + element * array->stride + offset);
}

static void skip_structs(struct ompi_cursor *cursor, bool packed, size_t size, size_t count)
{
    if (packed) {
        cursor->at += count * size;
        cursor->left -= count * size;
        return;
    }
    cursor->origin += (count - 1) * cursor->repeat_stride;
    cursor->pass_end += (count - 1) * size;
    cursor->repeats -= count - 1;
    cursor->loop = cursor->last;
    cursor->left = cursor->rows = 0;
}

/* `structs` is whichever of the two starts an array of them. */
static size_t step_by_field(ompi_kernel *kernel, struct ompi_cursor *to, struct ompi_cursor *from,
                            size_t bytes, const struct ompi_cursor *structs)
{
    bool alike = structs == to && starts_structs(from) && from->first == to->first && from->last == to->last;
    size_t size = structs->pass_size;
    struct array written = array_of(to, structs != to, size);
    struct array read = array_of(from, structs != from && !alike, size);
    size_t count = OPAL_MIN(OPAL_MIN(written.count, read.count), bytes / size);
    if (count < FEWEST_STRUCTS)
        return 0;
    size_t batch = 8 + CACHED_BYTES / (labs(structs->repeat_stride) + size);
    for (size_t done = 0; done < count; done += batch)
        for (const struct ompi_loop *field = structs->first; field <= structs->last; field++)
            for (size_t row = 0; row < field->count; row++)
                kernel(field_in(&written, done, field, row), field_in(&read, done, field, row), field->size,
                       OPAL_MIN(batch, count - done), written.stride, read.stride);
    skip_structs(to, written.packed, size, count);
    skip_structs(from, read.packed, size, count);
    return count * size;
}

/* One side is a single run: the walk of the other decides every step. */
OPAL_INLINE void transfer_packed(ompi_kernel *kernel, struct ompi_cursor *typed, char *packed, size_t bytes,
                                 bool packing)
{
    while (bytes) {
        refill(typed);
        struct ompi_cursor run;
        ompi_cursor_init_bytes(&run, packed, bytes);
        struct ompi_cursor *to = packing ? &run : typed, *from = packing ? typed : &run;
        size_t moved = typed->index            ? step_by_index(kernel, to, from, bytes)
                       : starts_structs(typed) ? step_by_field(kernel, to, from, bytes, typed)
                                               : 0;
        if (!moved) {
            size_t length = OPAL_MIN(typed->left, bytes), rows = 1;
            ptrdiff_t stride = 0;
            if (typed->rows && offers_rows(typed, length))
                rows = runs_ahead(typed, length, bytes, &stride);
            run_rows(kernel, (char *)typed->at, stride, packed, length, rows, packing);
            skip_runs(typed, length, rows);
            moved = rows * length;
        }
        packed += moved;
        bytes -= moved;
        if (!typed->layout || typed->left || typed->rows)
            continue;
        /* Whole siblings are taken straight from the layout. */
        const struct ompi_loop *loop = typed->loop;
        while (loop != typed->last && loop[1].length == 0 && loop[1].count * loop[1].size <= bytes) {
            loop++;
            run_rows(kernel, (char *)(typed->origin + loop->offset), loop->stride, packed, loop->size,
                     loop->count, packing);
            packed += loop->count * loop->size;
            bytes -= loop->count * loop->size;
        }
        typed->loop = loop;
    }
}

static void scatter(ompi_kernel *kernel, struct ompi_cursor *to, const void *from, size_t bytes)
{
    transfer_packed(kernel, to, (char *)from, bytes, false);
}

static void gather(ompi_kernel *kernel, void *to, struct ompi_cursor *from, size_t bytes)
{
    transfer_packed(kernel, from, to, bytes, true);
}

static void pack_by_stage(char *to, struct ompi_cursor *from, size_t bytes)
{
    _Alignas(64) char staged[PACKED_PART];
    for (size_t part; bytes; to += part, bytes -= part) {
        part = OPAL_MIN(bytes, sizeof staged);
        gather(ompi_copy_rows, staged, from, part);
        opal_copy(to, staged, part);
    }
}

static uint64_t time_after_stores(void)
{
    opal_full_fence();
    return opal_now_ns();
}

/* Short stores fetch each line before they overwrite it, and a bulk copy need not. So where another core
 * holds the lines, it pays to pack into a buffer of ours and copy that. Now and then we time one part each
 * way, and remember the answer for that stretch of addresses. */
static OPAL_NOINLINE void pack_long(char *to, struct ompi_cursor *from, size_t bytes)
{
    enum { STRETCH_BITS = 22, FINDINGS = 7 };
    static OPAL_THREAD_LOCAL struct finding {
        uint8_t packs;
        bool stages;
    } findings[FINDINGS];
    struct finding *finding = &findings[((uintptr_t)to >> STRETCH_BITS) % FINDINGS];
    if (finding->packs++ % PACKS_PER_TRIAL == 0) {
        uint64_t began = time_after_stores();
        gather(ompi_copy_rows, to, from, PACKED_PART);
        uint64_t between = time_after_stores();
        pack_by_stage(to + PACKED_PART, from, PACKED_PART);
        /* The first part also pays for starting the prefetchers. */
        finding->stages = 5 * (time_after_stores() - between) < 4 * (between - began);
        to += OMPI_LONG_PACK;
        bytes -= OMPI_LONG_PACK;
    }
    if (finding->stages)
        pack_by_stage(to, from, bytes);
    else
        gather(ompi_copy_rows, to, from, bytes);
}

OPAL_INLINE void gather_or_pack(ompi_kernel *kernel, void *to, struct ompi_cursor *from, size_t bytes)
{
    if (OPAL_UNLIKELY(bytes >= OMPI_LONG_PACK) && kernel == ompi_copy_rows &&
        (refill(from), from->length <= LONGEST_PACKED_ROW))
        pack_long(to, from, bytes);
    else
        gather(kernel, to, from, bytes);
}

static OPAL_NOINLINE size_t step_staged(ompi_kernel *kernel, size_t unit, struct ompi_cursor *to,
                                        struct ompi_cursor *from, size_t bytes)
{
    _Alignas(64) char staged[STAGED_BYTES];
    if (bytes > sizeof staged)
        bytes = sizeof staged - sizeof staged % unit;
    gather(ompi_copy_rows, staged, from, bytes);
    scatter(kernel, to, staged, bytes);
    return bytes;
}

/* Whether stepping through the two together would take them a few bytes at a time. */
OPAL_INLINE bool are_ragged(const struct ompi_cursor *to, const struct ompi_cursor *from, size_t bytes)
{
    size_t shorter = OPAL_MIN(to->length, from->length), longer = OPAL_MAX(to->length, from->length);
    if (!to->layout || !from->layout || bytes < SHORT_ROW || shorter >= SHORT_ROW)
        return false;
    if (longer != shorter)
        return longer < FEWEST_ZIPPED_ROWS * shorter || longer < SHORT_ROW;
    return to->left != from->left || OPAL_MIN(to->rows, from->rows) + 1 < FEWEST_ZIPPED_ROWS;
}

/* Steps cut the data only at multiples of `unit`, or where a row ends. */
static void transfer_typed(ompi_kernel *kernel, size_t unit, struct ompi_cursor *to, struct ompi_cursor *from,
                           size_t bytes)
{
    for (size_t moved; bytes; bytes -= moved) {
        refill(to);
        refill(from);
        const struct ompi_cursor *structs = starts_structs(to) ? to : starts_structs(from) ? from : NULL;
        if (structs && (moved = step_by_field(kernel, to, from, bytes, structs)))
            continue;
        if (are_ragged(to, from, bytes)) {
            moved = step_staged(kernel, unit, to, from, bytes);
        } else if (!(to->index || from->index) || !(moved = step_by_index(kernel, to, from, bytes))) {
            struct ompi_stretch rows;
            moved = zip(to, from, bytes, &rows);
            run_kernel(kernel, rows.a, rows.b, rows.length, rows.rows, rows.a_stride, rows.b_stride);
        }
    }
}

static void transfer(ompi_kernel *kernel, size_t unit, struct ompi_cursor *to, struct ompi_cursor *from,
                     size_t bytes)
{
    if (from->left >= bytes) {
        scatter(kernel, to, (void *)from->at, bytes);
        from->at += bytes;
        from->left -= bytes;
    } else if (to->left >= bytes) {
        gather_or_pack(kernel, (void *)to->at, from, bytes);
        to->at += bytes;
        to->left -= bytes;
    } else {
        transfer_typed(kernel, unit, to, from, bytes);
    }
}

void ompi_cursor_pack(struct ompi_cursor *cursor, void *to, size_t bytes)
{
    gather_or_pack(ompi_copy_rows, to, cursor, bytes);
}

void ompi_cursor_unpack(struct ompi_cursor *cursor, const void *from, size_t bytes)
{
    scatter(ompi_copy_rows, cursor, from, bytes);
}

void ompi_cursor_unpack_rows(struct ompi_cursor *cursor, const char *from, size_t length, size_t rows,
                             ptrdiff_t stride)
{
    if (cursor->left >= length * rows) {
        ompi_copy_rows((void *)cursor->at, from, length, rows, length, stride);
        cursor->at += length * rows;
        cursor->left -= length * rows;
        return;
    }
    _Alignas(64) char staged[STAGED_BYTES];
    for (size_t batch; rows; rows -= batch, from += (ptrdiff_t)batch * stride) {
        batch = length < SHORT_ROW ? OPAL_MIN(rows, sizeof staged / length) : 1;
        if (batch > 1)
            ompi_copy_rows(staged, from, length, batch, length, stride);
        ompi_cursor_unpack(cursor, batch > 1 ? staged : from, batch * length);
    }
}

void ompi_cursor_copy(struct ompi_cursor *to, struct ompi_cursor *from, size_t bytes)
{
    transfer(ompi_copy_rows, 1, to, from, bytes);
}

/* An MPI_SHORT_INT has a hole, so its elements are whole only once packed. */
static OPAL_NOINLINE void combine_packed(ompi_kernel *kernel, struct ompi_cursor *inout,
                                         struct ompi_cursor *in, size_t bytes)
{
    char results[128 * (sizeof(short) + sizeof(int))], operands[sizeof results];
    for (size_t step; bytes; bytes -= step) {
        step = OPAL_MIN(bytes, sizeof results);
        struct ompi_cursor reader = *inout;
        ompi_cursor_pack(&reader, results, step);
        ompi_cursor_pack(in, operands, step);
        kernel(results, operands, step, 1, 0, 0);
        ompi_cursor_unpack(inout, results, step);
    }
}

void ompi_cursor_combine(ompi_kernel *kernel, enum ompi_kind kind, struct ompi_cursor *inout,
                         struct ompi_cursor *in, size_t bytes)
{
    if (kernel == ompi_copy_rows)
        transfer(kernel, 1, inout, in, bytes);
    else if (OPAL_UNLIKELY(kind == OMPI_KIND_SHORT_INT))
        combine_packed(kernel, inout, in, bytes);
    else
        transfer(kernel, ompi_kind_size[kind], inout, in, bytes);
}
