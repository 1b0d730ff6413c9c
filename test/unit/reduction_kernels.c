/* Every operation on every type, with each instruction set that this CPU has, aligned or not. */
#include "elements.h"

#include "ompi/op/kernel.h"

enum { MOST = 200, ROWS = 7, ROW_BYTES = MOST * 32 + 64 };

static void check_kernel(const struct element *element, MPI_Op op, int count, int row_count, bool listed)
{
    static char packed_in[ROWS][ROW_BYTES], actual[ROWS][ROW_BYTES], expected[ROWS][ROW_BYTES];
    int first = format_bytes[element->first], second = format_bytes[element->second], bytes = first + second;
    int skew = random_in(0, 7);
    memset(actual, 0, sizeof actual), memset(expected, 0, sizeof expected);
    for (int i = 0; i < row_count * count; i++) {
        _Alignas(16) char values[3][32];
        store_value(element, values[0], random_value(element, op));
        store_value(element, values[1], random_value(element, MPI_REPLACE));
        combine_at(element, op, values[0], memcpy(values[2], values[1], sizeof values[1]));
        char *rows[] = {packed_in[i / count] + 7 - skew, actual[i / count] + skew,
                        expected[i / count] + skew};
        for (int n = 0; n < 3; n++) {
            memcpy(rows[n] + i % count * bytes, values[n], first);
            memcpy(rows[n] + i % count * bytes + first, values[n] + second_offset(element), second);
        }
    }
    ompi_kernel *kernel = op->kernel[element->type->kind];
    if (listed) {
        static char reversed[ROWS * ROW_BYTES];
        int32_t index[ROWS];
        for (int row = 0; row < row_count; row++) {
            index[row] = -row * ROW_BYTES;
            memcpy(reversed + row * count * bytes, packed_in[row_count - 1 - row] + 7 - skew, count * bytes);
        }
        kernel(actual[row_count - 1] + skew, reversed, count * bytes, row_count, (ptrdiff_t)index,
               OMPI_LISTED);
    } else {
        kernel(actual[0] + skew, packed_in[0] + 7 - skew, count * bytes, row_count, ROW_BYTES, ROW_BYTES);
    }
    if (memcmp(actual, expected, sizeof actual) != 0)
        FAIL("%s on %d of %s is wrong", op->name, count, element->type->name);
}

static void check_all(void)
{
    for (const struct element *element = elements; element < elements + LENGTH_OF(elements); element++) {
        for (const struct operation *operation = operations; operation < operations + LENGTH_OF(operations);
             operation++) {
            bool allowed = operation->families & element->family;
            CHECK_EQ(operation->op->kernel[element->type->kind] != NULL, allowed);
            for (int count = 0; allowed && count < MOST; count += count < 8 ? 1 : count / 2 + 1) {
                check_kernel(element, operation->op, count, 1, false);
                check_kernel(element, operation->op, count, random_in(2, ROWS), false);
                check_kernel(element, operation->op, count, random_in(2, ROWS), true);
            }
        }
        for (int count = 1; count < MOST; count += count / 8 + 1)
            check_kernel(element, MPI_REPLACE, count, random_in(2, ROWS), one_in(2));
        check_kernel(element, MPI_NO_OP, 3, ROWS, false);
    }
}

/* The types that are too wide for the model. */
static void check_wide_types(void)
{
    __int128_t big = (__int128_t)1 << 100, total = big + 1;
    MPI_Reduce_local(&big, &total, 1, MPI_INTEGER16, MPI_SUM);
    MPI_Reduce_local(&(__int128_t){-1}, &total, 1, MPI_INTEGER16, MPI_MAX);
    CHECK(total == 2 * big + 1);
#ifdef __x86_64__
    __float128 product[2] = {big + 1, 0};
    MPI_Reduce_local((__float128[]){0, 3}, product, 1, MPI_COMPLEX32, MPI_PROD);
    MPI_Reduce_local(&(__float128){1}, &product[1], 1, MPI_REAL16, MPI_SUM);
    CHECK(product[0] == 0 && (__int128_t)product[1] == 3 * big + 4);
#endif
}

int main(void)
{
    test_init();
    check_wide_types();
    check_all();
    ompi_kernels_install_baseline();
    check_all();
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        ompi_kernels_install_avx2();
        check_all();
    }
#endif
    return test_finish();
}
