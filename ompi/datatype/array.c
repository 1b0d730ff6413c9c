/* Subarrays and distributed arrays: types nested by dimension, from the fastest outward. */
#include "ompi/datatype/construct.h"
#include "ompi/errhandler/errhandler.h"

/* The indices taken from one dimension: `count` runs of `length`, `period` apart, then one of `rest`. */
struct selection {
    MPI_Count first, period, count, length, rest;
};

static void set_bounds(MPI_Datatype type, MPI_Aint extent)
{
    type->lb = 0;
    type->extent = extent;
    type->lb_marked = type->ub_marked = true;
}

/* Replaces `*type`, whose extent is one index of this dimension, with a type that spans `size` of them.
 * The old type is released even on failure. */
static int add_dimension(MPI_Datatype *type, MPI_Count size, struct selection taken)
{
    MPI_Datatype inner = *type;
    MPI_Aint extent, step = inner->extent;
    int rc = ompi_datatype_scale(inner, size, &extent);
    if (rc == MPI_SUCCESS)
        rc = ompi_datatype_open(taken.rest ? 2 : 1, type);
    if (rc == MPI_SUCCESS) {
        struct ompi_type_block *blocks = (*type)->blocks;
        blocks[0] = (struct ompi_type_block){taken.first * step, taken.period * step, taken.count,
                                             taken.length, inner};
        if (taken.rest)
            blocks[1] = (struct ompi_type_block){(size - taken.rest) * step, 0, 1, taken.rest, inner};
        rc = ompi_datatype_seal(*type);
    }
    if (rc == MPI_SUCCESS)
        set_bounds(*type, extent);
    ompi_datatype_release(inner);
    return rc;
}

static int check_shape(const struct ompi_array_shape *shape)
{
    if (shape->dimensions < 1)
        return ompi_fail(MPI_ERR_ARG, "ndims is %d, but must be 1 or more", shape->dimensions);
    if (shape->order != MPI_ORDER_C && shape->order != MPI_ORDER_FORTRAN)
        return ompi_fail(MPI_ERR_ARG, "order is %d, not MPI_ORDER_C or MPI_ORDER_FORTRAN", shape->order);
    for (int d = 0; d < shape->dimensions; d++)
        if (ompi_counts_at(shape->sizes, d) < 0)
            return ompi_fail(MPI_ERR_ARG, "dimension %d has the negative size %lld", d,
                             ompi_counts_at(shape->sizes, d));
    return MPI_SUCCESS;
}

static int nth_fastest(const struct ompi_array_shape *shape, int n)
{
    return shape->order == MPI_ORDER_FORTRAN ? n : shape->dimensions - 1 - n;
}

int ompi_datatype_subarray(const struct ompi_array_shape *shape, struct ompi_counts subsizes,
                           struct ompi_counts starts, MPI_Datatype *type)
{
    int rc = check_shape(shape);
    for (int d = 0; rc == MPI_SUCCESS && d < shape->dimensions; d++) {
        MPI_Count size = ompi_counts_at(shape->sizes, d), subsize = ompi_counts_at(subsizes, d);
        MPI_Count start = ompi_counts_at(starts, d);
        if (subsize < 0 || start < 0 || start > size - subsize)
            rc = ompi_fail(MPI_ERR_ARG,
                           "%lld elements from index %lld do not fit in dimension %d of size %lld", subsize,
                           start, d, size);
    }
    if (rc != MPI_SUCCESS)
        return rc;
    /* A block holds two dimensions, which halves the types to make. */
    ompi_datatype_retain(*type = shape->element);
    for (int n = 0; rc == MPI_SUCCESS && n < shape->dimensions; n += 2) {
        int d = nth_fastest(shape, n);
        MPI_Count size = ompi_counts_at(shape->sizes, d);
        struct selection taken = {
            .first = ompi_counts_at(starts, d), .count = 1, .length = ompi_counts_at(subsizes, d)};
        if (n + 1 < shape->dimensions) {
            d = nth_fastest(shape, n + 1);
            taken.count = ompi_counts_at(subsizes, d);
            taken.period = taken.count > 1 ? size : 0;
            MPI_Count row = size;
            if (__builtin_mul_overflow(row, ompi_counts_at(shape->sizes, d), &size)) {
                ompi_datatype_release(*type);
                return ompi_fail(MPI_ERR_ARG, "the array's elements do not fit in 63 bits");
            }
            taken.first = taken.count ? taken.first + row * ompi_counts_at(starts, d) : 0;
        }
        rc = add_dimension(type, size, taken);
    }
    return rc;
}

static int check_distribution(const struct ompi_array_shape *shape, const struct ompi_distribution *spread)
{
    if (spread->rank < 0 || spread->rank >= spread->processes)
        return ompi_fail(MPI_ERR_ARG, "rank %d is not among %d processes", spread->rank, spread->processes);
    MPI_Count processes = 1;
    for (int d = 0; d < shape->dimensions && processes <= spread->processes; d++) {
        int kind = spread->kinds[d], argument = spread->arguments[d], width = spread->grid[d];
        if (kind != MPI_DISTRIBUTE_BLOCK && kind != MPI_DISTRIBUTE_CYCLIC && kind != MPI_DISTRIBUTE_NONE)
            return ompi_fail(MPI_ERR_ARG, "dimension %d has the unknown distribution %d", d, kind);
        if (width < 1)
            return ompi_fail(MPI_ERR_ARG, "dimension %d has %d processes, but needs 1 or more", d, width);
        if (kind != MPI_DISTRIBUTE_NONE && argument != MPI_DISTRIBUTE_DFLT_DARG &&
            (argument < 1 ||
             (kind == MPI_DISTRIBUTE_BLOCK && (MPI_Count)argument * width < ompi_counts_at(shape->sizes, d))))
            return ompi_fail(MPI_ERR_ARG, "blocks of %d cannot cover dimension %d", argument, d);
        processes *= width;
    }
    if (processes != spread->processes)
        return ompi_fail(MPI_ERR_ARG, "the process grid does not hold exactly %d processes",
                         spread->processes);
    return MPI_SUCCESS;
}

/* Every distribution is a cyclic one with some block size. */
static struct selection deal(const struct ompi_array_shape *shape, const struct ompi_distribution *spread,
                             int d)
{
    MPI_Count size = ompi_counts_at(shape->sizes, d), block = spread->arguments[d], width = spread->grid[d];
    if (spread->kinds[d] == MPI_DISTRIBUTE_NONE || size == 0)
        return (struct selection){.count = 1, .length = size};
    if (block == MPI_DISTRIBUTE_DFLT_DARG)
        block = spread->kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / width + 1;
    int coordinate = spread->rank;
    for (int later = d + 1; later < shape->dimensions; later++)
        coordinate /= spread->grid[later];
    coordinate %= width;
    MPI_Count whole_blocks = size / block, count = whole_blocks / width + (coordinate < whole_blocks % width);
    return (struct selection){.first = count ? coordinate * block : 0,
                              .period = count > 1 ? width * block : 0,
                              .count = count,
                              .length = block,
                              .rest = whole_blocks % width == coordinate ? size % block : 0};
}

int ompi_datatype_darray(const struct ompi_array_shape *shape, const struct ompi_distribution *distribution,
                         MPI_Datatype *type)
{
    int rc = check_shape(shape);
    if (rc == MPI_SUCCESS)
        rc = check_distribution(shape, distribution);
    if (rc != MPI_SUCCESS)
        return rc;
    ompi_datatype_retain(*type = shape->element);
    for (int n = 0; rc == MPI_SUCCESS && n < shape->dimensions; n++) {
        int d = nth_fastest(shape, n);
        rc = add_dimension(type, ompi_counts_at(shape->sizes, d), deal(shape, distribution, d));
    }
    return rc;
}
