#include "ompi/datatype/rows.h"

#define STAGED_BYTES 2048
/* From this length on, a call of the kernel for each row costs less than staging the rows. */
#define LONG_ROW 128
/* Rows up to these lengths are copied by the baseline's moves, by AVX2's, and by a loop of AVX-512's. */
#define LONGEST_SHORT_ROW 32
#define LONGEST_WIDE_ROW 128
#define LONGEST_LOOPED_ROW 1024

/* The two sides of a copy, as the spacing of the target and then of the source. */
enum sides { STRIDED_STRIDED, LIST_STRIDED, STRIDED_LIST, LIST_LIST, SIDES };

typedef void copier(uintptr_t to, uintptr_t from, size_t length, size_t rows, ptrdiff_t to_step,
                    ptrdiff_t from_step);

#define COPIER(TARGET, name, copy_row, to_spacing, from_spacing, bytes, unrolled)                            \
    TARGET static void name(uintptr_t to, uintptr_t from, size_t length, size_t rows, ptrdiff_t to_step,     \
                            ptrdiff_t from_step)                                                             \
    {                                                                                                        \
        (void)length;                                                                                        \
        OMPI_EACH_ROW(copy_row, to_spacing, to, to_step, from_spacing, from, from_step, bytes, rows,         \
                      unrolled);                                                                             \
    }

#define COPIERS(TARGET, name, copy_row, bytes, unrolled)                                                     \
    COPIER(TARGET, name##_strided, copy_row, OMPI_STRIDED, OMPI_STRIDED, bytes, unrolled)                    \
    COPIER(TARGET, name##_scatter, copy_row, OMPI_LIST, OMPI_STRIDED, bytes, unrolled)                       \
    COPIER(TARGET, name##_gather, copy_row, OMPI_STRIDED, OMPI_LIST, bytes, unrolled)                        \
    COPIER(TARGET, name##_listed, copy_row, OMPI_LIST, OMPI_LIST, bytes, unrolled)

/* A row of up to twice `unit` bytes takes two moves that overlap. */
#define COPIERS_BY_ENDS(unit)                                                                                \
    OPAL_INLINE void copy_ends_##unit(char *to, const char *from, size_t length)                             \
    {                                                                                                        \
        ompi_copy_ends(to, from, length, unit);                                                              \
    }                                                                                                        \
    COPIERS(, over_##unit, copy_ends_##unit, length, 1)

COPIERS(, of_1, memmove, 1, 4)
COPIERS(, of_2, memmove, 2, 4)
COPIERS(, of_4, memmove, 4, 4)
COPIERS(, of_8, memmove, 8, 4)
COPIERS(, of_16, memmove, 16, 4)
COPIERS_BY_ENDS(2)
COPIERS_BY_ENDS(4)
COPIERS_BY_ENDS(8)
COPIERS_BY_ENDS(16)
COPIERS_BY_ENDS(32)
COPIERS(, by_call, opal_copy, length, 1)

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
typedef char __attribute__((vector_size(32), aligned(1), may_alias)) wide;

AVX2 OPAL_INLINE void copy_two_wide(char *to, const char *from, size_t second)
{
    wide head = *(const wide *)from, tail = *(const wide *)(from + second);
    *(wide *)to = head;
    *(wide *)(to + second) = tail;
}

AVX2 OPAL_INLINE void copy_wide_ends(char *to, const char *from, size_t length)
{
    copy_two_wide(to, from, length - sizeof(wide));
}

AVX2 OPAL_INLINE void copy_wide(char *to, const char *from, size_t length)
{
    size_t last = length - 2 * sizeof(wide);
    copy_two_wide(to, from, sizeof(wide));
    copy_two_wide(to + last, from + last, sizeof(wide));
}

COPIERS(AVX2, wide_over_32, copy_wide_ends, length, 1)
COPIERS(AVX2, wide_over_64, copy_wide, length, 1)

#define AVX512 __attribute__((target("avx512f")))
typedef char __attribute__((vector_size(64), aligned(1), may_alias)) line;

AVX512 OPAL_INLINE void copy_lines(char *to, const char *from, size_t length)
{
    size_t last = length - sizeof(line), at = 0;
    do
        *(line *)(to + at) = *(const line *)(from + at);
    while ((at += sizeof(line)) < last);
    *(line *)(to + last) = *(const line *)(from + last);
}

COPIERS(AVX512, lines, copy_lines, length, 1)
#endif

#define BY_LENGTH(sides)                                                                                     \
    {                                                                                                        \
        [0] = by_call_##sides, [1] = of_1_##sides, [2] = of_2_##sides, [3] = over_2_##sides,                 \
        [4] = of_4_##sides, [5 ... 7] = over_4_##sides, [8] = of_8_##sides,                                  \
        [9 ... 15] = over_8_##sides, [16] = of_16_##sides, [17 ... LONGEST_SHORT_ROW] = over_16_##sides      \
    }
#define BY_SIDES(name)                                                                                       \
    (sides == STRIDED_STRIDED ? name##_strided                                                               \
     : sides == LIST_STRIDED  ? name##_scatter                                                               \
     : sides == STRIDED_LIST  ? name##_gather                                                                \
                              : name##_listed)

OPAL_INLINE copier *copier_of(enum sides sides, size_t length)
{
    static copier *const short_rows[SIDES][LONGEST_SHORT_ROW + 1] = {BY_LENGTH(strided), BY_LENGTH(scatter),
                                                                     BY_LENGTH(gather), BY_LENGTH(listed)};
    if (length <= LONGEST_SHORT_ROW)
        return short_rows[sides][length];
#ifdef __x86_64__
    if (length <= LONGEST_WIDE_ROW && __builtin_cpu_supports("avx2"))
        return length <= 64 ? BY_SIDES(wide_over_32) : BY_SIDES(wide_over_64);
    if (length <= LONGEST_LOOPED_ROW && __builtin_cpu_supports("avx512f"))
        return BY_SIDES(lines);
#endif
    return length <= 64 ? BY_SIDES(over_32) : BY_SIDES(by_call);
}

void ompi_copy_rows(void *to, const void *from, size_t length, size_t rows, ptrdiff_t to_stride,
                    ptrdiff_t from_stride)
{
    if (rows == 1)
        ompi_copy_run(to, from, length);
    else if (from_stride == OMPI_LISTED)
        copier_of(LIST_STRIDED, length)((uintptr_t)to, (uintptr_t)from, length, rows, to_stride,
                                        (ptrdiff_t)length);
    else
        copier_of(STRIDED_STRIDED, length)((uintptr_t)to, (uintptr_t)from, length, rows, to_stride,
                                           from_stride);
}

void ompi_gather_listed(void *to, uintptr_t from, size_t length, size_t rows, const int32_t *index)
{
    copier_of(STRIDED_LIST, length)((uintptr_t)to, from, length, rows, (ptrdiff_t)length, (ptrdiff_t)index);
}

OPAL_INLINE bool is_packed(const struct ompi_rows *rows, size_t length)
{
    return !rows->index && rows->stride == (ptrdiff_t)length;
}

OPAL_INLINE ptrdiff_t step_of(const struct ompi_rows *rows)
{
    return rows->index ? (ptrdiff_t)rows->index : rows->stride;
}

OPAL_INLINE char *row_at(const struct ompi_rows *rows, size_t row)
{
    return (char *)(rows->base + (rows->index ? (size_t)rows->index[row] : row * rows->stride));
}

static OPAL_NOINLINE void apply_staged(ompi_kernel *kernel, const struct ompi_rows *to,
                                       const struct ompi_rows *from, size_t length, size_t rows)
{
    _Alignas(64) char staged[STAGED_BYTES];
    for (size_t done = 0, batch; done < rows; done += batch) {
        batch = (rows - done) * length <= sizeof staged ? rows - done : sizeof staged / length;
        if (from->index)
            ompi_gather_listed(staged, from->base, length, batch, from->index + done);
        else
            ompi_copy_rows(staged, row_at(from, done), length, batch, (ptrdiff_t)length, from->stride);
        if (to->index)
            scatter_listed(kernel, to->base, staged, length, batch, to->index + done);
        else if (is_packed(to, length))
            kernel(row_at(to, done), staged, batch * length, 1, 0, 0);
        else
            kernel(row_at(to, done), staged, length, batch, to->stride, (ptrdiff_t)length);
    }
}

void ompi_apply_indexed(ompi_kernel *kernel, const struct ompi_rows *to, const struct ompi_rows *from,
                        size_t length, size_t rows)
{
    if (kernel == ompi_copy_rows)
        copier_of(!from->index ? LIST_STRIDED
                  : !to->index ? STRIDED_LIST
                               : LIST_LIST,
                  length)(to->base, from->base, length, rows, step_of(to), step_of(from));
    else if (is_packed(from, length))
        scatter_listed(kernel, to->base, (void *)from->base, length, rows, to->index);
    else if (length < LONG_ROW)
        apply_staged(kernel, to, from, length, rows);
    else
        for (size_t row = 0; row < rows; row++)
            kernel(row_at(to, row), row_at(from, row), length, 1, 0, 0);
}

void ompi_combine_listed(ompi_kernel *kernel, void *to, uintptr_t from, size_t length, size_t rows,
                         const int32_t *index)
{
    _Alignas(64) char staged[STAGED_BYTES];
    if (length * rows > sizeof staged) {
        ompi_apply_indexed(kernel, &(struct ompi_rows){(uintptr_t)to, (ptrdiff_t)length, NULL},
                           &(struct ompi_rows){from, 0, index}, length, rows);
        return;
    }
    ompi_gather_listed(staged, from, length, rows, index);
    kernel(to, staged, length * rows, 1, 0, 0);
}
