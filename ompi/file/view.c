#include "ompi/file/view.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/param/param.h"

#include <string.h>

/* What a view needs to know of some loops of a layout. */
struct outline {
    int64_t first, last, end; /* offsets: of the first run, of the last, and past it */
    size_t runs;
    bool rises;
    bool ordered; /* no run starts before the one before it, though they may overlap */
    uint64_t edge_bits;
};

static void extend(struct outline *whole, struct outline next)
{
    if (whole->runs == 0) {
        *whole = next;
        return;
    }
    whole->rises &= next.rises && next.first >= whole->end;
    whole->ordered &= next.ordered && next.first >= whole->last;
    whole->runs += next.runs - (next.first == whole->end);
    whole->edge_bits |= next.edge_bits;
    whole->last = next.last;
    whole->end = next.end;
}

static struct outline outline_of_run(int64_t offset, uint64_t bytes)
{
    return (struct outline){offset, offset, offset + (int64_t)bytes, 1, true, true, offset | bytes};
}

static struct outline outline_of(const struct ompi_layout *layout, const struct ompi_loop *loop)
{
    struct outline body = {0};
    if (loop->length == OMPI_INDEXED) {
        for (size_t i = 0; i < loop->count; i++)
            extend(&body,
                   outline_of_run(loop->offset + ompi_layout_offsets(layout)[loop->first + i], loop->size));
        return body;
    }
    if (loop->length == 0)
        body = outline_of_run(0, loop->size);
    for (size_t i = 0; i < loop->length; i++)
        extend(&body, outline_of(layout, layout->loops + loop->first + i));
    if (loop->count > 1) {
        body.rises &= body.first + loop->stride >= body.end;
        body.ordered &= body.first + loop->stride >= body.last;
        body.edge_bits |= loop->stride;
    }
    int64_t last_turn = loop->offset + (int64_t)(loop->count - 1) * loop->stride;
    return (struct outline){loop->offset + body.first,
                            last_turn + body.last,
                            last_turn + body.end,
                            body.runs * loop->count,
                            body.rises,
                            body.ordered,
                            body.edge_bits | loop->offset};
}

static int check_order(MPI_Datatype type, const char *role, bool writable)
{
    if (type->size == 0 || opal_param.io_lenient)
        return MPI_SUCCESS;
    struct outline outline = outline_of(type->layout, ompi_layout_root(type->layout));
    const char *fault = type->true_lb < 0            ? "a negative displacement"
                        : !outline.ordered           ? "displacements that decrease"
                        : writable && !outline.rises ? "overlapping blocks, and the file is open for writing"
                                                     : NULL;
    return fault
               ? ompi_fail(MPI_ERR_IO, "the %s has %s; MPI forbids that, but --mca io_lenient 1 lets it pass",
                           role, fault)
               : MPI_SUCCESS;
}

static int check_types(const struct ompi_view *view, bool writable)
{
    MPI_Datatype tile = view->tile;
    if (tile->size == 0)
        return MPI_SUCCESS;
    int rc = check_order(view->etype, "etype", writable) ?: check_order(tile, "filetype", writable);
    if (rc != MPI_SUCCESS)
        return rc;
    if (view->etype_bytes == 0 || tile->size % view->etype_bytes)
        return ompi_fail(MPI_ERR_ARG, "the filetype's %zu bytes are not a whole number of etypes of %zu",
                         tile->size, view->etype_bytes);
    if (tile->true_lb < -view->displacement)
        return ompi_fail(MPI_ERR_TYPE, "the filetype has data at %td, before the start of the file",
                         tile->true_lb);
    if (tile->extent < 0)
        return ompi_fail(MPI_ERR_TYPE, "the filetype has the negative extent %td", tile->extent);
    return ompi_view_check_range(view, 0, 0);
}

int ompi_view_make(struct ompi_view *view, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                   const char *datarep, bool writable)
{
    *view = (struct ompi_view){displacement, etype, filetype, .rises = true};
    if (displacement < 0)
        return ompi_fail(MPI_ERR_ARG, "the displacement is %lld, but must be 0 or more", displacement);
    int rc = ompi_datatype_check(etype) ?: ompi_datatype_check(filetype) ?: ompi_datarep_find(datarep, &view->datarep);
    rc = rc ?: ompi_datarep_bytes(view->datarep, ompi_buffer_of(NULL, 1, etype), &view->etype_bytes);
    if ((rc = rc ?: ompi_datarep_translate(view->datarep, filetype, &view->tile)))
        return rc;
    ompi_datatype_retain(etype);
    ompi_datatype_retain(filetype);
    if ((rc = ompi_datatype_commit(view->tile) ?: check_types(view, writable))) {
        ompi_view_release(view);
        return rc;
    }
    if (view->tile->size) {
        struct outline outline = outline_of(view->tile->layout, ompi_layout_root(view->tile->layout));
        view->runs = outline.runs;
        view->rises = outline.rises;
        view->edge_bits =
            displacement | (ompi_view_is_contiguous(view) ? (uint64_t)view->tile->true_lb
                                                          : outline.edge_bits | view->tile->extent);
    }
    return MPI_SUCCESS;
}

void ompi_view_release(struct ompi_view *view)
{
    ompi_datatype_release(view->etype);
    ompi_datatype_release(view->filetype);
    ompi_datatype_release(view->tile);
}

bool ompi_view_is_contiguous(const struct ompi_view *view)
{
    return view->runs == 1 && (size_t)view->tile->extent == view->tile->size;
}

static bool has_offsets(const struct ompi_view *view, MPI_Offset position, size_t bytes)
{
    MPI_Datatype tile = view->tile;
    __int128 last = (__int128)position + bytes - (bytes > 0);
    __int128 last_tile = tile->size ? last / tile->size : 0;
    return last < INT64_MAX &&
           view->displacement + last_tile * tile->extent + tile->true_lb + tile->true_extent < INT64_MAX;
}

int ompi_view_check_range(const struct ompi_view *view, MPI_Offset position, size_t bytes)
{
    if (has_offsets(view, position, bytes))
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_ARG, "%zu bytes from byte %lld of the view lie beyond the largest file offset",
                     bytes, position);
}

MPI_Offset ompi_view_offset(const struct ompi_view *view, MPI_Offset position)
{
    if (view->tile->size == 0)
        return view->displacement;
    struct ompi_view_walk walk;
    ompi_walk_begin(&walk, view, position, 1);
    return ompi_walk_peek(&walk);
}

MPI_Offset ompi_view_position(const struct ompi_view *view, MPI_Offset offset)
{
    if (view->tile->size == 0)
        return 0;
    MPI_Offset unit = (MPI_Offset)view->etype_bytes, low = 0, high = INT64_MAX / unit;
    while (low < high) {
        MPI_Offset middle = low + (high - low) / 2;
        if (has_offsets(view, middle * unit, 1) && ompi_view_offset(view, middle * unit) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low * unit;
}

bool ompi_view_rises(const struct ompi_view *view, MPI_Offset position, size_t bytes)
{
    MPI_Datatype tile = view->tile;
    return bytes == 0 || (view->rises &&
                          (tile->extent >= tile->true_extent || position % tile->size + bytes <= tile->size));
}

void ompi_walk_begin(struct ompi_view_walk *walk, const struct ompi_view *view, MPI_Offset position,
                     size_t bytes)
{
    walk->left = bytes;
    walk->ahead.count = walk->used = 0;
    if (bytes == 0)
        return;
    ompi_cursor_init(&walk->cursor, view->tile->layout, (void *)(uintptr_t)view->displacement,
                     (position + bytes - 1) / view->tile->size + 1);
    ompi_cursor_seek(&walk->cursor, position);
}

MPI_Offset ompi_walk_peek(struct ompi_view_walk *walk)
{
    if (walk->left == 0)
        return INT64_MAX;
    if (walk->ahead.count == 0) {
        struct ompi_cursor packed;
        struct ompi_stretch stretch;
        ompi_cursor_init_bytes(&packed, NULL, walk->left);
        size_t bytes = ompi_cursor_zip(&walk->cursor, &packed, walk->left, &stretch);
        bool one_run = stretch.rows == 1 || stretch.a_stride == (ptrdiff_t)stretch.length;
        walk->ahead = (struct ompi_file_rows){(MPI_Offset)(uintptr_t)stretch.a, stretch.a_stride,
                                              one_run ? bytes : stretch.length, one_run ? 1 : stretch.rows};
    }
    return walk->ahead.offset + (MPI_Offset)walk->used;
}

struct ompi_file_rows ompi_walk_take(struct ompi_view_walk *walk, MPI_Offset limit, size_t most)
{
    struct ompi_file_rows *ahead = &walk->ahead, rows = {ompi_walk_peek(walk), 0, 0, 1};
    size_t room = limit - rows.offset;
    rows.length = OPAL_MIN(ahead->length - walk->used, OPAL_MIN(room, most));
    if (rows.length == ahead->length && ahead->count > 1) {
        rows.stride = ahead->stride;
        rows.count = OPAL_MIN(ahead->count, most / rows.length);
        if (rows.stride > 0)
            rows.count = OPAL_MIN(rows.count, (room - rows.length) / rows.stride + 1);
    }
    walk->left -= rows.count * rows.length;
    if ((walk->used += rows.length) == ahead->length) {
        walk->used = 0;
        if ((ahead->count -= rows.count))
            ahead->offset += (MPI_Offset)rows.count * ahead->stride;
    }
    return rows;
}

size_t ompi_rows_pack(char *to, struct ompi_file_rows rows, const char *piece, MPI_Offset piece_offset,
                      MPI_Offset piece_end)
{
    if (rows.offset >= piece_end)
        return 0;
    const char *from = piece + (rows.offset - piece_offset);
    size_t room = piece_end - rows.offset, whole = rows.count, rest = 0;
    if (ompi_rows_end(rows) > piece_end) {
        whole = room < rows.length ? 0 : (room - rows.length) / rows.stride + 1;
        rest = room - OPAL_MIN(room, whole * rows.stride);
    }
    if (whole)
        ompi_copy_rows(to, from, rows.length, whole, (ptrdiff_t)rows.length, rows.stride);
    if (rest)
        memcpy(to + whole * rows.length, from + whole * rows.stride, rest);
    return whole * rows.length + rest;
}
