/* The `_f08ts` shims, whose buffers arrive as descriptors and so may be array sections with gaps. */
#include "ompi/mpi/fortran/shim.h"

#include FORTRAN_BINDING_HEADER

_Static_assert(CFI_MAX_RANK <= OMPI_SECTION_DIMENSIONS, "a section has room for every dimension");

/* A buffer argument as the C call gets it. */
struct buffer {
    void *base;
    MPI_Count count;
    MPI_Datatype type, made;
    struct ompi_section_copy *copy;
};

/* An array of assumed size has the extent -1 last, and no gaps. */
OPAL_INLINE bool has_gaps(const CFI_cdesc_t *array)
{
    bool gaps = false;
    CFI_index_t bytes = (CFI_index_t)array->elem_len;
    for (int d = 0; d < array->rank; bytes *= array->dim[d++].extent) {
        if (array->dim[d].extent <= 0)
            return false;
        gaps |= array->dim[d].extent > 1 && array->dim[d].sm != bytes;
    }
    return OPAL_UNLIKELY(gaps) && bytes;
}

static struct ompi_section section_of(const CFI_cdesc_t *array)
{
    struct ompi_section section = {array->base_addr, .run_bytes = array->elem_len};
    for (const CFI_dim_t *dim = array->dim; dim < array->dim + array->rank; dim++) {
        if (section.dimensions == 0 && dim->sm == (CFI_index_t)section.run_bytes) {
            section.run_bytes *= dim->extent;
        } else if (dim->extent > 1) {
            section.counts[section.dimensions] = dim->extent;
            section.strides[section.dimensions++] = dim->sm;
        }
    }
    return section;
}

static OPAL_NOINLINE int by_datatype(struct buffer *buffer, const CFI_cdesc_t *array)
{
    struct ompi_section section = section_of(array);
    int rc = ompi_fortran_section_type(&section, buffer->count, buffer->type, &buffer->made);
    if (buffer->made) {
        buffer->count = 1;
        buffer->type = buffer->made;
    }
    return rc;
}

static OPAL_NOINLINE int by_copy(struct buffer *buffer, const CFI_cdesc_t *array, bool receives)
{
    struct ompi_section section = section_of(array);
    return ompi_fortran_copy_section(&section, receives, &buffer->copy, &buffer->base);
}

static OPAL_NOINLINE int without_gaps(const CFI_cdesc_t *array, MPI_Count count, MPI_Datatype element)
{
    struct ompi_section section = section_of(array);
    return ompi_fortran_check_no_gaps(&section, count, element);
}

OPAL_INLINE void finish(const struct buffer *buffer, MPI_Request request)
{
    if (buffer->made)
        ompi_fortran_release_type(buffer->made);
    if (buffer->copy)
        ompi_fortran_finish_copy(buffer->copy, request);
}

#include "ompi/mpi/fortran/descriptors.gen.h"
