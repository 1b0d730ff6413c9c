/* The shims that mpi_f08 calls where a buffer outlasts the call. It arrives as gfortran's own descriptor, so
 * a strided section stays in place, and a temporary that the compiler made for the call can be refused. */
#include "ompi/mpi/fortran/buffers.h"

#include <link.h>

/* The layout since gfortran 8. */
struct descriptor {
    void *base;
    size_t offset, element_bytes;
    int version;
    int8_t rank, type;
    int16_t attribute;
    ptrdiff_t span;
    struct dimension {
        ptrdiff_t stride, lower, upper; /* the stride is in elements */
    } dimensions[];
};

/* The last two are what CLASS(*) and TYPE(*) arrive as. */
enum { TYPE_DERIVED = 5, TYPE_VOID = 10, TYPE_ASSUMED = 11 };

static inline ptrdiff_t extent_of(const struct dimension *dimension)
{
    return dimension->upper - dimension->lower + 1;
}

/* An array of assumed size counts as empty, since its last upper bound is -1. It has no gaps. */
static inline size_t elements_in(const struct descriptor *array)
{
    size_t elements = array->base != NULL;
    for (int d = 0; elements && d < array->rank; d++)
        elements *= OPAL_MAX(extent_of(&array->dimensions[d]), 0);
    return elements;
}

OPAL_INLINE bool has_gaps(const struct descriptor *array)
{
    ptrdiff_t elements = 1;
    for (int d = 0; d < array->rank; elements *= extent_of(&array->dimensions[d++]))
        if (extent_of(&array->dimensions[d]) > 1 && array->dimensions[d].stride != elements)
            return true;
    return false;
}

/* Whether the elements lie further apart than their size, as in a pointer to components or an array of an
 * extended type. gfortran gives the wrong address for part of the first, and the wrong size for the second.
 *
 * Only gfortran 12 always sets the span. The others leave it undefined in an array that an intrinsic such as
 * PACK allocated, so with them it is believed only of the types that CLASS objects arrive as. */
OPAL_INLINE bool has_wider_span(const struct descriptor *array)
{
    if (array->type == TYPE_VOID || array->type == TYPE_ASSUMED)
        return array->span != (ptrdiff_t)array->element_bytes && has_gaps(array);
    return array->span > (ptrdiff_t)array->element_bytes && array->span <= INT32_MAX &&
           (FORTRAN_MAJOR_VERSION == 12 || (array->type == TYPE_DERIVED && has_gaps(array)));
}

/* gfortran 9 and 10 also write -1 for the last upper bound of any section of an array of assumed size. */
OPAL_INLINE bool may_lack_last_extent(const struct descriptor *array)
{
    return (FORTRAN_MAJOR_VERSION == 9 || FORTRAN_MAJOR_VERSION == 10) && array->rank && array->base &&
           array->dimensions[array->rank - 1].upper == -1;
}

OPAL_INLINE bool is_plain(const struct descriptor *array)
{
    if (may_lack_last_extent(array))
        return false;
    return array->rank == 0 || !elements_in(array) ||
           OPAL_LIKELY(array->dimensions[0].lower != 0 && !has_gaps(array) && !has_wider_span(array));
}

static int holds_address(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

/* A temporary is never static, and its descriptor is in a caller's frame. */
static bool lies_as_a_temporary_would(const struct descriptor *array)
{
    return (uintptr_t)array > (uintptr_t)__builtin_frame_address(0) &&
           !dl_iterate_phdr(holds_address, array->base);
}

/* A temporary is dense, and its bounds start at 0. From gfortran 12 on, a variable's always start at 1.
 * gfortran 11 passes a whole array with the bounds that it was declared with. Earlier ones also keep the
 * bounds of a section, and count from 0 where it has a step. A temporary has a stride of 1 even with one
 * element. */
static bool may_be_temporary(const struct descriptor *array)
{
    size_t last = 0;
    bool has_unit_stride = false;
    for (const struct dimension *each = array->dimensions; each < array->dimensions + array->rank; each++) {
        if (each->lower != 0 || each->stride < 0)
            return false;
        last += each->upper * each->stride;
        has_unit_stride |= each->stride == 1;
    }
    return has_unit_stride && last + 1 == elements_in(array) && lies_as_a_temporary_would(array);
}

/* Such an array is safe if its address alone will do, whatever the extent is. */
static int check_without_last_extent(const struct descriptor *array)
{
    const struct dimension *last = &array->dimensions[array->rank - 1];
    bool gaps = has_wider_span(array), from_0 = last->lower == 0;
    ptrdiff_t elements = 1;
    for (const struct dimension *each = array->dimensions; each < last; elements *= extent_of(each++)) {
        if (extent_of(each) <= 0)
            return MPI_SUCCESS;
        gaps |= extent_of(each) > 1 && each->stride != elements;
        from_0 &= each->lower == 0;
    }
    if (!gaps && last->stride == elements && !(from_0 && lies_as_a_temporary_would(array)))
        return MPI_SUCCESS;
    return ompi_fortran_refuse_buffer(
        "gfortran 9 and 10 leave out the extent of a section of an array of assumed "
        "size, and this may be one; pass the first element, with a datatype that has any gaps");
}

static OPAL_NOINLINE int read_section(const struct descriptor *array, struct ompi_section *section)
{
    *section = (struct ompi_section){array->base, .run_bytes = array->element_bytes};
    if (may_lack_last_extent(array))
        return check_without_last_extent(array);
    if (may_be_temporary(array))
        return ompi_fortran_refuse_buffer(
            FORTRAN_MAJOR_VERSION < 12
                ? "the buffer may be a temporary, gone when the call returns; pass a variable, and only the "
                  "first element, as in a(0), of an array whose bounds start at 0, which this gfortran "
                  "passes as it does a temporary"
                : "the buffer is a temporary, gone when the call returns; pass a variable, and for a "
                  "section such as a%b pass a(1)%b with a datatype that has the gaps");
    if (has_wider_span(array))
        return ompi_fortran_refuse_buffer(
            "gfortran misdescribes pointers to components and arrays of an extended type; pass the first "
            "element with a datatype that has the gaps, or use SELECT TYPE");
    for (int d = 0; array->element_bytes && d < array->rank; d++)
        add_dimension(section, extent_of(&array->dimensions[d]),
                      array->dimensions[d].stride * (MPI_Aint)array->element_bytes);
    return MPI_SUCCESS;
}

/* A scalar expression, or a function's allocatable result, cannot be told from a variable. A send reads
 * a short buffer before it returns, and with this a nonblocking collective does too. */
static int copy_if_short(struct buffer *buffer, const struct descriptor *array, MPI_Count count,
                         MPI_Fint type)
{
    if (buffer->copy || buffer->base != array->base)
        return MPI_SUCCESS;
    return ompi_fortran_copy_if_short(elements_in(array) * array->element_bytes, count, PMPI_Type_f2c(type),
                                      &buffer->copy, &buffer->base);
}

/* A put by RDMA is the one other operation that may read a scalar late. */
OPAL_INLINE void prepare_put(const struct descriptor *origin)
{
    static _Atomic bool asked;
    if (origin->rank == 0 && OPAL_UNLIKELY(!asked)) {
        ompi_fortran_copy_short_puts();
        asked = true;
    }
}

#include "ompi/mpi/fortran/descriptors.gen.h"
