#include "ompi/datatype/record.h"
#include "ompi/mpi/c/call.h"

#include <string.h>

// clang-format off
#define INTEGERS(values, length) {values, length, OMPI_INTEGERS, false, false}
#define COUNTS(counts, length, array) {(counts).values, length, array, (counts).wide, true}
#define COUNT(value) {&(value), 1, OMPI_INTEGERS, true, true}
#define SPAN(value) {&(value), 1, OMPI_ADDRESSES, true, true}
/* A recipe's last two fields, from arguments in the call's order. */
#define ARGUMENTS(...) (const struct ompi_type_argument[]){__VA_ARGS__}, \
    sizeof((const struct ompi_type_argument[]){__VA_ARGS__}) / sizeof(struct ompi_type_argument)
// clang-format on

/* Hands the user a type, if making it succeeded with `rc`. */
OPAL_INLINE int publish(int rc, MPI_Datatype type, const struct ompi_type_recipe *recipe,
                        MPI_Datatype *newtype)
{
    if (rc != MPI_SUCCESS)
        return rc;
    const char *end = ompi_call.name + strlen(ompi_call.name);
    rc = ompi_datatype_record(type, recipe, end[-2] == '_' && end[-1] == 'c');
    if (rc != MPI_SUCCESS) {
        ompi_datatype_release(type);
        return rc;
    }
    atomic_init(&type->user_references, 1);
    atomic_init(&type->spared_in, OMPI_DATATYPE_MAY_SPARE);
    *newtype = type;
    return MPI_SUCCESS;
}

OPAL_INLINE int make_regular(size_t count, size_t length, MPI_Aint stride,
                             const struct ompi_type_recipe *recipe, MPI_Datatype *newtype)
{
    MPI_Datatype type;
    int rc =
        ompi_datatype_of_block((struct ompi_type_block){0, stride, count, length, recipe->types[0]}, &type);
    return publish(rc, type, recipe, newtype);
}

static int api_type_contiguous(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return make_regular(
        1, count, 0,
        &(struct ompi_type_recipe){MPI_COMBINER_CONTIGUOUS, &oldtype, 1, ARGUMENTS(COUNT(count))}, newtype);
}

static int api_type_vector(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                           MPI_Datatype *newtype)
{
    struct ompi_type_recipe recipe = {MPI_COMBINER_VECTOR, &oldtype, 1,
                                      ARGUMENTS(COUNT(count), COUNT(blocklength), COUNT(stride))};
    MPI_Aint bytes;
    int rc = ompi_datatype_scale(oldtype, stride, &bytes);
    return rc != MPI_SUCCESS ? rc : make_regular(count, blocklength, bytes, &recipe, newtype);
}

static int api_type_create_hvector(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                                   MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct ompi_type_recipe recipe = {MPI_COMBINER_HVECTOR, &oldtype, 1,
                                      ARGUMENTS(COUNT(count), COUNT(blocklength), SPAN(stride))};
    return make_regular(count, blocklength, stride, &recipe, newtype);
}

/* The arguments of the indexed family and of struct. */
struct listing {
    int combiner;
    MPI_Count count;
    struct ompi_counts lengths, displacements;
    const MPI_Datatype *types;
    bool one_length, in_bytes;
};

static int read_block(const struct listing *list, size_t i, struct ompi_type_block *block)
{
    MPI_Datatype type = list->types[list->combiner == MPI_COMBINER_STRUCT ? i : 0];
    MPI_Count length = ompi_counts_at(list->lengths, list->one_length ? 0 : i);
    if (length < 0)
        return ompi_fail(MPI_ERR_ARG, "block %zu has the negative length %lld", i, length);
    if (!type || type == MPI_DATATYPE_NULL)
        return ompi_fail(MPI_ERR_TYPE, "block %zu has a null datatype", i);
    *block = (struct ompi_type_block){ompi_counts_at(list->displacements, i), 0, 1, length, type};
    return list->in_bytes ? MPI_SUCCESS : ompi_datatype_scale(type, block->offset, &block->offset);
}

static int make_listed(const struct listing *list, MPI_Datatype *newtype)
{
    MPI_Datatype type;
    int rc = ompi_datatype_open(list->count, &type);
    if (rc != MPI_SUCCESS)
        return rc;
    for (MPI_Count i = 0; i < list->count; i++) {
        rc = read_block(list, i, &type->blocks[i]);
        if (rc != MPI_SUCCESS) {
            type->block_count = 0;
            ompi_datatype_release(type);
            return rc;
        }
    }
    struct ompi_type_recipe recipe = {
        list->combiner, list->types, list->combiner == MPI_COMBINER_STRUCT ? list->count : 1,
        ARGUMENTS(COUNT(list->count),
                  COUNTS(list->lengths, list->one_length ? 1 : list->count, OMPI_INTEGERS),
                  COUNTS(list->displacements, list->count, list->in_bytes ? OMPI_ADDRESSES : OMPI_INTEGERS))};
    return publish(ompi_datatype_seal(type), type, &recipe, newtype);
}

static int api_type_indexed(MPI_Count count, struct ompi_counts lengths, struct ompi_counts displacements,
                            MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return make_listed(
        &(struct listing){MPI_COMBINER_INDEXED, count, lengths, displacements, .types = &oldtype}, newtype);
}

static int api_type_create_hindexed(MPI_Count count, struct ompi_counts lengths,
                                    struct ompi_counts displacements, MPI_Datatype oldtype,
                                    MPI_Datatype *newtype)
{
    struct listing list = {MPI_COMBINER_HINDEXED, count, lengths, displacements, &oldtype, .in_bytes = true};
    return make_listed(&list, newtype);
}

static int api_type_create_indexed_block(MPI_Count count, MPI_Count length, struct ompi_counts displacements,
                                         MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct listing list = {MPI_COMBINER_INDEXED_BLOCK, count, {&length, true}, displacements, &oldtype,
                           .one_length = true};
    return make_listed(&list, newtype);
}

static int api_type_create_hindexed_block(MPI_Count count, MPI_Count length, struct ompi_counts displacements,
                                          MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct listing list = {
        MPI_COMBINER_HINDEXED_BLOCK, count,           {&length, true}, displacements, &oldtype,
        .one_length = true,          .in_bytes = true};
    return make_listed(&list, newtype);
}

static int api_type_create_struct(MPI_Count count, struct ompi_counts lengths,
                                  struct ompi_counts displacements, const MPI_Datatype types[],
                                  MPI_Datatype *newtype)
{
    struct listing list = {MPI_COMBINER_STRUCT, count, lengths, displacements, types, .in_bytes = true};
    return make_listed(&list, newtype);
}

static int api_type_create_subarray(int ndims, struct ompi_counts sizes, struct ompi_counts subsizes,
                                    struct ompi_counts starts, int order, MPI_Datatype oldtype,
                                    MPI_Datatype *newtype)
{
    struct ompi_type_recipe recipe = {MPI_COMBINER_SUBARRAY, &oldtype, 1,
                                      ARGUMENTS(INTEGERS(&ndims, 1), COUNTS(sizes, ndims, OMPI_INTEGERS),
                                                COUNTS(subsizes, ndims, OMPI_INTEGERS),
                                                COUNTS(starts, ndims, OMPI_INTEGERS), INTEGERS(&order, 1))};
    MPI_Datatype type = NULL;
    int rc = ompi_datatype_subarray(&(struct ompi_array_shape){ndims, sizes, order, oldtype}, subsizes,
                                    starts, &type);
    return publish(rc, type, &recipe, newtype);
}

static int api_type_create_darray(int size, int rank, int ndims, struct ompi_counts sizes,
                                  const int distribs[], const int dargs[], const int psizes[], int order,
                                  MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct ompi_type_recipe recipe = {MPI_COMBINER_DARRAY, &oldtype, 1,
                                      ARGUMENTS(INTEGERS(&size, 1), INTEGERS(&rank, 1), INTEGERS(&ndims, 1),
                                                COUNTS(sizes, ndims, OMPI_INTEGERS),
                                                INTEGERS(distribs, ndims), INTEGERS(dargs, ndims),
                                                INTEGERS(psizes, ndims), INTEGERS(&order, 1))};
    MPI_Datatype type = NULL;
    int rc = ompi_datatype_darray(&(struct ompi_array_shape){ndims, sizes, order, oldtype},
                                  &(struct ompi_distribution){size, rank, distribs, dargs, psizes}, &type);
    return publish(rc, type, &recipe, newtype);
}

static int api_type_create_resized(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
                                   MPI_Datatype *newtype)
{
    MPI_Datatype type = NULL;
    int rc = ompi_datatype_resized(oldtype, lb, extent, &type);
    return publish(
        rc, type,
        &(struct ompi_type_recipe){MPI_COMBINER_RESIZED, &oldtype, 1, ARGUMENTS(SPAN(lb), SPAN(extent))},
        newtype);
}

static int api_type_dup(MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    int rc = make_regular(1, 1, 0, &(struct ompi_type_recipe){MPI_COMBINER_DUP, &oldtype, .type_count = 1},
                          newtype);
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_Datatype type = *newtype;
    if (oldtype->committed)
        rc = ompi_datatype_commit(type);
    if (rc == MPI_SUCCESS)
        rc = ompi_attributes_copy(&oldtype->attributes, oldtype, &type->attributes);
    if (rc != MPI_SUCCESS) {
        ompi_attributes_delete_all(&type->attributes, type);
        ompi_datatype_release(type);
        *newtype = MPI_DATATYPE_NULL;
    }
    return rc;
}

static int api_type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return ompi_datatype_f90(MPI_COMBINER_F90_REAL, p, r, newtype);
}

static int api_type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return ompi_datatype_f90(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}

static int api_type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    return ompi_datatype_f90(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, r, newtype);
}

static int api_type_commit(MPI_Datatype *datatype)
{
    return ompi_datatype_commit(*datatype);
}

static int delete_attributes(MPI_Datatype type)
{
    opal_locks before = opal_enter_more(OPAL_OBJECTS_LOCK);
    int rc = ompi_attributes_delete_all(&type->attributes, type);
    opal_leave_more(before);
    return rc;
}

static int api_type_free(MPI_Datatype *datatype)
{
    MPI_Datatype type = *datatype;
    if (type->predefined)
        return ompi_fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    int rc = type->user_references == 1 && type->attributes.newest ? delete_attributes(type) : MPI_SUCCESS;
    if (rc != MPI_SUCCESS)
        return rc;
    if (opal_count_references(&type->user_references, -1) == 0)
        ompi_datatype_recall_spares(type);
    ompi_datatype_release(type);
    *datatype = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

#include "ompi/mpi/c/type_create.gen.h"
