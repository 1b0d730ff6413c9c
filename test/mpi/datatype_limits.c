// RUN: ranks=1
/* Datatypes at their edges: deep, huge or empty, and what they tell of how they were made. */
#include "check.h"

#include <limits.h>
#include <stdint.h>
#include <sys/resource.h>

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Each level puts a byte in front of the last, with a gap, so that no two loops merge. */
static void nesting_works_to_its_limit(void)
{
    enum { LIMIT = 4096 };
    static char data[3 * LIMIT + 1], packed[2 * LIMIT + 1];
    MPI_Datatype type = MPI_CHAR, outer;
    for (int depth = 1; depth <= LIMIT; depth++, type = outer) {
        MPI_Type_create_struct(2, (int[]){1 + depth % 2, 1}, (MPI_Aint[]){0, 3},
                               (MPI_Datatype[]){MPI_CHAR, type}, &outer);
        if (type != MPI_CHAR)
            MPI_Type_free(&type);
    }
    CHECK_CLASS(MPI_Type_contiguous(1, type, &outer), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = i % 101;
    int position = 0, next = 0;
    MPI_Pack(data, 1, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
    for (int level = 0; level <= LIMIT; level++)
        for (int i = 0; i <= level % 2; i++)
            CHECK_EQ(packed[next++], data[3 * level + i]);
    CHECK_EQ(position, next);
    MPI_Type_free(&type);
}

static void types_without_blocks_nest_no_deeper(void)
{
    MPI_Datatype type, outer;
    MPI_Type_dup(MPI_INT, &type);
    for (int depth = 2; depth <= 4096; depth++, type = outer) {
        CHECK_CLASS(MPI_Type_indexed(0, NULL, NULL, type, &outer), MPI_SUCCESS);
        MPI_Type_free(&type);
    }
    CHECK_CLASS(MPI_Type_indexed(0, NULL, NULL, type, &outer), MPI_ERR_TYPE);
    MPI_Type_free(&type);
}

static void no_count_of_empty_types_fills_a_message(void)
{
    MPI_Datatype empty;
    MPI_Status status = {0};
    MPI_Type_contiguous(0, MPI_INT, &empty);
    for (int bytes = 0, count; bytes < 2; bytes++) {
        MPI_Status_set_elements(&status, MPI_BYTE, bytes);
        MPI_Get_count(&status, empty, &count);
        CHECK_EQ(count, bytes ? MPI_UNDEFINED : 0);
        MPI_Get_elements(&status, empty, &count);
        CHECK_EQ(count, bytes ? MPI_UNDEFINED : 0);
    }
    MPI_Type_free(&empty);
}

static void a_status_holds_63_bits(void)
{
    MPI_Status status = {0};
    MPI_Count count;
    CHECK_CLASS(MPI_Status_set_elements_x(&status, MPI_DOUBLE, INT64_MAX / 8), MPI_SUCCESS);
    CHECK_CLASS(MPI_Status_set_elements_x(&status, MPI_DOUBLE, INT64_MAX / 8 + 1), MPI_ERR_COUNT);
    MPI_Get_elements_x(&status, MPI_DOUBLE, &count);
    CHECK_EQ(count, INT64_MAX / 8);
}

static void regular_types_take_constant_memory(void)
{
    long before = peak_kilobytes();
    MPI_Datatype rows, twice = MPI_CHAR, next;
    MPI_Count bytes;
    MPI_Type_vector(1000000000, 1, 3, MPI_DOUBLE, &rows);
    MPI_Type_commit(&rows);
    MPI_Type_size_c(rows, &bytes);
    CHECK_EQ(bytes, 8000000000);
    int narrow;
    MPI_Type_size(rows, &narrow);
    CHECK_EQ(narrow, MPI_UNDEFINED);
    for (int level = 0; level < 38; level++, twice = next) {
        MPI_Aint lb, extent;
        MPI_Type_get_extent(twice, &lb, &extent);
        MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, extent + 1, extent + 3},
                               (MPI_Datatype[]){twice, MPI_CHAR, twice}, &next);
        if (twice != MPI_CHAR)
            MPI_Type_free(&twice);
    }
    CHECK_CLASS(MPI_Type_commit(&twice), MPI_SUCCESS);
    CHECK(peak_kilobytes() - before < 4096);
    CHECK_CLASS(MPI_Type_contiguous(INT_MAX, twice, &next), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_hvector(3, 1, PTRDIFF_MAX / 2 + 1, MPI_INT, &next), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Send(&bytes, INT_MAX, twice, 0, 0, MPI_COMM_WORLD), MPI_ERR_COUNT);
    MPI_Type_free(&rows);
    MPI_Type_free(&twice);
}

static void contents_come_back_as_given(void)
{
    MPI_Datatype inner, outer, types[1];
    int integers[3], counts[3], combiner;
    MPI_Aint addresses[1];
    MPI_Count large[3], lengths[4];
    MPI_Type_vector_c(2, 3, -4, MPI_INT, &inner);
    MPI_Type_create_hvector(5, 6, 700, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_get_envelope(outer, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK(counts[0] == 2 && counts[1] == 1 && counts[2] == 1 && combiner == MPI_COMBINER_HVECTOR);
    CHECK_CLASS(MPI_Type_get_contents(outer, 1, 1, 1, integers, addresses, types), MPI_ERR_ARG);
    MPI_Type_get_contents(outer, 3, 1, 1, integers, addresses, types);
    CHECK(integers[0] == 5 && integers[1] == 6 && addresses[0] == 700);
    MPI_Type_free(&outer);
    inner = types[0];
    CHECK_CLASS(MPI_Type_get_envelope(inner, &counts[0], &counts[1], &counts[2], &combiner), MPI_ERR_TYPE);
    MPI_Type_get_envelope_c(inner, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &combiner);
    CHECK(lengths[0] == 0 && lengths[2] == 3 && combiner == MPI_COMBINER_VECTOR);
    MPI_Type_get_contents_c(inner, 0, 0, 3, 1, NULL, NULL, large, types);
    CHECK(large[0] == 2 && large[1] == 3 && large[2] == -4 && types[0] == MPI_INT);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(inner)) == inner);
    MPI_Type_free(&inner);
}

static void addresses_and_markers_work(void)
{
    int first = 7, second = 9, packed[2], position = 0;
    MPI_Aint places[4], lb, extent;
    MPI_Datatype type;
    MPI_Get_address(&second, &places[0]);
    MPI_Get_address(&first, &places[1]);
    places[2] = MPI_Aint_add(places[0], -3);
    places[3] = MPI_Aint_add(places[0], 10);
#ifdef MPI_ABI_VERSION
    MPI_Datatype unmarked;
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_INT, MPI_INT}, &unmarked);
    MPI_Type_create_resized(unmarked, places[2], 13, &type);
    MPI_Type_free(&unmarked);
#else
    MPI_Type_struct(4, (int[]){1, 1, 1, 1}, places, (MPI_Datatype[]){MPI_INT, MPI_INT, MPI_LB, MPI_UB},
                    &type);
#endif
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK(MPI_Aint_diff(lb, places[0]) == -3 && extent == 13);
    CHECK_CLASS(MPI_Pack(MPI_BOTTOM, 1, type, packed, 8, &position, MPI_COMM_WORLD), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    CHECK_CLASS(MPI_Pack(MPI_BOTTOM, 1, type, packed, 7, &position, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
    MPI_Pack(MPI_BOTTOM, 1, type, packed, 8, &position, MPI_COMM_WORLD);
    CHECK(packed[0] == 9 && packed[1] == 7);
    MPI_Type_free(&type);
}

static void fortran_kinds_are_found(void)
{
    MPI_Datatype type, again;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    CHECK(type == again);
    double sum = 1.5;
    MPI_Reduce_local(&(double){2}, &sum, 1, type, MPI_SUM);
    CHECK(sum == 3.5);
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_create_f90_integer(99, &type), MPI_ERR_ARG);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 2, &type);
    CHECK(type == MPI_REAL2);
#ifdef MPI_ABI_VERSION
    MPI_Type_match_size(MPIX_TYPECLASS_LOGICAL, 8, &type);
    CHECK(type == MPI_LOGICAL8);
#endif
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    regular_types_take_constant_memory();
    nesting_works_to_its_limit();
    types_without_blocks_nest_no_deeper();
    no_count_of_empty_types_fills_a_message();
    a_status_holds_63_bits();
    contents_come_back_as_given();
    addresses_and_markers_work();
    fortran_kinds_are_found();
    return test_finish();
}
