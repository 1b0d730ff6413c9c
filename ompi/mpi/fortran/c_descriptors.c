/* The BIND(C) routines, such as MPI_Put_f08ts, whose buffers arrive as C descriptors. The modules do not call
 * them, because gfortran fills those descriptors in wrongly for some arrays. */
#include "ompi/mpi/fortran/buffers.h"

/* CFI_cdesc_t, as gfortran lays it out. */
struct descriptor {
    void *base;
    size_t element_bytes;
    int version;
    int8_t rank, attribute;
    int16_t type;
    struct {
        ptrdiff_t lower, extent, stride; /* the stride is in bytes */
    } dimensions[];
};

/* gfortran 8 has no C descriptors, and passes its own to a BIND(C) routine. That has zeroes here. */
static inline bool is_gfortrans_own(const struct descriptor *array)
{
    return FORTRAN_MAJOR_VERSION == 8 && array->type == 0;
}

/* An array of assumed size has the extent -1 last, and no gaps. */
OPAL_INLINE bool is_plain(const struct descriptor *array)
{
    if (is_gfortrans_own(array))
        return false;
    bool gaps = false;
    size_t bytes = array->element_bytes;
    for (int d = 0; array->base && d < array->rank; bytes *= array->dimensions[d++].extent) {
        if (array->dimensions[d].extent <= 0)
            return true;
        gaps |= array->dimensions[d].extent > 1 && array->dimensions[d].stride != (ptrdiff_t)bytes;
    }
    return OPAL_LIKELY(!gaps) || !bytes;
}

static OPAL_NOINLINE int read_section(const struct descriptor *array, struct ompi_section *section)
{
    *section = (struct ompi_section){array->base, .run_bytes = array->element_bytes};
    if (is_gfortrans_own(array))
        return ompi_fortran_refuse_buffer(
            "gfortran 8 cannot pass a buffer to a BIND(C) routine; call the one in mpi_f08");
    for (int d = 0; d < array->rank; d++) {
        if (array->dimensions[d].extent > 1 && array->dimensions[d].stride == 0)
            return ompi_fortran_refuse_buffer("the compiler gave the array a stride of 0; "
                                              "compile the program again with this library's mpi_f08");
        add_dimension(section, array->dimensions[d].extent, array->dimensions[d].stride);
    }
    return MPI_SUCCESS;
}

#include "ompi/mpi/fortran/c_descriptors.gen.h"
