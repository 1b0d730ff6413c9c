/* Fortran array sections with gaps. A call sees one as the contiguous array of its elements. */
#include "ompi/datatype/construct.h"
#include "ompi/mca/osc/framework.h"
#include "ompi/mpi/c/call.h"
#include "ompi/mpi/c/for_fortran.h"
#include "ompi/p2p/transfer.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_in(const struct ompi_section *section, int dimensions)
{
    size_t bytes = section->run_bytes;
    for (int d = 0; d < dimensions; d++)
        bytes *= section->counts[d];
    return bytes;
}

/* Where a byte of the contiguous array lies, counted from the section's base. */
static MPI_Aint place_of(const struct ompi_section *section, size_t byte)
{
    MPI_Aint place = (MPI_Aint)(byte % section->run_bytes);
    size_t run = byte / section->run_bytes;
    for (int d = 0; d < section->dimensions; run /= section->counts[d++])
        place += (MPI_Aint)(run % section->counts[d]) * section->strides[d];
    return place;
}

struct block_list {
    struct ompi_type_block *blocks;
    size_t count, capacity;
};

static void append(struct block_list *list, struct ompi_type_block block)
{
    if (list->count == list->capacity)
        list->blocks = opal_realloc(list->blocks, (list->capacity = 2 * list->capacity + 16) * sizeof block);
    list->blocks[list->count++] = block;
}

static int make_type(const struct block_list *list, MPI_Datatype *type)
{
    int rc = ompi_datatype_open(list->count, type);
    if (rc != MPI_SUCCESS)
        return rc;
    memcpy((*type)->blocks, list->blocks, list->count * sizeof *list->blocks);
    return ompi_datatype_seal(*type);
}

/* For elements that fit the runs: some whole slices of each dimension, and then part of a run. */
static int map_regularly(const struct ompi_section *section, size_t count, MPI_Datatype element,
                         MPI_Datatype *type)
{
    MPI_Datatype slices[OMPI_SECTION_DIMENSIONS];
    struct ompi_type_block slice = {0, 0, 1, section->run_bytes / element->extent, element};
    int made = 0, rc = MPI_SUCCESS;
    for (; made < section->dimensions && !(rc = ompi_datatype_of_block(slice, &slices[made])); made++)
        slice = (struct ompi_type_block){0, section->strides[made], section->counts[made], 1, slices[made]};
    struct block_list list = {0};
    size_t bytes = count * element->extent, done = 0;
    for (int d = made - 1; d >= 0; d--) {
        size_t whole = (bytes - done) / bytes_in(section, d);
        if (whole)
            append(&list, (struct ompi_type_block){place_of(section, done), section->strides[d], whole, 1,
                                                   slices[d]});
        done += whole * bytes_in(section, d);
    }
    if (done < bytes)
        append(&list, (struct ompi_type_block){place_of(section, done), 0, 1,
                                               (bytes - done) / element->extent, element});
    rc = rc ?: make_type(&list, type);
    while (made--)
        ompi_datatype_release(slices[made]);
    free(list.blocks);
    return rc;
}

/* A number that a gap cuts in two goes as bytes. */
static void list_scalars(struct block_list *list, const struct ompi_section *section, size_t byte,
                         size_t count, MPI_Datatype scalar)
{
    for (size_t fitting; count; count -= fitting, byte += fitting * scalar->size) {
        fitting = OPAL_MIN(count, (section->run_bytes - byte % section->run_bytes) / scalar->size);
        if (fitting)
            append(list, (struct ompi_type_block){place_of(section, byte), 0, 1, fitting, scalar});
        else
            list_scalars(list, section, byte, (fitting = 1) * scalar->size, MPI_BYTE);
    }
}

static void list_elements(struct block_list *list, const struct ompi_section *section, MPI_Aint byte,
                          size_t count, MPI_Datatype type)
{
    if (type->size && type->block_count == 0) {
        list_scalars(list, section, byte, count, type);
        return;
    }
    for (size_t i = 0; type->size && i < count; i++, byte += type->extent)
        for (const struct ompi_type_block *block = type->blocks; block < type->blocks + type->block_count;
             block++)
            for (size_t run = 0; run < block->count; run++)
                list_elements(list, section, byte + block->offset + (MPI_Aint)run * block->stride,
                              block->length, block->type);
}

static int map(const struct ompi_section *section, size_t count, MPI_Datatype element, MPI_Datatype *type)
{
    __int128 reach = (__int128)(count - 1) * element->extent;
    MPI_Aint true_ub = element->true_lb + element->true_extent;
    size_t room = bytes_in(section, section->dimensions);
    if (element->true_lb + OPAL_MIN(reach, 0) < 0 || true_ub + OPAL_MAX(reach, 0) > (__int128)room)
        return ompi_fail(MPI_ERR_COUNT,
                         "%zu elements of the datatype do not fit an array section of %zu bytes", count,
                         room);
    if (element->dense_size && element->basic && element->basic->dense_size) {
        count *= element->size / element->basic->size;
        element = element->basic;
        true_ub = element->extent;
    }
    if (true_ub <= element->extent && section->run_bytes % element->extent == 0)
        return map_regularly(section, count, element, type);
    struct block_list list = {0};
    list_elements(&list, section, 0, count, element);
    int rc = make_type(&list, type);
    free(list.blocks);
    return rc;
}

int ompi_fortran_section_type(const struct ompi_section *section, MPI_Count count, MPI_Datatype element,
                              MPI_Datatype *type)
{
    *type = NULL;
    /* With these the call touches no memory, or has its own complaint. */
    if (count <= 0 || !element || !element->committed || element->size == 0)
        return MPI_SUCCESS;
    MPI_Datatype made = NULL;
    int rc = map(section, count, element, &made);
    if (rc == MPI_SUCCESS && (rc = ompi_datatype_commit(made)))
        ompi_datatype_release(made);
    *type = rc == MPI_SUCCESS ? made : NULL;
    return rc;
}

void ompi_fortran_release_type(MPI_Datatype type)
{
    ompi_datatype_release(type);
}

int ompi_fortran_check_no_gaps(const struct ompi_section *section, MPI_Count count, MPI_Datatype element)
{
    if (!element || (__int128)count * element->true_extent <= (__int128)section->run_bytes)
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_BUFFER, "this call needs contiguous memory, but the array section has gaps");
}

struct ompi_section_copy {
    struct ompi_section section;
    size_t bytes;
    bool receives;
    /* It takes the place of a request's class, whose functions it wraps. */
    struct ompi_request_class class;
    const struct ompi_request_class *wrapped;
    bool pending;
    _Alignas(32) char data[]; /* a copy that receives is followed by its contents at the start */
};

static void copy_in(struct ompi_section_copy *copy)
{
    const struct ompi_section *section = &copy->section;
    size_t row = bytes_in(section, 1);
    for (size_t byte = 0; byte < copy->bytes; byte += row)
        ompi_copy_rows(copy->data + byte, section->base + place_of(section, byte), section->run_bytes,
                       section->counts[0], (ptrdiff_t)section->run_bytes, section->strides[0]);
    if ((copy->pending = copy->receives))
        memcpy(copy->data + copy->bytes, copy->data, copy->bytes);
}

/* Only what the call changed goes back, since the program and other calls may use the rest meanwhile. */
static void copy_back(struct ompi_section_copy *copy)
{
    const struct ompi_section *section = &copy->section;
    const char *now = copy->data, *before = now + copy->bytes;
    for (size_t byte = 0; copy->pending && byte < copy->bytes;) {
        char *run = section->base + place_of(section, byte);
        for (size_t runs = section->counts[0]; runs--; run += section->strides[0])
            for (size_t i = 0; i < section->run_bytes; i++, byte++)
                if (now[byte] != before[byte])
                    run[i] = now[byte];
    }
    copy->pending = false;
}

int ompi_fortran_copy_section(const struct ompi_section *section, bool receives,
                              struct ompi_section_copy **result, void **base)
{
    size_t bytes = bytes_in(section, section->dimensions);
    struct ompi_section_copy *copy = *result =
        aligned_alloc(32, opal_align_up(sizeof *copy + (1 + receives) * bytes, 32));
    if (!copy)
        return ompi_fail(MPI_ERR_NO_MEM, "no memory to copy an array section of %zu bytes", bytes);
    *copy = (struct ompi_section_copy){*section, bytes, .receives = receives};
    copy_in(copy);
    *base = copy->data;
    return MPI_SUCCESS;
}

int ompi_fortran_copy_if_short(size_t room, MPI_Count count, MPI_Datatype element,
                               struct ompi_section_copy **copy, void **base)
{
    if (count <= 0 || !element || element == MPI_DATATYPE_NULL || element->true_lb < 0 || element->extent < 0)
        return MPI_SUCCESS;
    __int128 end = (__int128)(count - 1) * element->extent + element->true_lb + element->true_extent;
    if (end == 0 || end > (__int128)OPAL_MIN(room, OMPI_EAGER_BYTES))
        return MPI_SUCCESS;
    struct ompi_section one_run = {*base, (size_t)end, .dimensions = 1, .counts = {1}};
    return ompi_fortran_copy_section(&one_run, false, copy, base);
}

/* Until `rewrap`, the request has the class beneath, which may be that of another copy. */
static struct ompi_section_copy *unwrap(MPI_Request request)
{
    struct ompi_section_copy *copy =
        (void *)((char *)request->class - offsetof(struct ompi_section_copy, class));
    request->class = copy->wrapped;
    return copy;
}

static int rewrap(MPI_Request request, const struct ompi_section_copy *copy, int rc)
{
    request->class = &copy->class;
    return rc;
}

static int start(MPI_Request request)
{
    struct ompi_section_copy *copy = unwrap(request);
    copy_in(copy);
    return rewrap(request, copy, request->class->start(request));
}

static int query(MPI_Request request)
{
    struct ompi_section_copy *copy = unwrap(request);
    copy_back(copy);
    return rewrap(request, copy, request->class->query(request));
}

static void destroy(MPI_Request request)
{
    struct ompi_section_copy *copy = unwrap(request);
    request->class->destroy(request);
    free(copy);
}

void ompi_fortran_finish_copy(struct ompi_section_copy *copy, MPI_Request request)
{
    if (!request) {
        copy_back(copy);
        free(copy);
        return;
    }
    opal_enter(request->locks);
    copy->class = *(copy->wrapped = request->class);
    copy->class.start = copy->class.start ? start : NULL;
    copy->class.query = query;
    copy->class.destroy = destroy;
    request->class = &copy->class;
    opal_leave();
}

void ompi_fortran_copy_short_puts(void)
{
    opal_enter(OPAL_ALL_LOCKS);
    ompi_osc_copies_short_puts = true;
    opal_leave();
}

int ompi_fortran_refuse_buffer(const char *reason)
{
    return ompi_fail(MPI_ERR_BUFFER, "%s", reason);
}

int ompi_fortran_raise(const char *name, MPI_Comm comm, MPI_Win win, MPI_File file, int code)
{
    ompi_call_check_time(name);
    opal_enter(OPAL_OBJECTS_LOCK);
    ompi_call_begin(name, NULL);
    return win    ? ompi_call_fail_on_win(name, win, code)
           : file ? ompi_call_fail_on_file(name, file, code)
                  : ompi_call_fail_on_comm(name, comm, code);
}
