/* The unnamed predefined types that stand for Fortran's selected kinds, as gfortran chooses them. */
#include "ompi/datatype/record.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <float.h>
#include <stdlib.h>

static struct selected_kind {
    struct selected_kind *next;
    int combiner, precision, range;
    MPI_Datatype type;
} * selected_kinds;

static MPI_Datatype smallest_with(int combiner, int precision, int range)
{
    if (combiner == MPI_COMBINER_F90_INTEGER)
        return range <= 2    ? MPI_INTEGER1
               : range <= 4  ? MPI_INTEGER2
               : range <= 9  ? MPI_INTEGER
               : range <= 18 ? MPI_INTEGER8
               : range <= 38 ? MPI_INTEGER16
                             : NULL;
    static const struct {
        int precision, range;
        MPI_Datatype real, pair;
    } kinds[] = {{6, 37, MPI_REAL, MPI_COMPLEX},
                 {15, 307, MPI_DOUBLE_PRECISION, MPI_DOUBLE_COMPLEX},
                 {LDBL_DIG, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
                 {33, 4931, MPI_REAL16, MPI_COMPLEX32}};
    for (size_t i = 0; i < OPAL_COUNT_OF(kinds); i++)
        if (precision <= kinds[i].precision && range <= kinds[i].range)
            return combiner == MPI_COMBINER_F90_REAL ? kinds[i].real : kinds[i].pair;
    return NULL;
}

static int make(const struct selected_kind *kind, MPI_Datatype named, MPI_Datatype *type)
{
    int rc = ompi_datatype_of_block((struct ompi_type_block){.count = 1, .length = 1, .type = named}, type);
    if (rc != MPI_SUCCESS)
        return rc;
    bool range_only = kind->combiner == MPI_COMBINER_F90_INTEGER;
    int values[] = {kind->precision, kind->range};
    struct ompi_type_argument argument = {values + range_only, 2 - range_only, .array = OMPI_INTEGERS};
    rc =
        ompi_datatype_record(*type, &(struct ompi_type_recipe){kind->combiner, NULL, 0, &argument, 1}, false);
    if (rc == MPI_SUCCESS)
        rc = ompi_datatype_commit(*type);
    if (rc != MPI_SUCCESS) {
        ompi_datatype_release(*type);
        return rc;
    }
    (*type)->predefined = true;
    (*type)->swappable = named->swappable;
    return MPI_SUCCESS;
}

int ompi_datatype_f90(int combiner, int precision, int range, MPI_Datatype *type)
{
    for (struct selected_kind *kind = selected_kinds; kind; kind = kind->next) {
        if (kind->combiner == combiner && kind->precision == precision && kind->range == range) {
            *type = kind->type;
            return MPI_SUCCESS;
        }
    }
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return ompi_fail(MPI_ERR_ARG, "a precision or a range is needed, not only MPI_UNDEFINED");
    MPI_Datatype named = smallest_with(combiner, precision, range);
    if (!named)
        return ompi_fail(MPI_ERR_ARG, "no Fortran kind has a precision of %d digits and a range of %d",
                         OPAL_MAX(precision, 0), OPAL_MAX(range, 0));
    struct selected_kind kind = {selected_kinds, combiner, precision, range, NULL};
    int rc = make(&kind, named, &kind.type);
    if (rc != MPI_SUCCESS)
        return rc;
    selected_kinds = opal_malloc(sizeof kind);
    *selected_kinds = kind;
    *type = kind.type;
    return MPI_SUCCESS;
}

void ompi_datatype_f90_finalize(void)
{
    while (selected_kinds) {
        struct selected_kind *kind = selected_kinds;
        selected_kinds = kind->next;
        ompi_datatype_destroy(kind->type);
        free(kind);
    }
}
