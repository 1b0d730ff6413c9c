/* Keeping a constructor's arguments for MPI_Type_get_contents. It is inline, so that each constructor's
 * recipe folds into a few stores: some programs make a datatype for every operation. */
#pragma once

#include "ompi/datatype/construct.h"
#include "ompi/errhandler/errhandler.h"

#include <stdlib.h>

/* For each type that `type` retains: committing and destroying recurse through them. */
OPAL_INLINE int ompi_datatype_nest(MPI_Datatype type, MPI_Datatype part)
{
    type->depth = OPAL_MAX(type->depth, part->depth + 1);
    if (type->depth > OMPI_DATATYPE_MAX_DEPTH)
        return ompi_fail(MPI_ERR_TYPE, "datatypes nest at most %d deep", OMPI_DATATYPE_MAX_DEPTH);
    return MPI_SUCCESS;
}

OPAL_INLINE enum ompi_contents_array ompi_contents_array_for(const struct ompi_type_argument *argument,
                                                             bool large)
{
    return large && argument->widens ? OMPI_LARGE_COUNTS : argument->array;
}

/* Retains the recipe's types. `large` is for a `_c` constructor. */
OPAL_INLINE int ompi_datatype_record(MPI_Datatype type, const struct ompi_type_recipe *recipe, bool large)
{
    for (size_t i = 0; i < recipe->type_count; i++)
        if (ompi_datatype_nest(type, recipe->types[i]) != MPI_SUCCESS)
            return MPI_ERR_TYPE;
    const struct ompi_type_argument *arguments = recipe->arguments;
    size_t lengths[OMPI_CONTENTS_ARRAYS] = {0}, value_count = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < recipe->argument_count; i++) {
        lengths[ompi_contents_array_for(&arguments[i], large)] += arguments[i].length;
        value_count += arguments[i].length;
    }
    struct ompi_type_contents *contents = malloc(sizeof *contents + value_count * sizeof(MPI_Count) +
                                                 recipe->type_count * sizeof(MPI_Datatype));
    if (!contents)
        return ompi_fail(MPI_ERR_NO_MEM, "no memory for the datatype's %zu arguments", value_count);
    contents->combiner = recipe->combiner;
    contents->type_count = recipe->type_count;
    MPI_Count *end = (MPI_Count *)(contents + 1), *next[OMPI_CONTENTS_ARRAYS];
    for (enum ompi_contents_array array = 0; array < OMPI_CONTENTS_ARRAYS; array++) {
        contents->values[array] = next[array] = end;
        end += contents->lengths[array] = lengths[array];
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < recipe->argument_count; i++) {
        struct ompi_type_argument argument = arguments[i];
        MPI_Count *values = next[ompi_contents_array_for(&argument, large)];
        for (size_t j = 0; j < argument.length; j++)
            values[j] = ompi_counts_at((struct ompi_counts){argument.values, argument.wide}, j);
        next[ompi_contents_array_for(&argument, large)] += argument.length;
    }
    contents->types = (MPI_Datatype *)end;
    for (size_t i = 0; i < recipe->type_count; i++)
        ompi_datatype_retain(contents->types[i] = recipe->types[i]);
    type->contents = contents;
    return MPI_SUCCESS;
}
