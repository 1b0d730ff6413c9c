/* Building datatypes, and remembering how the user did it. A new type has one reference. */
#pragma once

#include "ompi/datatype/counts.h"
#include "ompi/datatype/datatype.h"

/* A type with room for `block_count` blocks, which the caller fills in before ompi_datatype_seal. */
int ompi_datatype_open(size_t block_count, MPI_Datatype *type);
/* Retains the blocks' types and works out size and bounds. On failure the type is gone. */
int ompi_datatype_seal(MPI_Datatype type);
/* Both steps, for one block. */
int ompi_datatype_of_block(struct ompi_type_block block, MPI_Datatype *type);
int ompi_datatype_resized(MPI_Datatype old, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *type);

/* Bytes in `elements` extents of `type`. */
int ompi_datatype_scale(MPI_Datatype type, MPI_Count elements, MPI_Aint *bytes);

struct ompi_array_shape {
    int dimensions;
    struct ompi_counts sizes;
    int order;
    MPI_Datatype element;
};

struct ompi_distribution {
    int processes, rank;
    const int *kinds, *arguments, *grid;
};

int ompi_datatype_subarray(const struct ompi_array_shape *shape, struct ompi_counts subsizes,
                           struct ompi_counts starts, MPI_Datatype *type);
int ompi_datatype_darray(const struct ompi_array_shape *shape, const struct ompi_distribution *distribution,
                         MPI_Datatype *type);

/* The arrays that MPI_Type_get_contents returns. */
enum ompi_contents_array { OMPI_INTEGERS, OMPI_ADDRESSES, OMPI_LARGE_COUNTS, OMPI_CONTENTS_ARRAYS };

struct ompi_type_contents {
    int combiner;
    size_t lengths[OMPI_CONTENTS_ARRAYS], type_count;
    MPI_Count *values[OMPI_CONTENTS_ARRAYS];
    MPI_Datatype *types;
};

/* One argument of a constructor, and the array that gives it back. */
struct ompi_type_argument {
    const void *values;
    size_t length;
    uint8_t array; /* enum ompi_contents_array */
    bool wide;     /* as in struct ompi_counts */
    bool widens;   /* a `_c` constructor gives it back among the large counts */
};

struct ompi_type_recipe {
    int combiner;
    const MPI_Datatype *types;
    size_t type_count;
    const struct ompi_type_argument *arguments;
    size_t argument_count;
};

/* The unnamed predefined type for a Fortran kind; `combiner` is one of the three MPI_COMBINER_F90_ values. */
int ompi_datatype_f90(int combiner, int precision, int range, MPI_Datatype *type);

/* For the predefined types. */
void ompi_datatype_register(MPI_Datatype type, int f_handle);
void ompi_datatype_clear_handles(void);
void ompi_datatype_f90_finalize(void);
