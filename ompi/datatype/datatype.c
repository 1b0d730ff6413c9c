#include "ompi/datatype/construct.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/handles.h"

#include <stdlib.h>

static struct opal_handles handles;

void ompi_datatype_register(MPI_Datatype type, int f_handle)
{
    type->f_handle = f_handle;
    opal_handles_set(&handles, f_handle, type);
}

void ompi_datatype_clear_handles(void)
{
    opal_handles_clear(&handles);
}

MPI_Fint ompi_datatype_c2f(MPI_Datatype type)
{
    return opal_handles_name(&handles, type, &type->f_handle);
}

MPI_Datatype ompi_datatype_f2c(MPI_Fint handle)
{
    return opal_handles_get(&handles, handle);
}

void ompi_datatype_destroy(MPI_Datatype type)
{
    if (type->f_handle >= 0)
        opal_handles_set(&handles, type->f_handle, NULL);
    for (size_t i = 0; type->contents && i < type->contents->type_count; i++)
        ompi_datatype_release(type->contents->types[i]);
    for (size_t i = 0; i < type->block_count; i++)
        ompi_datatype_release(type->blocks[i].type);
    free(type->contents);
    ompi_datatype_free_layout(type);
    free(type);
}

int ompi_datatype_reject(MPI_Datatype type)
{
    if (!type || type == MPI_DATATYPE_NULL)
        return ompi_fail(MPI_ERR_TYPE, "the datatype is %s", type ? "MPI_DATATYPE_NULL" : "a null handle");
    return ompi_fail(MPI_ERR_TYPE, "the datatype has not been committed with MPI_Type_commit");
}

int ompi_buffer_reject(struct ompi_buffer buffer)
{
    if (buffer.base == MPI_IN_PLACE)
        return ompi_fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
    if (!buffer.base)
        return ompi_fail(MPI_ERR_BUFFER, "a buffer of %zu elements is a null pointer", buffer.count);
    return ompi_fail(MPI_ERR_COUNT, "%zu elements of %zu bytes do not fit in memory", buffer.count,
                     buffer.type->size);
}

/* Converts between the two measures of a prefix of an array of `type`; -1 if there is no such prefix. */
static MPI_Count convert(MPI_Datatype type, size_t amount, bool to_elements)
{
    size_t converted = 0;
    while (amount) {
        size_t unit = to_elements ? type->size : type->elements;
        MPI_Count whole;
        if (unit == 0 ||
            __builtin_mul_overflow(amount / unit, to_elements ? type->elements : type->size, &whole))
            return -1;
        converted += whole;
        amount %= unit;
        if (amount && type->block_count == 0)
            return -1;
        for (const struct ompi_type_block *block = type->blocks; amount; block++) {
            size_t copies = block->count * block->length;
            size_t bytes = copies * block->type->size, elements = copies * block->type->elements;
            if (amount < (to_elements ? bytes : elements)) {
                type = block->type;
                break;
            }
            amount -= to_elements ? bytes : elements;
            converted += to_elements ? elements : bytes;
        }
    }
    return converted <= INT64_MAX ? (MPI_Count)converted : -1;
}

MPI_Count ompi_datatype_elements_in(MPI_Datatype type, size_t bytes)
{
    MPI_Count elements = convert(type, bytes, true);
    return elements < 0 ? MPI_UNDEFINED : elements;
}

MPI_Count ompi_datatype_bytes_in(MPI_Datatype type, size_t elements)
{
    return type->size ? convert(type, elements, false) : 0;
}

void ompi_buffer_show_runs_to_asan(struct ompi_buffer buffer, size_t bytes, bool store)
{
    if (!buffer.type)
        return;
    struct ompi_cursor cursor, packed;
    ompi_buffer_cursor(buffer, &cursor);
    bytes = OPAL_MIN(bytes, ompi_buffer_bytes(buffer));
    ompi_cursor_init_bytes(&packed, NULL, bytes);
    while (bytes) {
        struct ompi_stretch runs;
        bytes -= ompi_cursor_zip(&cursor, &packed, bytes, &runs);
        for (size_t row = 0; row < runs.rows; row++)
            opal_asan_access(runs.a + (ptrdiff_t)row * runs.a_stride, runs.length, store);
    }
}
