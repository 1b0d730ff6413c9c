#include "ompi/datatype/construct.h"

#include "ompi/datatype/record.h"
#include "ompi/errhandler/errhandler.h"

#include <stdlib.h>
#include <string.h>

/* Arithmetic that notes a result outside 64 bits in `*overflow`, so that ranges are checked once. */
OPAL_INLINE int64_t plus(int64_t a, int64_t b, bool *overflow)
{
    if (OPAL_UNLIKELY(__builtin_add_overflow(a, b, &a)))
        *overflow = true;
    return a;
}

OPAL_INLINE int64_t minus(int64_t a, int64_t b, bool *overflow)
{
    if (OPAL_UNLIKELY(__builtin_sub_overflow(a, b, &a)))
        *overflow = true;
    return a;
}

OPAL_INLINE int64_t times(uint64_t count, int64_t step, bool *overflow)
{
    if (OPAL_UNLIKELY(count > INT64_MAX || __builtin_mul_overflow((int64_t)count, step, &step)))
        *overflow = true;
    return step;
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
    int64_t value;
    int rank; /* 0 while there is none */
};

OPAL_INLINE void widen(struct bound *bound, int64_t value, bool marked, bool upward)
{
    int rank = 1 + marked;
    if (rank > bound->rank || (rank == bound->rank && (value > bound->value) == upward))
        *bound = (struct bound){value, rank};
}

struct measures {
    struct bound lb, ub, true_lb, true_ub;
    int64_t size;
    bool mixed, overflow;
};

OPAL_INLINE void measure_block(MPI_Datatype type, const struct ompi_type_block *block, struct measures *sum)
{
    MPI_Datatype part = block->type;
    bool *overflow = &sum->overflow;
    if (block->count == 0 || block->length == 0)
        return;
    int64_t copies = times(block->count, times(block->length, 1, overflow), overflow);
    int64_t across = times(block->count - 1, block->stride, overflow);
    int64_t along = times(block->length - 1, part->extent, overflow);
    sum->size = plus(sum->size, times(part->size, copies, overflow), overflow);
    int64_t low = plus(plus(block->offset, OPAL_MIN(across, 0), overflow), OPAL_MIN(along, 0), overflow);
    int64_t high = plus(plus(block->offset, OPAL_MAX(across, 0), overflow), OPAL_MAX(along, 0), overflow);
    if (part->size || part->lb_marked)
        widen(&sum->lb, plus(low, part->lb, overflow), part->lb_marked, false);
    if (part->size || part->ub_marked)
        widen(&sum->ub, plus(high, part->lb + part->extent, overflow), part->ub_marked, true);
    if (part->size == 0)
        return;
    sum->mixed |= !part->basic || (type->basic && type->basic != part->basic);
    widen(&sum->true_lb, plus(low, part->true_lb, overflow), false, false);
    widen(&sum->true_ub, plus(high, part->true_lb + part->true_extent, overflow), false, true);
    type->basic = part->basic;
    type->elements += (size_t)copies * part->elements;
    type->alignment = OPAL_MAX(type->alignment, part->alignment);
}

OPAL_INLINE int measure(MPI_Datatype type, size_t block_count)
{
    struct measures sum = {0};
    for (size_t i = 0; i < block_count; i++) {
        if (ompi_datatype_nest(type, type->blocks[i].type) != MPI_SUCCESS)
            return MPI_ERR_TYPE;
        measure_block(type, &type->blocks[i], &sum);
    }
    type->lb_marked = sum.lb.rank == 2;
    type->ub_marked = sum.ub.rank == 2;
    int64_t extent = minus(sum.ub.value, sum.lb.value, &sum.overflow);
    int64_t true_extent = minus(sum.true_ub.value, sum.true_lb.value, &sum.overflow);
    if (!type->ub_marked)
        extent = plus(extent, (int64_t)type->alignment - 1, &sum.overflow) & -(int64_t)type->alignment;
    int64_t ub = plus(sum.lb.value, extent, &sum.overflow);
    /* INT64_MIN could not be negated. */
    if (sum.overflow || sum.lb.value == INT64_MIN || ub == INT64_MIN || extent == INT64_MIN ||
        sum.true_lb.value == INT64_MIN)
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
    /* Most constructors make one block, for which the compiler drops the comparing of bounds. */
    int rc = type->block_count == 1 ? measure(type, 1) : measure(type, type->block_count);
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
    bool overflow = false;
    if (plus(lb, extent, &overflow) == INT64_MIN || overflow)
        return too_large();
    int rc = ompi_datatype_of_block((struct ompi_type_block){.count = 1, .length = 1, .type = old}, type);
    if (rc != MPI_SUCCESS)
        return rc;
    (*type)->lb = lb;
    (*type)->extent = extent;
    (*type)->lb_marked = (*type)->ub_marked = true;
    return MPI_SUCCESS;
}
