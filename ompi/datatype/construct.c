#include "ompi/datatype/construct.h"

#include "ompi/errhandler/errhandler.h"

#include <stdlib.h>
#include <string.h>

/* Wide enough that no product of two 64-bit values overflows, so that ranges are checked once. */
__extension__ typedef __int128 wide_t;

static bool fits(wide_t value)
{
    return value > PTRDIFF_MIN && value <= PTRDIFF_MAX;
}

static int too_large(void)
{
    return ompi_fail(MPI_ERR_ARG, "the datatype's size or bounds do not fit in 63 bits");
}

int ompi_datatype_scale(MPI_Datatype type, MPI_Count elements, MPI_Aint *bytes)
{
    return __builtin_mul_overflow(elements, type->extent, bytes) ? too_large() : MPI_SUCCESS;
}

int ompi_datatype_open(size_t block_count, MPI_Datatype *type)
{
    size_t most = (PTRDIFF_MAX - sizeof **type) / sizeof(struct ompi_type_block);
    *type = block_count > most ? NULL : malloc(sizeof **type + block_count * sizeof(struct ompi_type_block));
    if (!*type) {
        ompi_fail(MPI_ERR_NO_MEM, "no memory for a datatype of %zu blocks", block_count);
        return MPI_ERR_NO_MEM;
    }
    /* A copy is a few vector moves, where clearing would be a string instruction that is slow to start. */
    static const struct ompi_datatype_t blank = {.references = 1, .f_handle = -1, .alignment = 1};
    const struct ompi_datatype_t *volatile unfolded = &blank;
    memcpy(*type, unfolded, offsetof(struct ompi_datatype_t, name) + 1);
    (*type)->block_count = block_count;
    (*type)->blocks = (struct ompi_type_block *)(*type + 1);
    return MPI_SUCCESS;
}

/* The lowest or highest of some offsets. Marked ones outrank the rest. */
struct bound {
    wide_t value;
    int rank; /* 0 while there is none */
};

static void widen(struct bound *bound, wide_t value, bool marked, bool upward)
{
    int rank = 1 + marked;
    if (rank > bound->rank || (rank == bound->rank && (value > bound->value) == upward))
        *bound = (struct bound){value, rank};
}

struct measures {
    struct bound lb, ub, true_lb, true_ub;
    wide_t size;
    bool mixed;
};

static bool measure_block(MPI_Datatype type, const struct ompi_type_block *block, struct measures *sum)
{
    MPI_Datatype part = block->type;
    wide_t copies = (wide_t)block->count * block->length;
    if (copies == 0)
        return true;
    wide_t across = (wide_t)(block->count - 1) * block->stride;
    wide_t along = (wide_t)(block->length - 1) * part->extent;
    if (!fits(copies) || !fits(across) || !fits(along) || !fits(sum->size += copies * part->size))
        return false;
    wide_t low = block->offset + OPAL_MIN(across, 0) + OPAL_MIN(along, 0);
    wide_t high = block->offset + OPAL_MAX(across, 0) + OPAL_MAX(along, 0);
    if (part->size || part->lb_marked)
        widen(&sum->lb, low + part->lb, part->lb_marked, false);
    if (part->size || part->ub_marked)
        widen(&sum->ub, high + part->lb + part->extent, part->ub_marked, true);
    if (part->size == 0)
        return true;
    sum->mixed |= !part->basic || (type->basic && type->basic != part->basic);
    widen(&sum->true_lb, low + part->true_lb, false, false);
    widen(&sum->true_ub, high + part->true_lb + part->true_extent, false, true);
    type->basic = part->basic;
    type->elements += copies * part->elements;
    type->alignment = OPAL_MAX(type->alignment, part->alignment);
    return true;
}

/* For each type that `type` retains: committing and destroying recurse through them. */
static int nest(MPI_Datatype type, MPI_Datatype part)
{
    type->depth = OPAL_MAX(type->depth, part->depth + 1);
    if (type->depth > OMPI_DATATYPE_MAX_DEPTH)
        return ompi_fail(MPI_ERR_TYPE, "datatypes nest at most %d deep", OMPI_DATATYPE_MAX_DEPTH);
    return MPI_SUCCESS;
}

static int measure(MPI_Datatype type)
{
    struct measures sum = {0};
    for (size_t i = 0; i < type->block_count; i++) {
        if (nest(type, type->blocks[i].type) != MPI_SUCCESS)
            return MPI_ERR_TYPE;
        if (!measure_block(type, &type->blocks[i], &sum))
            return too_large();
    }
    type->lb_marked = sum.lb.rank == 2;
    type->ub_marked = sum.ub.rank == 2;
    wide_t extent = sum.ub.value - sum.lb.value, true_extent = sum.true_ub.value - sum.true_lb.value;
    if (!type->ub_marked)
        extent = (extent + type->alignment - 1) & -(wide_t)type->alignment;
    if (!fits(sum.lb.value) || !fits(sum.lb.value + extent) || !fits(extent) || !fits(sum.true_lb.value) ||
        !fits(sum.true_ub.value) || !fits(true_extent))
        return too_large();
    type->size = sum.size;
    type->lb = sum.lb.value;
    type->extent = extent;
    type->true_lb = sum.true_lb.value;
    type->true_extent = true_extent;
    if (sum.mixed)
        type->basic = NULL;
    type->kind = type->basic ? type->basic->kind : OMPI_KIND_NONE;
    return MPI_SUCCESS;
}

int ompi_datatype_seal(MPI_Datatype type)
{
    int rc = measure(type);
    if (rc != MPI_SUCCESS) {
        free(type);
        return rc;
    }
    for (size_t i = 0; i < type->block_count; i++)
        ompi_datatype_retain(type->blocks[i].type);
    return MPI_SUCCESS;
}

int ompi_datatype_of_block(struct ompi_type_block block, MPI_Datatype *type)
{
    int rc = ompi_datatype_open(1, type);
    if (rc != MPI_SUCCESS)
        return rc;
    (*type)->blocks[0] = block;
    return ompi_datatype_seal(*type);
}

int ompi_datatype_resized(MPI_Datatype old, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *type)
{
    if (!fits((wide_t)lb + extent))
        return too_large();
    int rc = ompi_datatype_of_block((struct ompi_type_block){.count = 1, .length = 1, .type = old}, type);
    if (rc != MPI_SUCCESS)
        return rc;
    (*type)->lb = lb;
    (*type)->extent = extent;
    (*type)->lb_marked = (*type)->ub_marked = true;
    return MPI_SUCCESS;
}

static enum ompi_contents_array array_for(const struct ompi_type_argument *argument, bool large)
{
    return large && argument->widens ? OMPI_LARGE_COUNTS : argument->array;
}

int ompi_datatype_record(MPI_Datatype type, const struct ompi_type_recipe *recipe, bool large)
{
    for (size_t i = 0; i < recipe->type_count; i++)
        if (nest(type, recipe->types[i]) != MPI_SUCCESS)
            return MPI_ERR_TYPE;
    const struct ompi_type_argument *arguments = recipe->arguments;
    size_t lengths[OMPI_CONTENTS_ARRAYS] = {0}, value_count = 0;
    for (size_t i = 0; i < recipe->argument_count; i++) {
        lengths[array_for(&arguments[i], large)] += arguments[i].length;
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
    for (size_t i = 0; i < recipe->argument_count; i++) {
        struct ompi_type_argument argument = arguments[i];
        MPI_Count *values = next[array_for(&argument, large)];
        for (size_t j = 0; j < argument.length; j++)
            values[j] = ompi_counts_at((struct ompi_counts){argument.values, argument.wide}, j);
        next[array_for(&argument, large)] += argument.length;
    }
    contents->types = (MPI_Datatype *)end;
    for (size_t i = 0; i < recipe->type_count; i++)
        ompi_datatype_retain(contents->types[i] = recipe->types[i]);
    type->contents = contents;
    return MPI_SUCCESS;
}
