/* The named datatypes. */
#include "ompi/datatype/construct.h"
#include "opal/base/fatal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* As in Open MPI, and unlike in the standard, bytes, characters and most sized logicals count as integers,
 * and every integer takes logical operations. Common benchmarks and test suites rely on it. */
#define OMPI_KIND_CHAR (CHAR_MIN < 0 ? OMPI_KIND_INT8 : OMPI_KIND_UINT8)

/* Symbol, name, Fortran handle, kind. */
#define SCALARS(X)                                                                                           \
    X(byte, MPI_BYTE, 1, BYTE)                                                                               \
    X(packed, MPI_PACKED, 2, TEXT8)                                                                          \
    X(character, MPI_CHARACTER, 5, BYTE)                                                                     \
    X(logical, MPI_LOGICAL, 6, LOGICAL32)                                                                    \
    X(integer, MPI_INTEGER, 7, INTEGER32)                                                                    \
    X(integer1, MPI_INTEGER1, 8, INTEGER8)                                                                   \
    X(integer2, MPI_INTEGER2, 9, INTEGER16)                                                                  \
    X(integer4, MPI_INTEGER4, 10, INTEGER32)                                                                 \
    X(integer8, MPI_INTEGER8, 11, INTEGER64)                                                                 \
    X(integer16, MPI_INTEGER16, 12, INTEGER128)                                                              \
    X(real, MPI_REAL, 13, FLOAT)                                                                             \
    X(real4, MPI_REAL4, 14, FLOAT)                                                                           \
    X(real8, MPI_REAL8, 15, DOUBLE)                                                                          \
    X(real16, MPI_REAL16, 16, QUAD)                                                                          \
    X(dblprec, MPI_DOUBLE_PRECISION, 17, DOUBLE)                                                             \
    X(cplex, MPI_COMPLEX, 18, FLOAT_COMPLEX)                                                                 \
    X(complex8, MPI_COMPLEX8, 19, FLOAT_COMPLEX)                                                             \
    X(complex16, MPI_COMPLEX16, 20, DOUBLE_COMPLEX)                                                          \
    X(complex32, MPI_COMPLEX32, 21, QUAD_COMPLEX)                                                            \
    X(dblcplex, MPI_DOUBLE_COMPLEX, 22, DOUBLE_COMPLEX)                                                      \
    X(real2, MPI_REAL2, 28, HALF)                                                                            \
    X(logical1, MPI_LOGICAL1, 29, INTEGER8)                                                                  \
    X(logical2, MPI_LOGICAL2, 30, INTEGER16)                                                                 \
    X(logical4, MPI_LOGICAL4, 31, LOGICAL32)                                                                 \
    X(logical8, MPI_LOGICAL8, 32, INTEGER64)                                                                 \
    X(wchar, MPI_WCHAR, 33, TEXT32)                                                                          \
    X(char, MPI_CHAR, 34, CHAR)                                                                              \
    X(unsigned_char, MPI_UNSIGNED_CHAR, 35, UINT8)                                                           \
    X(signed_char, MPI_SIGNED_CHAR, 36, INT8)                                                                \
    X(short, MPI_SHORT, 37, INT16)                                                                           \
    X(unsigned_short, MPI_UNSIGNED_SHORT, 38, UINT16)                                                        \
    X(int, MPI_INT, 39, INT32)                                                                               \
    X(unsigned, MPI_UNSIGNED, 40, UINT32)                                                                    \
    X(long, MPI_LONG, 41, INT64)                                                                             \
    X(unsigned_long, MPI_UNSIGNED_LONG, 42, UINT64)                                                          \
    X(long_long_int, MPI_LONG_LONG_INT, 43, INT64)                                                           \
    X(unsigned_long_long, MPI_UNSIGNED_LONG_LONG, 44, UINT64)                                                \
    X(float, MPI_FLOAT, 45, FLOAT)                                                                           \
    X(double, MPI_DOUBLE, 46, DOUBLE)                                                                        \
    X(long_double, MPI_LONG_DOUBLE, 47, LONG_DOUBLE)                                                         \
    X(cxx_bool, MPI_CXX_BOOL, 54, LOGICAL8)                                                                  \
    X(cxx_cplex, MPI_CXX_FLOAT_COMPLEX, 55, FLOAT_COMPLEX)                                                   \
    X(cxx_dblcplex, MPI_CXX_DOUBLE_COMPLEX, 56, DOUBLE_COMPLEX)                                              \
    X(cxx_ldblcplex, MPI_CXX_LONG_DOUBLE_COMPLEX, 57, LONG_DOUBLE_COMPLEX)                                   \
    X(int8_t, MPI_INT8_T, 58, INT8)                                                                          \
    X(uint8_t, MPI_UINT8_T, 59, UINT8)                                                                       \
    X(int16_t, MPI_INT16_T, 60, INT16)                                                                       \
    X(uint16_t, MPI_UINT16_T, 61, UINT16)                                                                    \
    X(int32_t, MPI_INT32_T, 62, INT32)                                                                       \
    X(uint32_t, MPI_UINT32_T, 63, UINT32)                                                                    \
    X(int64_t, MPI_INT64_T, 64, INT64)                                                                       \
    X(uint64_t, MPI_UINT64_T, 65, UINT64)                                                                    \
    X(aint, MPI_AINT, 66, INT64)                                                                             \
    X(offset, MPI_OFFSET, 67, INT64)                                                                         \
    X(c_bool, MPI_C_BOOL, 68, LOGICAL8)                                                                      \
    X(c_float_complex, MPI_C_COMPLEX, 69, FLOAT_COMPLEX)                                                     \
    X(c_double_complex, MPI_C_DOUBLE_COMPLEX, 70, DOUBLE_COMPLEX)                                            \
    X(c_long_double_complex, MPI_C_LONG_DOUBLE_COMPLEX, 71, LONG_DOUBLE_COMPLEX)                             \
    X(count, MPI_COUNT, 72, INT64)                                                                           \
    X(complex4, MPI_COMPLEX4, 73, HALF_COMPLEX)                                                              \
    X(short_float, MPI_SHORT_FLOAT, 74, HALF)                                                                \
    X(c_short_float_complex, MPI_C_SHORT_FLOAT_COMPLEX, 75, HALF_COMPLEX)                                    \
    X(cxx_sfltcplex, MPI_CXX_SHORT_FLOAT_COMPLEX, 76, HALF_COMPLEX)                                          \
    X(logical16, MPI_LOGICAL16, 77, INTEGER128)

/* The same, then the types of the value and of the index. */
#define PAIRS(X)                                                                                             \
    X(2real, MPI_2REAL, 23, 2FLOAT, MPI_REAL, MPI_REAL)                                                      \
    X(2dblprec, MPI_2DOUBLE_PRECISION, 24, 2DOUBLE, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION)              \
    X(2integer, MPI_2INTEGER, 25, 2INT, MPI_INTEGER, MPI_INTEGER)                                            \
    X(2cplex, MPI_2COMPLEX, 26, 2FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX)                                    \
    X(2dblcplex, MPI_2DOUBLE_COMPLEX, 27, 2DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX)           \
    X(float_int, MPI_FLOAT_INT, 48, FLOAT_INT, MPI_FLOAT, MPI_INT)                                           \
    X(double_int, MPI_DOUBLE_INT, 49, DOUBLE_INT, MPI_DOUBLE, MPI_INT)                                       \
    X(longdbl_int, MPI_LONG_DOUBLE_INT, 50, LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT)                       \
    X(long_int, MPI_LONG_INT, 51, LONG_INT, MPI_LONG, MPI_INT)                                               \
    X(2int, MPI_2INT, 52, 2INT, MPI_INT, MPI_INT)                                                            \
    X(short_int, MPI_SHORT_INT, 53, SHORT_INT, MPI_SHORT, MPI_INT)

_Static_assert(sizeof(long) == 8 && sizeof(long double) == 16, "the tables describe LP64 machines");

const uint8_t ompi_kind_size[OMPI_KINDS] = {[OMPI_KIND_INT8] = 1,
                                            [OMPI_KIND_UINT8] = 1,
                                            [OMPI_KIND_INT16] = 2,
                                            [OMPI_KIND_UINT16] = 2,
                                            [OMPI_KIND_INT32] = 4,
                                            [OMPI_KIND_UINT32] = 4,
                                            [OMPI_KIND_INT64] = 8,
                                            [OMPI_KIND_UINT64] = 8,
                                            [OMPI_KIND_INTEGER8] = 1,
                                            [OMPI_KIND_INTEGER16] = 2,
                                            [OMPI_KIND_INTEGER32] = 4,
                                            [OMPI_KIND_INTEGER64] = 8,
                                            [OMPI_KIND_LOGICAL8] = 1,
                                            [OMPI_KIND_LOGICAL32] = 4,
                                            [OMPI_KIND_BYTE] = 1,
                                            [OMPI_KIND_INTEGER128] = 16,
                                            [OMPI_KIND_TEXT8] = 1,
                                            [OMPI_KIND_TEXT32] = 4,
                                            [OMPI_KIND_HALF] = 2,
                                            [OMPI_KIND_FLOAT] = 4,
                                            [OMPI_KIND_DOUBLE] = 8,
                                            [OMPI_KIND_LONG_DOUBLE] = 16,
                                            [OMPI_KIND_QUAD] = 16,
                                            [OMPI_KIND_HALF_COMPLEX] = 4,
                                            [OMPI_KIND_FLOAT_COMPLEX] = 8,
                                            [OMPI_KIND_DOUBLE_COMPLEX] = 16,
                                            [OMPI_KIND_LONG_DOUBLE_COMPLEX] = 32,
                                            [OMPI_KIND_QUAD_COMPLEX] = 32,
                                            [OMPI_KIND_SHORT_INT] = 6,
                                            [OMPI_KIND_2INT] = 8,
                                            [OMPI_KIND_LONG_INT] = 12,
                                            [OMPI_KIND_FLOAT_INT] = 8,
                                            [OMPI_KIND_DOUBLE_INT] = 12,
                                            [OMPI_KIND_LONG_DOUBLE_INT] = 20,
                                            [OMPI_KIND_2FLOAT] = 8,
                                            [OMPI_KIND_2DOUBLE] = 16,
                                            [OMPI_KIND_2FLOAT_COMPLEX] = 16,
                                            [OMPI_KIND_2DOUBLE_COMPLEX] = 32};

#define DECLARE(symbol, ...) OMPI_DECLARE_PREDEFINED(datatype) ompi_mpi_##symbol;
SCALARS(DECLARE) // NOLINT(readability-redundant-declaration)
PAIRS(DECLARE)   // NOLINT(readability-redundant-declaration)

static const struct named_type {
    MPI_Datatype type;
    const char *name;
    int f_handle;
    enum ompi_kind kind;
    MPI_Datatype value, index;
} named_types[] = {
#define SCALAR_ROW(symbol, name, f_handle, kind)                                                             \
    {OMPI_PREDEFINED(Datatype, ompi_mpi_##symbol), #name, f_handle, OMPI_KIND_##kind, NULL, NULL},
#define PAIR_ROW(symbol, name, f_handle, kind, value, index)                                                 \
    {OMPI_PREDEFINED(Datatype, ompi_mpi_##symbol), #name, f_handle, OMPI_KIND_##kind, value, index},
    SCALARS(SCALAR_ROW) PAIRS(PAIR_ROW)};

static void name_type(MPI_Datatype type, const char *name, int f_handle)
{
    type->predefined = true;
    type->alignment = 1;
    strcpy(type->name, name);
    ompi_datatype_register(type, f_handle);
}

static void shape_scalar(MPI_Datatype type)
{
    bool is_complex = type->kind >= OMPI_KIND_HALF_COMPLEX && type->kind <= OMPI_KIND_QUAD_COMPLEX;
    type->extent = type->true_extent = type->size;
    type->alignment = is_complex ? type->size / 2 : type->size;
    type->elements = 1;
    type->swappable = type->kind <= OMPI_KIND_BYTE;
}

static void shape_pair(const struct named_type *row)
{
    MPI_Datatype type = row->type;
    static struct ompi_type_block blocks[OPAL_COUNT_OF(named_types)][2];
    MPI_Aint index_offset = opal_align_up(row->value->size, row->index->alignment);
    type->blocks = blocks[row - named_types];
    type->block_count = type->elements = 2;
    type->blocks[0] = (struct ompi_type_block){0, 0, 1, 1, row->value};
    type->blocks[1] = (struct ompi_type_block){index_offset, 0, 1, 1, row->index};
    type->alignment = OPAL_MAX(row->value->alignment, row->index->alignment);
    type->true_extent = index_offset + row->index->size;
    type->extent = opal_align_up(type->true_extent, type->alignment);
}

static void commit_named(MPI_Datatype type)
{
    if (ompi_datatype_commit(type) != MPI_SUCCESS)
        opal_fatal("out of memory");
}

static void uncommit(MPI_Datatype type)
{
    ompi_datatype_free_layout(type);
    type->layout = NULL;
    type->committed = false;
    type->dense_size = type->single_size = type->small_size = 0;
    type->single_kind = OMPI_KIND_NONE;
}

void ompi_datatype_init(void)
{
    name_type(MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL", 0);
    for (size_t i = 0; i < OPAL_COUNT_OF(named_types); i++) {
        const struct named_type *row = &named_types[i];
        MPI_Datatype type = row->type;
        name_type(type, row->name, row->f_handle);
        type->kind = row->kind;
        type->size = ompi_kind_size[row->kind];
        type->basic = type;
        if (row->value)
            shape_pair(row);
        else
            shape_scalar(type);
        commit_named(type);
    }
    name_type(MPI_UB, "MPI_UB", 3);
    name_type(MPI_LB, "MPI_LB", 4);
    MPI_UB->ub_marked = MPI_LB->lb_marked = true;
    commit_named(MPI_UB);
    commit_named(MPI_LB);
}

void ompi_datatype_finalize(void)
{
    ompi_datatype_f90_finalize();
    for (size_t i = 0; i < OPAL_COUNT_OF(named_types); i++)
        uncommit(named_types[i].type);
    uncommit(MPI_UB);
    uncommit(MPI_LB);
    ompi_datatype_clear_handles();
}
